"""Lays recorded ticks and candles on the market's days, as courses for the model to follow.

If the first day is a recorded date, each recording plays on its own date. Otherwise the recorded days play in order
from the first day. Either way, a recorded 09:15 is the market's 09:15.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from common.clock import SECOND_US, ist_date
from marketdata.candles.bars import DAY_S, midnight_s
from sandbox.market_model.assets import Security
from sandbox.market_model.courses import Course
from sandbox.market_model.errors import ModelError
from sandbox.market_model.extremes import low_and_high_at
from sandbox.market_model.parameters import DAILY_CARRY
from sandbox.market_model.sessions import FUTURE_DAYS, PAST_DAYS, Floats, Session, Sessions
from sandbox.market_model.tracks import chance

# A price stands until the next, if that comes this soon. Through a longer silence it moves as the model's does.
_HELD_S, _CONTRACT_HELD_S = 900, 60
_UNBOUNDED = (-np.inf, np.inf)


class Recording(NamedTuple):
    """One security's ticks, or its candles of one length, oldest first."""

    security: Security
    length_s: int  # of a candle; 0 for ticks, and DAY_S for day candles
    times_s: NDArray[np.int64]
    prices: Floats  # open, high, low and close, which for a tick are the same
    volumes: Floats  # traded in each candle, or since the tick before


class RecordedDay(NamedTuple):
    offsets: Floats  # seconds after the open
    values: Floats  # log prices
    bounds: Floats  # from each offset to the next
    volumes: Floats  # traded at each offset

    def course(self, opening: float | None = None) -> Course:
        """A day that begins late is taken to have opened at `opening`, or else at its first price."""
        if not self.offsets[0]:
            return Course(self.offsets, self.values, bounds=self.bounds)
        first = self.values[0]
        is_held = self.offsets[0] <= (_HELD_S if opening is None else _CONTRACT_HELD_S)
        values = np.append(first if opening is None or is_held else opening, self.values)
        bounds = np.vstack([(first, first) if is_held else _UNBOUNDED, self.bounds])
        return Course(np.append(0.0, self.offsets), values, bounds=bounds)

    def around(self, modelled: Floats, offsets: Floats) -> Floats:
        """A contract's log prices. Where none was recorded, they keep their distance from the modelled ones."""
        places = [0, -1]
        ends = modelled[places] + self.values[places] - np.interp(self.offsets[places], offsets, modelled)
        course = self.course(ends[0])
        return course.steer(modelled, offsets, 0, np.array([course.values[0], ends[1]]))


Days = dict[int, RecordedDay]  # by row


def key_of(security: Security) -> Security:
    """What a security is matched to a recording by. A future has its month, since expiry weekdays have changed."""
    expiry = security.expiry.replace(day=1) if security.expiry and not security.strike else security.expiry
    return Security(security.name, security.market, security.kind, expiry, security.strike)


def dates(recordings: Sequence[Recording]) -> list[date]:
    midnights = {midnight for each in recordings for midnight in _midnights(each).tolist()}
    return [ist_date(midnight * SECOND_US) for midnight in sorted(midnights)]


def lay_out(
    seed: int, recordings: Sequence[Recording], first_day: date, sessions_of: Callable[[str], Sessions]
) -> dict[Security, Days]:
    """Each security's days. Of two recordings of one day, the finer counts."""
    recorded = dates(recordings)
    order = None if first_day in recorded else {day: number for number, day in enumerate(recorded)}
    found: dict[Security, Days] = defaultdict(dict)
    for recording in sorted(recordings, key=lambda each: -each.length_s):
        security = recording.security
        sessions = sessions_of(security.market)
        for place, (day, rows) in enumerate(_by_day(recording)):
            number = sessions.number(day) if order is None else order[day]
            if order is not None and security.expiry and not place:
                security = security._replace(expiry=sessions.day(number + int(np.busday_count(day, security.expiry))))
            if -PAST_DAYS < number < FUTURE_DAYS and (order is not None or sessions.day(number) == day):
                session = sessions.session(number)
                if laid := _day(seed, recording, rows, session):
                    found[security][session.row] = laid
    if recordings and not found:
        raise ModelError("No recorded price falls in the market's hours. A time with no offset is read as IST.")
    return dict(found)


def courses(days: dict[Security, Days], sessions_of: Callable[[str], Sessions]) -> dict[str, dict[int, Course]]:
    """The assets' courses, by name and row. An asset that was not recorded follows its nearest future that was."""
    found: dict[str, dict[int, Course]] = defaultdict(dict)
    for security in sorted(days, key=lambda each: each.expiry or date.min, reverse=True):
        if not security.strike:
            last_row = security.expiry and PAST_DAYS + sessions_of(security.market).number(security.expiry)
            for row, day in days[security].items():
                carry = DAILY_CARRY * (last_row - row) if last_row else 0
                found[security.name][row] = day._replace(values=day.values - carry, bounds=day.bounds - carry).course()
    for security in days:
        if security.name not in found:
            raise ModelError(f"Options on {security.name} are recorded, so {security.name} or its future must be too.")
    return dict(found)


def _midnights(recording: Recording) -> NDArray[np.int64]:
    return recording.times_s - (recording.times_s - midnight_s(0)) % DAY_S


def _by_day(recording: Recording) -> Iterator[tuple[date, slice]]:
    midnights, starts, counts = np.unique(_midnights(recording), return_index=True, return_counts=True)
    for midnight, start, count in zip(midnights.tolist(), starts, counts, strict=True):
        yield ist_date(midnight * SECOND_US), slice(start, start + count)


def _day(seed: int, recording: Recording, rows: slice, session: Session) -> RecordedDay | None:
    """None if nothing was recorded in the session's hours."""
    times_s, end = recording.times_s[rows], session.length_s
    offsets = (times_s - midnight_s(int(times_s[0])) - (session.open_s - midnight_s(session.open_s))).astype(float)
    starts = np.zeros_like(offsets) if recording.length_s == DAY_S else offsets
    inside = (starts >= 0) & (starts < end)
    if not inside.any():
        return None
    starts, prices, volumes = starts[inside], np.log(recording.prices[rows][inside]), recording.volumes[rows][inside]
    if recording.length_s:
        draws = chance(seed, recording.security.name, session.row, "extremes").random(end)[starts.astype(int)]
        extremes = low_and_high_at(prices, draws, is_inverse=recording.security.kind == "PE")
        day = _through_candles(starts, np.minimum(recording.length_s, end - starts), prices, extremes, volumes)
    else:
        day = _through_ticks(starts, prices[:, 0], volumes)
    silences = np.diff(day.offsets, append=end) > (_CONTRACT_HELD_S if recording.security.expiry else _HELD_S)
    if recording.length_s:
        silences &= np.arange(len(silences)) % 4 == 3
    day.bounds[silences] = _UNBOUNDED
    return day


def _through_ticks(offsets: Floats, values: Floats, volumes: Floats) -> RecordedDay:
    """Each second has its last tick, except that the day opens at its first."""
    seconds, starts, counts = np.unique(offsets, return_index=True, return_counts=True)
    values = values[np.append(0, (starts + counts - 1)[1:])]
    return RecordedDay(seconds, values, np.column_stack([values, values]), np.add.reduceat(volumes, starts))


def _through_candles(starts: Floats, lengths: Floats, prices: Floats, extremes: Floats, volumes: Floats) -> RecordedDay:
    """Each of a candle's four prices has a second of its own. `extremes` says when its low and its high come."""
    first, high, low, last = prices.T
    is_low_first, final = extremes[:, 0] < extremes[:, 1], lengths[:, None] - 1
    values = np.column_stack([first, np.where(is_low_first, low, high), np.where(is_low_first, high, low), last])
    inner = np.minimum(np.floor(np.sort(extremes) * np.maximum(final - 2, 0)) + np.array([1, 2]), final)
    offsets = starts[:, None] + np.column_stack([np.zeros_like(final), inner, final])
    bounds = np.repeat(np.column_stack([low, high]), 4, axis=0)
    bounds[3::4] = last[:, None]
    return RecordedDay(offsets.ravel(), values.ravel(), bounds, np.repeat(volumes / 4, 4))
