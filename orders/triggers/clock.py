from django.conf import settings

from common.clock import real_time_us
from marketdata import prices
from orders import selectors
from orders.numbering import PARTITIONS


def market_now_us() -> int:
    """Never earlier than a price that a client can have seen. Raises `RedisError`."""
    heard_us = prices.health_blocking().market_time_us
    if not settings.SANDBOX:
        return max(heard_us, real_time_us())
    if heard_us:
        return heard_us
    day = selectors.day_of(range(PARTITIONS))
    return real_time_us() + (day.clock_offset_us if day else 0)
