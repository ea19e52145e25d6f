"""Numbers a venue's trading days, and says how a session's variance is spread over its seconds."""

from bisect import bisect_right
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from common.clock import SECOND_US
from marketdata.calendar import Calendar
from marketdata.hours import moment_us

Floats = NDArray[np.float64]

# The model holds this many trading days before the first, and this many from it, after which they repeat.
PAST_DAYS, FUTURE_DAYS = 1500, 5000
DAYS = PAST_DAYS + FUTURE_DAYS
# A session is drawn at each of these steps in turn, so a coarse path is a sample of the fine one.
STEPS_S = (300, 15, 1)


class Session(NamedTuple):
    row: int  # in the model's tables of days; the first day's is PAST_DAYS
    open_s: int
    length_s: int

    def offsets(self, step_s: int) -> Floats:
        """The seconds after the open of a path's points. The last is the close."""
        return _offsets(self.length_s, step_s)


class Sessions:
    """One venue's trading days. Day 0 is the first day, or the venue's next if it is shut then."""

    def __init__(self, calendar: Calendar, venue: str, first_day: date) -> None:
        self._calendar, self._venue = calendar, venue
        earliest = first_day - timedelta(days=2 * PAST_DAYS)
        self._days = calendar.trading_days(venue, earliest, first_day - timedelta(days=1))[-PAST_DAYS:]

    def number(self, day: date) -> int:
        """The number of a trading day, or else of the last one before it."""
        while self._days[-1] < day:
            self._extend()
        return max(bisect_right(self._days, day) - 1, 0) - PAST_DAYS

    def day(self, number: int) -> date:
        while len(self._days) <= PAST_DAYS + number:
            self._extend()
        return self._days[max(PAST_DAYS + number, 0)]

    def session(self, number: int) -> Session:
        day = self.day(number)
        hours = self._calendar.hours(self._venue, day)
        open_s, close_s = (moment_us(day, moment) // SECOND_US for moment in (hours.open, hours.close))
        row = PAST_DAYS + (number % FUTURE_DAYS if number >= 0 else max(number, -PAST_DAYS))
        return Session(row, open_s, close_s - open_s)

    def _extend(self) -> None:
        self._days.append(self._calendar.next_trading_day(self._days[-1], self._venue))


@lru_cache(maxsize=64)
def _offsets(length_s: int, step_s: int) -> Floats:
    return np.append(np.arange(0.0, length_s, step_s), length_s)


def activity(offsets: Floats, length_s: int) -> Floats:
    """The part of a session's variance that has passed. The open is busiest, and the last hour busier than noon."""

    def area(seconds: Floats) -> Floats:
        early, late = 6000 * (1 - np.exp(-seconds / 1500)), 1500 * np.exp((seconds - length_s) / 2400)
        return np.asarray(seconds + early + late)

    first, last = area(np.array([0.0, length_s]))
    passed: Floats = (area(offsets) - first) / (last - first)
    return passed
