"""The sandbox's candles, which come from the market model and are never stored.

They cover the days before the first, unless candles were imported. Where the model moves the market, they also cover
every minute since, because the feed carries only the instruments that somebody is looking at.
"""

import math
import threading
from collections.abc import Iterator
from datetime import date, timedelta
from functools import lru_cache

import msgspec
import numpy as np
import requests

from common.clock import SECOND_US, ist_date, midnight_us
from common.errors import UnavailableError
from marketdata import prices
from marketdata.calendar import Calendar
from marketdata.candles.bars import DAY, Bar, roll_up, venue_of
from marketdata.candles.models import Adjustment, Candle, Source
from marketdata.models import Instrument
from marketdata.selectors import stored_calendar
from marketdata.venues import price_scale
from sandbox import venue
from sandbox.exchange.client import ExchangeError
from sandbox.exchange.demo import pricing
from sandbox.market_model.assets import Security
from sandbox.market_model.candles import Candles
from sandbox.market_model.charts import Charts, Traded
from sandbox.market_model.errors import ModelError

_DAY = timedelta(days=1)
_model_in_use = threading.Lock()  # it keeps what it has worked out, and requests run on several threads


class ModelSettings(msgspec.Struct, frozen=True):
    seed: int
    first_day: date
    scenario: str
    data: str


class Pricing(msgspec.Struct):
    """The exchange's account of how the model prices an instrument."""

    model: ModelSettings
    is_moving: bool
    time_us: int
    security: Security
    since_s: int = 0  # when the model began to set the prices
    scales: tuple[tuple[int, float], ...] = ()
    pauses: tuple[tuple[int, int], ...] = ()
    bands: tuple[int, int] = (0, 0)  # today's, in points


def made_up(instrument: Instrument, minutes: int, first_s: int, last_s: int) -> list[Bar]:
    """The candles of the days from that of `first_s` to that of `last_s`."""
    priced = _pricing(instrument)
    return [] if priced is None else modelled(instrument, priced, minutes, first_s, last_s)


def modelled(instrument: Instrument, priced: Pricing, minutes: int, first_s: int, last_s: int) -> list[Bar]:
    calendar, security, first_day = stored_calendar(), priced.security, priced.model.first_day
    today, traded = ist_date(priced.time_us), _traded(instrument, priced)
    is_imported = Candle.objects.filter(instrument=instrument, minutes=DAY).exclude(source=Source.FEED).exists()
    quote = prices.latest_quotes_blocking([instrument.token]).get(instrument.token) if instrument.is_listed else None
    interest = quote.open_interest if quote else 0
    with _model_in_use:
        charts = _charts(priced.model, calendar)
        earliest = first_day if is_imported else charts.earliest_day(security, with_minutes=minutes != DAY)
        latest = today if priced.is_moving else first_day - _DAY
        if security.expiry and not instrument.is_listed:
            latest = min(latest, security.expiry)
        first, last = max(ist_date(first_s * SECOND_US), earliest), min(ist_date(last_s * SECOND_US), latest)
        days = calendar.trading_days(security.market, first, last)
        sketched = [day for day in days if day < charts.earliest_day(security, with_minutes=True)]
        found = [charts.model.sketched_days(traded.at(0), sketched, traded.lot_size)] if sketched else []
        for day in days[len(sketched) :]:
            each = charts.minutes(traded, day, today, priced.time_us // SECOND_US)
            found.append(each.whole() if minutes == DAY else each)
    bars = [bar for each in found for bar in _bars(instrument, each, interest)]
    begun_s = midnight_us(first_day) // SECOND_US
    rolled = bars if minutes == 1 else roll_up(bars, minutes, venue_of(instrument.token), calendar)
    return [bar for bar in rolled if not begun_s <= bar.start_s < priced.since_s]


def _pricing(instrument: Instrument) -> Pricing | None:
    """None if the exchange lists neither the instrument nor, for an expired contract, another on its underlying."""
    stand_in: Instrument | None = instrument
    if not instrument.is_listed:
        family = Instrument.objects.filter(exchange=instrument.exchange, name=instrument.name, is_listed=True)
        stand_in = family.filter(expiry__isnull=False).order_by("-expiry").first() if instrument.expiry else None
    if stand_in is None:
        return None
    with venue.market() as exchange:
        try:
            priced = msgspec.convert(exchange.pricing(str(stand_in)), Pricing)
        except ExchangeError as error:
            if isinstance(error.__cause__, requests.RequestException):
                raise
            return None
    if stand_in is not instrument:
        strike = instrument.strike / price_scale(instrument.token)
        priced.security = priced.security._replace(
            kind=instrument.instrument_type, expiry=instrument.expiry, strike=strike
        )
        priced.bands = 0, 0
    return priced


def _traded(instrument: Instrument, priced: Pricing) -> Traded:
    """Earlier prices are restated for the underlying's splits, bonuses and dividends, as recorded candles are."""
    actions = Adjustment.objects.filter(
        instrument__exchange="NSE", instrument__symbol=priced.security.name, ex_date__lte=instrument.expiry or date.max
    )
    ratios = [(midnight_us(each.ex_date) // SECOND_US, each.old_shares / each.new_shares) for each in actions]
    unadjusted = Traded(priced.security._replace(spot=1), 1, priced.scales if priced.is_moving else ())
    changes = [(since_s, unadjusted.at(since_s).spot) for since_s in (0, *(ex_s for ex_s, _ in ratios))]
    scales = tuple(
        (since_s, factor * math.prod(ratio for ex_s, ratio in ratios if ex_s > since_s))
        for since_s, factor in sorted([*changes, *unadjusted.scales], key=lambda change: change[0])
    )
    traded = Traded(priced.security, instrument.lot_size or 1, scales, priced.pauses)
    (lower, upper), scale = priced.bands, price_scale(instrument.token)
    if not upper:
        return traded
    band = 0 if instrument.strike else round((upper - lower) / (upper + lower), 2)
    return traded._replace(band=band, bands_today=(lower / scale, upper / scale))


@lru_cache(maxsize=1)
def _charts(settings: ModelSettings, calendar: Calendar) -> Charts:
    try:
        return Charts(pricing.build(settings.seed, settings.first_day, calendar, settings.scenario, settings.data))
    except ModelError as error:
        raise UnavailableError("EXCHANGE_UNAVAILABLE", str(error)) from None


def _bars(instrument: Instrument, candles: Candles, interest: int) -> Iterator[Bar]:
    tick, rupees = instrument.tick or 1, [candles.open, candles.high, candles.low, candles.close]
    points = np.maximum(np.rint(np.multiply(rupees, price_scale(instrument.token) / tick)), 1).astype(np.int64) * tick
    volumes = candles.lots * instrument.lot_size
    for start_s, first, high, low, last, volume in np.vstack([candles.start_s, points, volumes]).T.tolist():
        yield Bar(start_s, first, high, low, last, volume, interest)
