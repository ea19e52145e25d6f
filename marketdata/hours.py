"""When each venue trades, from the dated periods and holidays in `hours.toml`."""

from datetime import date, datetime, time, timedelta
from importlib.resources import files
from typing import NamedTuple

import msgspec

from common.clock import IST, to_us


class Auction(NamedTuple):
    start: time
    limit_only: time
    earliest_stop: time
    latest_stop: time


class Hours(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    venues: list[str]
    since: date
    open: time
    close: time  # of continuous trading
    pre_open: Auction | None = None
    closing_auction: Auction | None = None  # for shares that have derivatives
    expiring_close: time | None = None  # for index and currency contracts on their last day


class _Calendar(msgspec.Struct):
    holidays: dict[str, frozenset[date]]
    periods: list[Hours]


_CALENDAR = msgspec.toml.decode(files("marketdata").joinpath("hours.toml").read_bytes(), type=_Calendar)


def hours(venue: str, day: date) -> Hours:
    """Returns the hours in force on a day, whether or not the venue opens on it."""
    periods = [period for period in _CALENDAR.periods if venue in period.venues and period.since <= day]
    return max(periods, key=lambda period: period.since)


def is_trading_day(day: date, venue: str = "NSE") -> bool:
    holidays = _CALENDAR.holidays
    return day.weekday() < 5 and day not in holidays["all"] and day not in holidays.get(venue, ())


def next_trading_day(day: date, venue: str = "NSE") -> date:
    day += timedelta(days=1)
    return day if is_trading_day(day, venue) else next_trading_day(day, venue)


def latest_trading_day(day: date, venue: str = "NSE") -> date:
    """Returns the day itself if it is a trading day, or else the last one before it."""
    return day if is_trading_day(day, venue) else latest_trading_day(day - timedelta(days=1), venue)


def moment_us(day: date, time_of_day: time) -> int:
    return to_us(datetime.combine(day, time_of_day, IST))
