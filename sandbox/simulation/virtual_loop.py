"""An event loop on virtual time, with seeded random numbers and connections that delay messages."""

import asyncio
import random
import selectors
import socket
from collections import deque
from collections.abc import Callable, Coroutine
from types import SimpleNamespace
from typing import Any

from common.clock import SECOND_US
from common.ipc.link import Link

HUNG_UP = None  # down a pipe, in place of a message


class _Waiting(selectors.SelectSelector):
    """Moves the clock on instead of waiting."""

    now_s = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None:
            raise RuntimeError("The simulation waits for something that nothing will bring about.")
        self.now_s += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """The event loop. `time` is its monotonic clock, and `now_us` its wall clock, which can also skip hours."""

    def __init__(self, seed: int, start_us: int) -> None:
        self._waiting = _Waiting()
        super().__init__(self._waiting)
        self.chance = random.Random(seed)
        self._epoch_us = start_us
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._failure: BaseException | None = None
        self.set_exception_handler(lambda _, context: self._fail(context.get("exception")))

    def time(self) -> float:
        return self._waiting.now_s

    @property
    def now_us(self) -> int:
        return self._epoch_us + int(self._waiting.now_s * SECOND_US)

    def leap_to(self, moment_us: int) -> None:
        self._epoch_us += max(0, moment_us - self.now_us)

    def every(self, seconds: float, action: Callable[[], object], is_alive: Callable[[], bool]) -> None:
        def repeat() -> None:
            if is_alive():
                action()
                self.call_later(seconds, repeat)

        self.call_soon(repeat)

    def delay(self) -> float:
        """A random latency: mostly a few milliseconds, and occasionally long enough to cause a timeout."""
        return self.chance.expovariate(1.2 if self.chance.random() < 0.02 else 200)

    def spawn(self, job: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """Runs a coroutine in the background. If it raises, so does `play`."""
        task = self.create_task(job)
        self._tasks[task] = None
        task.add_done_callback(self._forget)
        return task

    def play(self, story: Coroutine[Any, Any, object]) -> None:
        """Runs until the story ends or anything fails, and then closes the loop."""
        self.spawn(story).add_done_callback(lambda _: self.stop())
        self.run_forever()
        failure = self._failure
        while self._tasks:
            for task in list(self._tasks):
                task.cancel()
            self.call_soon(self.stop)
            self.run_forever()
        self.close()
        if failure is not None:
            raise failure

    def _forget(self, task: asyncio.Task[object]) -> None:
        del self._tasks[task]
        if not task.cancelled() and task.exception():
            self._fail(task.exception())

    def _fail(self, error: BaseException | None) -> None:
        self._failure = self._failure or error or RuntimeError("The event loop reported a fault.")
        self.stop()


class Pipe:
    """One direction of a connection, which delivers late but in order. Closing it loses the messages in flight."""

    def __init__(self, timeline: VirtualLoop, deliver: Callable[[Any], object]) -> None:
        self.is_open = True
        self._timeline = timeline
        self._deliver = deliver
        self._on_the_way: deque[object] = deque()
        self._clear_at = 0.0

    def send(self, message: object) -> None:
        self._clear_at = max(self._clear_at, self._timeline.time() + self._timeline.delay())
        self._on_the_way.append(message)
        self._timeline.call_at(self._clear_at, self._arrive)

    def _arrive(self) -> None:
        message = self._on_the_way.popleft()
        if self.is_open:
            self._deliver(message)


class Socket(asyncio.Transport):
    """One end of a fake Unix socket. What was written before it was closed still arrives."""

    def __init__(self, timeline: VirtualLoop, link: Link[Any]) -> None:
        super().__init__({"socket": SimpleNamespace(family=socket.AF_UNIX)})
        self.incoming = self._outgoing = Pipe(timeline, self._read)
        self._timeline, self._link, self._is_closing = timeline, link, False

    @classmethod
    def join(cls, timeline: VirtualLoop, near: Link[Any], far: Link[Any]) -> "Socket":
        """Connects two links, and returns the far one's end."""
        one, other = cls(timeline, near), cls(timeline, far)
        one._outgoing, other._outgoing = other.incoming, one.incoming
        near.connection_made(one)
        far.connection_made(other)
        return other

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._outgoing.send(data)

    def abort(self) -> None:
        if not self._is_closing:
            self._is_closing, self.incoming.is_open = True, False
            self._outgoing.send(HUNG_UP)
            self._timeline.call_soon(self._link.connection_lost, None)

    def is_closing(self) -> bool:
        return self._is_closing

    def get_write_buffer_size(self) -> int:
        return 0

    def pause_reading(self) -> None:
        """Does nothing, because a paused link buffers what it receives."""

    def resume_reading(self) -> None:
        """As `pause_reading`."""

    def _read(self, data: bytes | None) -> None:
        if data is HUNG_UP:
            self.abort()
        else:
            self._link.data_received(data)
