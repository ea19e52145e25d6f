"""Accounts hash to partitions, and an order id reads YYMMDD, partition (2 digits), serial number (8 digits).

The id thus carries its trading date, which lets Postgres partition orders by day on the id alone.
"""

import zlib
from datetime import date
from functools import lru_cache

PARTITIONS = 16
SERIALS = 10**8
IDS_PER_DAY = 100 * SERIALS


@lru_cache(maxsize=65_536)
def partition_of(client_id: str) -> int:
    return zlib.crc32(client_id.encode()) % PARTITIONS


@lru_cache(maxsize=256)
def id_before_first(trading_date: date, partition: int = 0) -> int:
    return int(f"{trading_date:%y%m%d}") * IDS_PER_DAY + partition * SERIALS


def date_of(order_id: int) -> date:
    year, month_and_day = divmod(order_id // IDS_PER_DAY, 10_000)
    return date(2000 + year, *divmod(month_and_day, 100))
