"""The moments at which a backtest has something to do."""

from bisect import bisect_right
from collections.abc import Collection
from datetime import date, time, timedelta
from itertools import chain

from common.clock import SECOND_US, ist_date
from marketdata.calendar import Calendar
from marketdata.hours import moment_us

SAMPLE_EVERY_US = 15 * 60 * SECOND_US
DAY_ENDS = time(23, 59, 59)


class Timeline:
    def __init__(self, calendar: Calendar, first_day: date, days: int, tick_s: int) -> None:
        self._calendar, self._tick_us = calendar, tick_s * SECOND_US
        self.days = [first_day]
        while len(self.days) < days:
            self.days.append(calendar.next_trading_day(self.days[-1]))
        # MCX trades on some of NSE's holidays.
        every_day = (first_day + timedelta(days=number) for number in range((self.days[-1] - first_day).days + 1))
        self._ends = [end_us(day) for day in every_day if calendar.venues_trading(day)]
        samples = (range(self.open_us(day), self.close_us(day), SAMPLE_EVERY_US) for day in self.days)
        self._marks = sorted(chain(self._ends, *samples))

    def open_us(self, day: date) -> int:
        return moment_us(day, self._calendar.hours("NSE", day).open)

    def close_us(self, day: date) -> int:
        return moment_us(day, self._calendar.hours("NSE", day).end)

    def day_end_us(self, now_us: int) -> int:
        """Returns the next end of a day on which some venue trades."""
        return self._ends[bisect_right(self._ends, now_us)]

    def next_mark_us(self, now_us: int) -> int:
        """Returns when margin is next sampled or a day ends. After the last day, it stays at that day's end."""
        return self._marks[min(bisect_right(self._marks, now_us), len(self._marks) - 1)]

    def next_tick_us(self, now_us: int, venues: Collection[str]) -> int:
        """Returns the next tick while one of the venues trades. Each venue has one last tick after its end."""
        day, tick_us = ist_date(now_us), (now_us // self._tick_us + 1) * self._tick_us
        for venue in self._calendar.venues_trading(day, venues):
            hours = self._calendar.hours(venue, day)
            if moment_us(day, hours.start) <= now_us < moment_us(day, hours.end):
                return tick_us
        return self._calendar.next_start_us(now_us, venues)

    def days_done(self, now_us: int) -> float:
        """Counts the trading days so far, with the fraction of today's session."""
        spans = ((self.open_us(day), self.close_us(day)) for day in self.days)
        return sum(min(max((now_us - opens) / (closes - opens), 0), 1) for opens, closes in spans)


def end_us(day: date) -> int:
    return moment_us(day, DAY_ENDS)
