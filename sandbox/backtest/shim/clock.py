"""The market's clock, which the runner and the program's processes share through a file.

time-machine would do part of this, but it is compiled for one Python, and the program may run on any other.
"""

from __future__ import annotations

import ctypes
import datetime
import gc
import mmap
import struct
import time
from typing import Any, Callable

SECOND_NS = 1_000_000_000
# The market's time, the real time at which that was so, and the market's seconds in a real one.
_LAYOUT = struct.Struct("qqd")
_LOOK_EVERY_S = 0.05

real_time_ns, real_sleep = time.time_ns, time.sleep


class SharedClock:
    def __init__(self, path: str) -> None:
        with open(path, "a+b") as file:
            file.truncate(_LAYOUT.size)
            self._memory = mmap.mmap(file.fileno(), _LAYOUT.size)

    def set(self, market_ns: int, speed: float = 0) -> None:
        self._memory[:] = _LAYOUT.pack(market_ns, real_time_ns(), speed)

    def now_ns(self) -> int:
        seen = self._memory[:]
        while seen != self._memory[:]:  # it was being written
            seen = self._memory[:]
        market_ns, real_ns, speed = _LAYOUT.unpack(seen)
        return int(market_ns) + (round((real_time_ns() - real_ns) * speed) if speed else 0)

    def sleep(self, seconds: float) -> None:
        """Sleeps until the market has run for that long, through any change of its speed, skip or reset."""
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        left_ns, then_ns = seconds * SECOND_NS, self.now_ns()
        while left_ns > 0:
            speed = _LAYOUT.unpack(self._memory[:])[2]
            real_sleep(min(_LOOK_EVERY_S, left_ns / SECOND_NS / speed) if speed else _LOOK_EVERY_S)
            now_ns = self.now_ns()
            left_ns, then_ns = left_ns - max(0, now_ns - then_ns), now_ns


class WallClock:
    """Stands in for the functions of `time` and `datetime` that tell the date and the time of day."""

    def __init__(self, now_ns: Callable[[], int]) -> None:
        self._now_ns = now_ns
        self._real = dict(vars(time))

    def install(self) -> None:
        for name in ("time", "time_ns", "localtime", "gmtime", "ctime", "asctime", "strftime"):
            setattr(time, name, getattr(self, name))
        utc = datetime.timezone.utc
        _set_class_method(datetime.date, "today", lambda cls: cls.fromtimestamp(self.time()))
        _set_class_method(datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(self.time(), tz))
        _set_class_method(datetime.datetime, "utcnow", lambda cls: cls.now(utc).replace(tzinfo=None))

    def time_ns(self) -> int:
        return self._now_ns()

    def time(self) -> float:
        return self._now_ns() / SECOND_NS

    def localtime(self, seconds: float | None = None) -> Any:
        return self._real["localtime"](self.time() if seconds is None else seconds)

    def gmtime(self, seconds: float | None = None) -> Any:
        return self._real["gmtime"](self.time() if seconds is None else seconds)

    def ctime(self, seconds: float | None = None) -> Any:
        return self.asctime(self.localtime(seconds))

    def asctime(self, moment: Any = None) -> Any:
        return self._real["asctime"](moment or self.localtime())

    def strftime(self, layout: str, moment: Any = None) -> Any:
        return self._real["strftime"](layout, moment or self.localtime())


def _set_class_method(built_in: type, name: str, function: Callable[..., Any]) -> None:
    """Changes the type itself. A subclass would be missed by pandas and other compiled code."""
    gc.get_referents(vars(built_in))[0][name] = classmethod(function)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(built_in))
