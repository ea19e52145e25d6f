"""Runs the program's threads one at a time, and lets market time pass only when all of them wait.

A thread that would block parks here. When none is left running, the conductor wakes the first that can go on. If none
can, it asks the runner to move the clock. So what the program sees never depends on how fast the machine is.
"""

from __future__ import annotations

import _thread
import contextlib
import dis
import math
import os
import socket
import sys
import time
from types import FrameType
from typing import Any, Callable, Iterator, NamedTuple

from .clock import SharedClock

# A request to the runner is one line: one of these, and for the second a deadline in nanoseconds, or 0 for none.
SETTLE, WAIT = "settle", "wait"
_LOOK_EVERY_S = 0.05
_STUCK_AFTER_S = 10
# A program whose threads all wait this long, with no deadline, has finished in all but name.
_FINISHED_AFTER_S, _NEVER_NS = 3, 2**62
_BUSY_OPERATIONS = ("CALL", "STORE", "FOR_ITER", "YIELD")

_real_monotonic = time.monotonic


class _Parked(NamedTuple):
    gate: Any
    is_ready: Callable[[], object]
    deadline_ns: float


class Scheduler:
    """It takes no lock of its own, as a signal handler or a finaliser may come in at any line."""

    def __init__(self, clock: SharedClock, runner_path: str) -> None:
        self.clock = clock
        self._runner_path = runner_path
        self._local = _thread._local()
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        self._running: dict[object, int] = {}  # each thread's key, and its id once it has started
        self._parked: dict[object, _Parked] = {}
        self._spinning: dict[object, int] = {}
        self._horizon_ns = 0  # before this, the runner has nothing to do and need not be asked
        self._away: set[object] = set()
        self._bell = _thread.allocate_lock()
        self.is_calling_relay = False
        self.has_sent = False  # to the relay, since the runner last answered
        if runner := getattr(self, "_runner", None):
            runner.close()
        self._runner: socket.socket = socket.socket(socket.AF_UNIX)
        self._runner.connect(self._runner_path)
        self.enter(object())
        _thread.start_new_thread(self._conduct, ())

    @property
    def key(self) -> object:
        """This thread's key, or None if it is not scheduled, as one that compiled code has started is not."""
        return getattr(self._local, "key", None)

    def expect(self, key: object) -> None:
        """Holds time for a thread that is about to start."""
        self._running[key] = 0

    def enter(self, key: object) -> None:
        self._local.key, self._running[key] = key, _thread.get_ident()

    def leave(self, key: object) -> None:
        self._running.pop(key, None)
        self._spinning.pop(key, None)
        if not self._running:
            _release(self._bell)

    @contextlib.contextmanager
    def away(self, *, is_outside: bool = True) -> Iterator[None]:
        """Lets time pass for other threads while this one waits, by default for a person or another process."""
        key, self._local.key = self.key, None
        if is_outside:
            self._away.add(key)
        self.leave(key)
        try:
            yield
        finally:
            self._away.discard(key)
            if key is not None:
                self.enter(key)

    def sleep(self, seconds: float) -> None:
        self.wait(bool, seconds)

    def wait(self, is_ready: Callable[[], object], timeout_s: float | None) -> bool:
        """Parks this thread until `is_ready()`, or for the timeout in market time. Returns whether it is ready."""
        key, deadline_ns = self.key, self._deadline_ns(timeout_s)
        if self._is_next_to_wake(deadline_ns):
            if not is_ready():
                self.clock.set(int(deadline_ns))
            return bool(is_ready())
        while True:
            gate = _thread.allocate_lock()
            gate.acquire()
            interrupted = self._parked.pop(key, None)  # by the signal handler that is now waiting
            self._parked[key] = _Parked(gate, is_ready, deadline_ns)
            try:
                self.leave(key)
                gate.acquire()
            finally:
                self.enter(key)
                self._parked.pop(key, None)
                if interrupted:
                    _release(interrupted.gate)
            if is_ready():
                return True
            if self.clock.now_ns() >= deadline_ns:
                return False

    def _is_next_to_wake(self, deadline_ns: float) -> bool:
        """Whether nothing else can happen before this thread's deadline. That spares two switches of thread."""
        if self.has_sent or deadline_ns >= self._horizon_ns or self._spinning or list(self._running) != [self.key]:
            return False
        return not any(each.deadline_ns <= deadline_ns or _can_go_on(each) for each in list(self._parked.values()))

    def _deadline_ns(self, timeout_s: float | None) -> float:
        """Rounds up to a microsecond, which is all that a float of the time can tell."""
        if timeout_s is None or timeout_s == math.inf:
            return math.inf
        return self.clock.now_ns() + math.ceil(round(timeout_s * 1e6, 3) or timeout_s > 0) * 1000

    def _conduct(self) -> None:
        try:
            while True:
                self._await_idleness()
                if self.has_sent:
                    self._ask(SETTLE)
                since_s = _real_monotonic()
                while not self._running and not self._wake_one():
                    self._pass_time(has_finished=not self._away and _real_monotonic() - since_s > _FINISHED_AFTER_S)
        except OSError:
            os._exit(1)  # the runner has gone, and time would never move again

    def _await_idleness(self) -> None:
        since_s, cpu_s = _real_monotonic(), time.process_time()
        while self._running:
            if self._bell.acquire(timeout=_LOOK_EVERY_S):
                continue
            frames = sys._current_frames()
            for key, thread_id in list(self._running.items()):
                if _is_idle_loop(frames.get(thread_id)) and self._running.pop(key, 0):
                    self._spinning[key] = thread_id
                    sys.setswitchinterval(0.00002)  # or it would keep the interpreter for 5 ms at every turn
            if self.is_calling_relay or time.process_time() - cpu_s > 0.5:
                since_s, cpu_s = _real_monotonic(), time.process_time()
            elif _real_monotonic() - since_s > _STUCK_AFTER_S:
                self._give_up_on(frames)

    def _give_up_on(self, frames: dict[int, FrameType]) -> None:
        for key, thread_id in list(self._running.items()):
            if frame := frames.get(thread_id):
                place = f"{frame.f_code.co_filename}, line {frame.f_lineno}"
                os.write(2, f"Market time goes on without a thread that is blocked at {place}.\n".encode())
            self._running.pop(key, None)

    def _wake_one(self) -> bool:
        for key, thread_id in list(self._spinning.items()):
            if not _is_idle_loop(frame := sys._current_frames().get(thread_id)) and self._spinning.pop(key, 0):
                if frame is not None and key not in self._parked:
                    self._running[key] = thread_id
                return True
        now_ns = self.clock.now_ns()
        for key, parked in list(self._parked.items()):
            if parked.deadline_ns <= now_ns or _can_go_on(parked):
                self._running[key] = 0
                self._parked.pop(key, None)
                _release(parked.gate)
                return True
        return False

    def _pass_time(self, *, has_finished: bool) -> None:
        deadline_ns = min((each.deadline_ns for each in list(self._parked.values())), default=math.inf)
        if deadline_ns < self._horizon_ns:
            self.clock.set(int(deadline_ns))
        elif deadline_ns < math.inf:
            self._ask(f"{WAIT} {deadline_ns}")
        else:
            self._ask(f"{WAIT} {_NEVER_NS if has_finished else 0}")

    def _ask(self, request: str) -> None:
        """The runner answers once all that it has for the program is in the program's sockets."""
        self.has_sent = False
        os.write(self._runner.fileno(), f"{request}\n".encode())
        if not (answer := os.read(self._runner.fileno(), 64)):
            raise ConnectionResetError
        self._horizon_ns = int(answer)


def _release(lock: Any) -> None:
    with contextlib.suppress(RuntimeError):  # it has been released already
        lock.release()


def _can_go_on(parked: _Parked) -> bool:
    try:
        return bool(parked.is_ready())
    except Exception:
        return True  # its own thread will meet the error


def _is_idle_loop(frame: FrameType | None) -> bool:
    """Whether a thread is in a loop that calls and stores nothing, as `while True: pass` is."""
    if frame is None:
        return False
    code = list(dis.get_instructions(frame.f_code))
    for jump in code:
        if "JUMP" in jump.opname and jump.argval <= frame.f_lasti <= jump.offset:
            body = [each.opname for each in code if jump.argval <= each.offset <= jump.offset]
            if not any(busy in name for name in body for busy in _BUSY_OPERATIONS):
                return True
    return False
