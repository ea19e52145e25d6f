"""The exchange's clock."""

import time

from common.clock import real_time_us


class MarketClock:
    """Real time, or a time that runs at a chosen speed from wherever it was last set."""

    def __init__(self, *, real: bool, time_us: int, speed: float) -> None:
        self.real = real
        self.speed = speed
        self.stops_us: int | None = None
        self.set(time_us)

    def now_us(self) -> int:
        if self.real:
            return real_time_us()
        now_us = self._set_to_us + int((time.monotonic_ns() - self._set_at_ns) * self.speed) // 1000
        return now_us if self.stops_us is None else min(now_us, self.stops_us)

    def set(self, time_us: int) -> None:
        self._set_to_us, self._set_at_ns = time_us, time.monotonic_ns()

    def set_speed(self, speed: float) -> None:
        self.set(self.now_us())
        self.speed = speed

    @property
    def runs_as_real_time(self) -> bool:
        return self.speed == 1 and self.now_us() != self.stops_us
