"""Finds the market time, for processes that do not hear it from the exchange."""

from django.conf import settings
from redis import RedisError

from common.clock import real_time_us
from marketdata import prices
from orders import selectors
from orders.model.numbering import PARTITIONS


def market_now_us() -> int:
    try:
        heard_us = prices.health_blocking().market_time_us
    except RedisError:
        heard_us = 0
    if not settings.SANDBOX:
        return max(heard_us, real_time_us())
    if heard_us:
        return heard_us
    day = selectors.day_of(range(PARTITIONS))
    return real_time_us() + (day.clock_offset_us if day else 0)
