"""The exchange's clock."""

import heapq
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from common.clock import SECOND_US, real_time_us


class MarketClock:
    """Real time, or a time that runs at a chosen speed from wherever it was last set. A stepped one is always held."""

    def __init__(self, *, real: bool, time_us: int, speed: float, is_stepped: bool = False) -> None:
        self.real = real
        self.speed = speed
        self.is_stepped = self.is_held = is_stepped
        self.stops_us: int | None = None
        self.set(time_us)

    def now_us(self) -> int:
        if self.real:
            return real_time_us()
        if self.is_held:
            return self._set_to_us
        now_us = self._set_to_us + int((time.monotonic_ns() - self._set_at_ns) * self.speed) // 1000
        return now_us if self.stops_us is None else min(now_us, self.stops_us)

    def set(self, time_us: int) -> None:
        self._set_to_us, self._set_at_ns = time_us, time.monotonic_ns()

    def set_speed(self, speed: float) -> None:
        self.set(self.now_us())
        self.speed = speed

    @property
    def runs_as_real_time(self) -> bool:
        return self.speed == 1 and not self.is_held and self.now_us() != self.stops_us


@dataclass(order=True)
class _Timer:
    due: tuple[float, int]
    action: Callable[[], object] | None = field(compare=False)

    def cancel(self) -> None:
        self.action = None


class SteppedTimers:
    """Timers that count the market time which a stepped clock has been moved through."""

    def __init__(self) -> None:
        self._passed_us = 0
        self._timers: list[_Timer] = []
        self._numbers = itertools.count()

    def time(self) -> float:
        return self._passed_us / SECOND_US

    def call_later(self, delay: float, callback: Callable[..., object], *args: Any) -> _Timer:
        heapq.heappush(
            self._timers, timer := _Timer((self.time() + delay, next(self._numbers)), lambda: callback(*args))
        )
        return timer

    def pass_time(self, span_us: int) -> None:
        self._passed_us += span_us
        while self._timers and self._timers[0].due[0] <= self.time():
            if action := heapq.heappop(self._timers).action:
                action()
