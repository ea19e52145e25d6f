"""Time, chance and wires."""

import heapq
import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, time
from typing import Any

from common.clock import SECOND_US
from common.hours import moment_us

DAY = date(2027, 1, 4)
_START_US = moment_us(DAY, time(9, 15))


@dataclass(slots=True)
class Timer:
    action: Callable[..., object] | None
    arguments: tuple[Any, ...]

    def cancel(self) -> None:
        self.action = None


class Timeline:
    """Has the `time` and `call_later` of an event loop."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self._now_s = 0.0
        self._timers: list[tuple[float, int, Timer]] = []
        self._numbers = itertools.count()

    def time(self) -> float:
        return self._now_s

    @property
    def now_us(self) -> int:
        return _START_US + int(self._now_s * SECOND_US)

    def call_later(self, delay: float, callback: Callable[..., object], *args: Any) -> Timer:
        return self.call_at(self._now_s + delay, callback, *args)

    def call_at(self, when: float, callback: Callable[..., object], *args: Any) -> Timer:
        heapq.heappush(self._timers, (when, next(self._numbers), timer := Timer(callback, args)))
        return timer

    def every(self, seconds: float, action: Callable[[], object], is_alive: Callable[[], bool]) -> None:
        def repeat() -> None:
            if is_alive():
                action()
                self.call_later(seconds, repeat)

        self.call_later(0, repeat)

    def delay(self) -> float:
        """Mostly a few milliseconds, and now and then long enough to cause a timeout."""
        return self.chance.expovariate(1.2 if self.chance.random() < 0.02 else 200)

    def run_until(self, end_s: float) -> None:
        while self._timers and self._timers[0][0] <= end_s:
            self._now_s, _, timer = heapq.heappop(self._timers)
            if timer.action is not None:
                timer.action(*timer.arguments)
        self._now_s = end_s


class Pipe:
    """One direction of a connection: late, but in order. Cutting it loses what is on its way."""

    def __init__(self, timeline: Timeline, deliver: Callable[[Any], object]) -> None:
        self.is_open = True
        self._timeline = timeline
        self._deliver = deliver
        self._clear_at = 0.0

    def send(self, message: object) -> None:
        self._clear_at = max(self._clear_at, self._timeline.time() + self._timeline.delay())
        self._timeline.call_at(self._clear_at, self._arrive, message)

    def _arrive(self, message: object) -> None:
        if self.is_open:
            self._deliver(message)
