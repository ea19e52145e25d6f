"""Accounts hash to partitions, and an order id reads YYMMDD, partition (2 digits), serial number (8 digits).

The id thus carries its trading date, which lets Postgres partition orders by day on the id alone.
"""

import zlib
from datetime import date
from functools import lru_cache

from common.clock import SECOND_US, ist_date, midnight_us

PARTITIONS = 16
SERIALS = 10**8
IDS_PER_DAY = 100 * SERIALS

# (from second, to second, serial numbers a second). The ids' clock runs faster than a partition takes orders.
_PACES = ((0, 32_400, 50), (32_400, 34_200, 1000), (34_200, 55_800, 150), (55_800, 86_400, 50))
_PASSED_PER_DAY = sum((end - start) * pace for start, end, pace in _PACES)
# The clock wraps in five and a half days. Two rounds fit in the serial numbers, with room for orders after them.
_ROUND = 45_000_000
_MOST_AHEAD = 5_000_000


@lru_cache(maxsize=65_536)
def partition_of(client_id: str) -> int:
    return zlib.crc32(client_id.encode()) % PARTITIONS


@lru_cache(maxsize=256)
def id_before_first(trading_date: date, partition: int = 0) -> int:
    return int(f"{trading_date:%y%m%d}") * IDS_PER_DAY + partition * SERIALS


def last_id_by_clock(trading_date: date, partition: int, last_id: int, now_us: int) -> int:
    """Returns the id that an owner starts after: above the stored `last_id`, and above any that a restore lost.

    It follows real time, since the sandbox's market clock can stand still. A new date may start at any serial number.
    """
    today = ist_date(now_us)
    since_us = now_us - midnight_us(today)
    passed = today.toordinal() * _PASSED_PER_DAY + sum(
        max(0, min(since_us, end * SECOND_US) - start * SECOND_US) * pace // SECOND_US for start, end, pace in _PACES
    )
    floor = id_before_first(trading_date, partition) + passed % _ROUND
    # A stored id that is only a little higher came from a burst. One that is much higher is of the round before.
    return max(last_id, floor if last_id < floor + _MOST_AHEAD else floor + _ROUND)


def is_id_of(order_id: int, client_id: str) -> bool:
    """Returns whether the RMS could have given this id to an order of this client."""
    try:
        return 0 < order_id - id_before_first(date_of(order_id), partition_of(client_id)) < SERIALS
    except (ValueError, OverflowError):
        return False


def date_of(order_id: int) -> date:
    year, month_and_day = divmod(order_id // IDS_PER_DAY, 10_000)
    return date(2000 + year, *divmod(month_and_day, 100))
