"""Futures and options for putting a running demo under load."""

import random
import statistics
from collections import defaultdict
from datetime import date

from common.clock import ist_date
from common.money import PAISE_PER_RUPEE
from marketdata.models import Instrument
from marketdata.prices import health_blocking, latest_quotes_blocking
from marketdata.selectors import stored_calendar
from sandbox.exchange.demo.universe import IN_BAN, busy_distances
from sandbox.population import Share

CONTRACTS = 25  # futures, and as many options
MIN_PREMIUM_PAISE = 5000


def contracts() -> list[tuple[Share, int]]:
    """Some futures and options with their lot sizes, priced high enough for an order to rest many ticks away."""
    found = []
    for segment in ("NFO-FUT", "NFO-OPT"):
        listed = _busy(list(Instrument.objects.filter(segment=segment).exclude(name=IN_BAN).order_by("symbol")))
        prices = {token: quote.last_price for token, quote in latest_quotes_blocking([i.token for i in listed]).items()}
        dear = [each for each in listed if prices.get(each.token, 0) >= MIN_PREMIUM_PAISE]
        chosen = random.Random(1).sample(dear, min(CONTRACTS, len(dear)))
        found += [(Share(each.symbol, each.token, prices[each.token], each.tick), each.lot_size) for each in chosen]
    return found


def _busy(listed: list[Instrument]) -> list[Instrument]:
    """Leaves out the options that are far from the middle of their chain, or in a quiet expiry."""
    strikes = defaultdict[tuple[str, date | None], list[int]](list)
    for each in listed:
        strikes[each.name, each.expiry].append(each.strike)
    middle = {chain: statistics.median(found) for chain, found in strikes.items()}
    near = busy_distances(ist_date(health_blocking().market_time_us), stored_calendar())

    def is_busy(option: Instrument) -> bool:
        chain = option.name, option.expiry
        return abs(option.strike - middle[chain]) <= near.get(chain, -1) * PAISE_PER_RUPEE

    return [each for each in listed if not each.strike or is_busy(each)]
