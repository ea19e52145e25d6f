"""Which of the venues that deliver shares have finished trading for the day."""

from collections.abc import Collection, Mapping
from datetime import date
from functools import lru_cache

from common.hours import hours, moment_us
from common.venues import CASH_VENUES, SHARE_VENUE_OF, Phase
from orders.rms.core.books import Day

_VENUES = (*CASH_VENUES, *SHARE_VENUE_OF)


def closed_venues(day: Day, phases: Mapping[str, Phase], reachable: Collection[str], market_us: int) -> tuple[str, ...]:
    """By the exchange's own word, and by the clock while it cannot be heard."""

    def is_closed(venue: str) -> bool:
        opens_us, closes_us = _session(venue, day.trading_date)
        if venue in reachable and venue in phases:
            return phases[venue] is Phase.CLOSED and market_us >= opens_us
        return venue in day.closed_venues or market_us >= closes_us

    return tuple(filter(is_closed, _VENUES))


@lru_cache(maxsize=64)
def _session(venue: str, day: date) -> tuple[int, int]:
    session = hours(venue, day)
    end = session.closing_auction.latest_stop if session.closing_auction else session.close
    return moment_us(day, session.open), moment_us(day, end)
