"""Routes every way in which Python waits through the scheduler: sleeps, locks, threads, selectors and sockets."""

from __future__ import annotations

import _thread
import builtins
import os
import queue
import select
import socket
import sys
import threading
import time
import weakref
from collections import Counter
from functools import partial
from types import SimpleNamespace
from typing import Any, Callable, Collection

from .clock import SECOND_NS, WallClock, real_sleep
from .patching import after_import, around
from .scheduler import Scheduler

Call = Callable[..., Any]
_real_select = select.select


def install(scheduler: Scheduler, relay_ports: Collection[int]) -> None:
    clock = _Clock(scheduler)
    WallClock(clock.wall_ns).install()
    for name in ("monotonic", "perf_counter"):
        setattr(time, name, time.time)
        setattr(time, f"{name}_ns", time.time_ns)
    # asyncio adds the resolution to the time to find what is due, and a nanosecond would be lost in the float.
    around(time, "get_clock_info", lambda info, name: SimpleNamespace(**{**vars(info(name)), "resolution": 1e-6}))
    time.sleep = clock.sleep  # type: ignore[assignment]
    _patch_threads(scheduler)
    _patch_selectors(scheduler)
    _patch_multiprocessing(scheduler)
    _Sockets(scheduler, clock, relay_ports).install()

    def away(original: Call, *args: Any, **kwargs: Any) -> Any:
        with scheduler.away():
            return original(*args, **kwargs)

    def join_all(original: Call) -> None:
        with scheduler.away(is_outside=False):
            original()

    around(threading, "_shutdown", join_all)
    around(builtins, "input", away)
    around(os, "system", away)
    around(os, "waitpid", lambda wait, pid, flags: wait(pid, flags) if flags & os.WNOHANG else away(wait, pid, flags))
    around(socket.socket, "accept", lambda accept, sock: accept(sock) if sock.gettimeout() == 0 else away(accept, sock))
    after_import("signal", lambda signal: around(signal, "pause", away))
    after_import("subprocess", lambda subprocess: around(subprocess.Popen, "wait", away))
    after_import("subprocess", lambda subprocess: around(subprocess.Popen, "communicate", away))


class _Polling:
    """Notices a loop that never sleeps, by its asking one thing again and again while time stands still."""

    def __init__(self, scheduler: Scheduler, first: int, least: int) -> None:
        """It sleeps a second after `first` repeats, then after half as many each time, down to `least`."""
        self._scheduler, self._first, self._least = scheduler, first, least
        self._most, self._at_ns = first, 0
        self._asked: Counter[object] = Counter()

    def note(self, question: object) -> None:
        if self._scheduler.clock.now_ns() == self._at_ns and self._asked[question] >= self._most:
            self._most = max(self._most // 2, self._least)
            self._scheduler.sleep(1)
        now_ns = self._scheduler.clock.now_ns()
        if now_ns != self._at_ns:
            self._at_ns = now_ns
            self._asked.clear()
        self._asked[question] += 1

    def forgive(self) -> None:
        self._most = self._first


class _Clock:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._looks = _Polling(scheduler, first=200_000, least=50)
        self.requests = _Polling(scheduler, first=64, least=1)

    def wall_ns(self) -> int:
        if self._scheduler.key is not None:
            self._looks.note(None)
        return self._scheduler.clock.now_ns()

    def sleep(self, seconds: float) -> None:
        if self._scheduler.key is None or seconds < 0:
            real_sleep(seconds)
        elif seconds:
            self._looks.forgive()
            self.requests.forgive()
            self._scheduler.sleep(seconds)
        else:
            self._scheduler.sleep(0.001)  # or a loop of them would wait for ever


def _patch_threads(scheduler: Scheduler) -> None:
    class Lock:
        """Events, conditions, semaphores, queues and futures are all made of these."""

        def __init__(self) -> None:
            self._lock = _thread.allocate_lock()
            self.release, self.locked = self._lock.release, self._lock.locked

        def _at_fork_reinit(self) -> None:
            self._lock._at_fork_reinit()  # type: ignore[attr-defined]

        def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
            if not blocking or not timeout or scheduler.key is None:
                return self._lock.acquire(blocking, timeout)
            while not self._lock.acquire(False):
                if not scheduler.wait(lambda: not self.locked(), None if timeout < 0 else timeout):
                    return False
            return True

        __enter__ = acquire

        def __exit__(self, *error: object) -> None:
            self.release()

    alive: set[object] = set()

    def start(original: Call, thread: threading.Thread) -> None:
        if thread.ident is not None:
            original(thread)  # which refuses to start it twice
        alive.add(thread)
        scheduler.expect(thread)
        try:
            original(thread)
        except RuntimeError:
            alive.discard(thread)
            scheduler.leave(thread)
            raise

    def run(original: Call, thread: threading.Thread) -> None:
        scheduler.enter(thread)
        try:
            original(thread)
        finally:
            alive.discard(thread)
            scheduler.leave(thread)

    def join(original: Call, thread: threading.Thread, timeout: float | None = None) -> None:
        if scheduler.key in (None, thread) or thread not in alive:
            original(thread, timeout)
        elif scheduler.wait(lambda: thread not in alive, timeout):
            original(thread)

    def now_s() -> float:
        """Never sleeps, as `time.monotonic` does in a loop that keeps reading it."""
        return scheduler.clock.now_ns() / SECOND_NS

    vars(threading).update(Lock=Lock, _allocate_lock=Lock, _CRLock=None, _time=now_s)
    vars(queue).update(SimpleQueue=vars(queue)["_PySimpleQueue"], time=now_s)
    around(threading.Thread, "start", start)
    around(threading.Thread, "_bootstrap_inner", run)
    around(threading.Thread, "join", join)
    os.register_at_fork(after_in_child=alive.clear)


def _patch_multiprocessing(scheduler: Scheduler) -> None:
    """Its queues and pools wait on pipes and semaphores, in compiled code."""

    def receive(original: Call, connection: Any, *args: Any) -> Any:
        if scheduler.key is not None:
            scheduler.wait(lambda: _is_readable(connection, 0), None)
        return original(connection, *args)

    def acquire(semaphore: Any, block: bool = True, timeout: float | None = None) -> Any:
        if not block or scheduler.key is None:
            return semaphore.acquire(block, timeout)
        while not semaphore.acquire(False):
            if not scheduler.wait(lambda: not semaphore._is_zero(), timeout):
                return False
        return True

    def make_methods(original: Call, lock: Any) -> None:
        original(lock)
        lock.acquire = partial(acquire, lock._semlock)

    def patch_locks(synchronize: Any) -> None:
        around(synchronize.SemLock, "_make_methods", make_methods)
        synchronize.SemLock.__enter__ = lambda lock: lock.acquire()

    after_import("multiprocessing.connection", lambda module: around(module.Connection, "_recv_bytes", receive))
    after_import("multiprocessing.synchronize", patch_locks)


def _patch_selectors(scheduler: Scheduler) -> None:
    def await_events(look: Callable[[], Any], timeout_s: float | None) -> Any:
        """Looks again only until something is found, because an edge-triggered event is told once."""
        found: list[Any] = [()]

        def has_found() -> bool:
            if not any(found[0]):
                found[0] = look()
            return any(found[0])

        scheduler.wait(has_found, None if timeout_s is None or timeout_s < 0 else timeout_s)
        return found[0]

    def select_(original: Call, reading: Any, writing: Any, failing: Any, timeout: float | None = None) -> Any:
        if timeout == 0 or scheduler.key is None:
            return original(reading, writing, failing, timeout)
        return await_events(lambda: original(reading, writing, failing, 0), timeout)

    def poller(real: Call, unit_s: float) -> type:
        class Poller:
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                self._real = real(*args, **kwargs)

            def __getattr__(self, name: str) -> Any:
                return getattr(self._real, name)

            def __enter__(self) -> Any:
                return self

            def __exit__(self, *error: object) -> None:
                self._real.close()

            def poll(self, timeout: float | None = None, *args: Any, **kwargs: Any) -> Any:
                if timeout == 0 or scheduler.key is None:
                    return self._real.poll(timeout, *args, **kwargs)
                return await_events(lambda: self._real.poll(0, *args, **kwargs), timeout and timeout * unit_s)

        return Poller

    around(select, "select", select_)
    selectors = sys.modules["selectors"]  # `socket` has imported it
    selectors.SelectSelector._select = select.select
    for name, unit_s, selector in (("poll", 0.001, "PollSelector"), ("epoll", 1, "EpollSelector")):
        if hasattr(select, name):
            setattr(select, name, poller(getattr(select, name), unit_s))
            getattr(selectors, selector)._selector_cls = getattr(select, name)
    if not hasattr(select, "epoll"):
        vars(selectors)["DefaultSelector"] = selectors.SelectSelector


class _Sockets:
    """A read of the ticker parks. A read of the API holds time, and never times out however slow the machine is."""

    def __init__(self, scheduler: Scheduler, clock: _Clock, relay_ports: Collection[int]) -> None:
        self._scheduler, self._clock = scheduler, clock
        self._relay = {("127.0.0.1", port) for port in relay_ports}
        self._tickers: weakref.WeakSet[socket.socket] = weakref.WeakSet()

    def install(self) -> None:
        for name in ("send", "sendall", "sendmsg"):
            around(socket.socket, name, self._send)
        for name in ("recv", "recv_into"):
            around(socket.socket, name, self._receive)
        after_import("ssl", self._install_on_tls)

    def _install_on_tls(self, ssl: Any) -> None:
        around(ssl.SSLSocket, "send", self._send)
        around(ssl.SSLSocket, "read", self._receive)

    def _send(self, send: Call, sock: socket.socket, data: Any, *args: Any) -> Any:
        if not self._is_to_relay(sock):
            return send(sock, data, *args)
        sent = bytes(data) if isinstance(data, (bytes, bytearray, memoryview)) else b""  # `sendmsg` takes several
        if self._scheduler.key is not None and sent.startswith(b"GET "):
            if b"upgrade: websocket" in sent.lower():
                self._tickers.add(sock)
            else:
                self._clock.requests.note(sent.partition(b"\r")[0])
        try:
            return send(sock, data, *args)
        finally:
            self._scheduler.has_sent = True

    def _receive(self, receive: Call, sock: Any, *args: Any, **kwargs: Any) -> Any:
        if self._scheduler.key is not None and sock.gettimeout() != 0 and self._is_to_relay(sock):
            if sock not in self._tickers:
                self._scheduler.is_calling_relay = True
                try:
                    _is_readable(sock, None)
                finally:
                    self._scheduler.is_calling_relay = False
            elif not self._scheduler.wait(lambda: _is_readable(sock, 0), sock.gettimeout()):
                raise socket.timeout("timed out")
        return receive(sock, *args, **kwargs)

    def _is_to_relay(self, sock: socket.socket) -> bool:
        try:
            return sock.getpeername() in self._relay
        except OSError:
            return False


def _is_readable(sock: Any, timeout_s: float | None) -> bool:
    return bool((hasattr(sock, "pending") and sock.pending()) or _real_select([sock], [], [], timeout_s)[0])
