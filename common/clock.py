"""Time helpers. Times are whole microseconds since the Unix epoch.

Market time dates orders, trades and prices, and the exchange sets it. Real time governs timeouts, logins and the
audit stamp. They differ only in the sandbox.
"""

import time
from datetime import date, datetime, timedelta, timezone
from functools import lru_cache

IST = timezone(timedelta(hours=5, minutes=30), "IST")
SECOND_US = 1_000_000
_EPOCH = datetime.fromtimestamp(0, IST)
_MICROSECOND = timedelta(microseconds=1)


def real_time_us() -> int:
    return time.time_ns() // 1000


def to_datetime(time_us: int) -> datetime:
    return _EPOCH + time_us * _MICROSECOND


def to_us(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def ist_date(time_us: int) -> date:
    return to_datetime(time_us).date()


@lru_cache(maxsize=1024)
def midnight_us(day: date) -> int:
    return to_us(datetime(day.year, day.month, day.day, tzinfo=IST))


def timestamp_text(time_us: int) -> str:
    """Formats a time as Kite does: IST, exactly 19 characters."""
    return _second_text(time_us // SECOND_US)


@lru_cache(maxsize=4096)
def _second_text(second: int) -> str:
    return datetime.fromtimestamp(second, IST).strftime("%Y-%m-%d %H:%M:%S")
