"""Steers a random track through given prices: a scenario's, or a recording's."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sandbox.market_model.sessions import DAYS, Floats, Session
from sandbox.market_model.tracks import CLOSE, OPEN, Track


class Course(NamedTuple):
    """The log prices that one day passes through. With any after the open, the day closes at the last."""

    offsets: Floats  # seconds after the open, rising
    values: Floats
    is_relative: bool = False  # to the previous close
    noise: float = 1.0  # scales the random moves between them
    bounds: Floats | None = None  # the lowest and the highest value from each offset to the next
    pin: float = 0.0  # the day closes at the multiple of this price that is nearest to its open

    def ends(self, previous: float, gap: float, move: float) -> tuple[float, float]:
        """The day's open and close, given the previous close and the two moves that chance would make."""
        origin = previous if self.is_relative else 0
        is_open_given, is_close_given = (self.offsets == 0).any(), (self.offsets > 0).any()
        opening = origin + self.values[0] if is_open_given else previous + gap * self.noise
        if self.pin:
            return opening, math.log(max(round(math.exp(opening) / self.pin), 1) * self.pin)
        return opening, origin + self.values[-1] if is_close_given else opening + move * self.noise

    def steer(self, free: Floats, offsets: Floats, previous: float, ends: Floats) -> Floats:
        """Bends a free path so that it passes through the course."""
        inside = (self.offsets > 0) & (self.offsets < offsets[-1])
        knots = np.concatenate([[0], self.offsets[inside], offsets[-1:]])
        values = np.concatenate([ends[:1], self.values[inside] + previous * self.is_relative, ends[1:]])
        wander = free - np.interp(offsets, knots, np.interp(knots, offsets, free))
        path: Floats = np.interp(offsets, knots, values) + wander * self.noise
        if self.bounds is not None:
            lowest, highest = self.bounds[np.searchsorted(self.offsets, offsets, side="right") - 1].T
            path = np.clip(path, lowest, highest)
        return path


Courses = Mapping[int, Course]  # by row


def follow(daily: Floats, courses: Courses) -> Floats:
    """The opens and closes of a track that follows courses, and carries on from wherever each one leaves it."""
    steered = anchored(daily, courses)
    rows, shift = sorted(courses), 0.0
    free = steered.copy()
    for row, following in zip(rows, [*rows[1:], DAYS], strict=True):
        opening, closing = free[row]
        previous = free[row - 1, CLOSE]
        steered[row] = courses[row].ends(previous + shift, opening - previous, closing - opening)
        shift = steered[row, CLOSE] - closing
        steered[row + 1 : following] += shift
    return steered


def anchored(daily: Floats, courses: Courses) -> Floats:
    """Moves a track to the level at which its first recorded day opens, since no close before that is known."""
    row = min((row for row, course in courses.items() if not course.is_relative), default=None)
    shift: float = 0 if row is None else courses[row].values[OPEN] - daily[row - 1, CLOSE]
    return daily + shift


class Steered:
    """A track with the given opens and closes, whose sessions are those of a free track bent to fit."""

    def __init__(self, free: Callable[[Session, int], Floats], courses: Courses, daily: Floats) -> None:
        self._free, self._courses, self.daily = free, courses, daily
        self.intraday = lru_cache(maxsize=2)(self._intraday)

    def _intraday(self, session: Session, step_s: int) -> Floats:
        row, free = session.row, self._free(session, step_s)
        if row in self._courses:
            previous = self.daily[row - 1, CLOSE]
            return self._courses[row].steer(free, session.offsets(step_s), previous, self.daily[row])
        shifted: Floats = free + (self.daily[row, OPEN] - free[0])
        return shifted


def steered(track: Track, courses: Courses) -> Track:
    return Steered(track.intraday, courses, follow(track.daily, courses)) if courses else track
