"""An HTTP load generator that is cheap enough to share two cores with what it measures."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast
from urllib.parse import urlencode

import httptools

MAX_CONNECTIONS = 1000
GIVE_UP_S = 10
READ_BYTES = 256 * 1024


def request(method: str, path: str, headers: Mapping[str, str], form: Mapping[str, object] | None = None) -> bytes:
    body = urlencode(form or {})
    headers = {"Host": "127.0.0.1", "X-Kite-Version": "3", **headers}
    if method in ("POST", "PUT"):
        headers |= {"Content-Type": "application/x-www-form-urlencoded", "Content-Length": str(len(body))}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\n{head}\r\n{body}".encode()


@dataclass
class Result:
    sent: int = 0
    seconds: float = 0
    latencies_s: list[float] = field(default_factory=list)  # of the replies that were 200
    refusals: Counter[int] = field(default_factory=Counter)  # the other replies, by status

    @property
    def failed(self) -> int:
        return self.sent - len(self.latencies_s)

    def percentile_ms(self, percent: float) -> float:
        ordered = sorted(self.latencies_s) or [GIVE_UP_S]
        return ordered[min(len(ordered) - 1, int(len(ordered) * percent / 100))] * 1000


class Connection(asyncio.BufferedProtocol):
    """One HTTP connection, which discards the bodies of replies."""

    def __init__(self, load: "LoadGenerator") -> None:
        self._load = load
        self._parser = httptools.HttpResponseParser(self)
        self._due_at: float | None = None
        self._request = self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._load.release(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._load.lose(self, was_busy=self._due_at is not None)

    def send(self, request: bytes, due_at: float) -> None:
        self._due_at, self._request, self._body = due_at, request, b""
        self.transport.write(request)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._load.buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._parser.feed_data(self._load.buffer[:nbytes])

    def on_message_complete(self) -> None:
        due_at, self._due_at = self._due_at or 0, None
        self._load.finish(self._parser.get_status_code(), self._request, self._body, due_at)
        if self._parser.should_keep_alive():
            self._load.release(self)
        else:
            self.transport.close()


class KeepingConnection(Connection):
    def on_body(self, body: bytes) -> None:
        self._body += body


class LoadGenerator:
    """The load generator. Latency counts from when a request was due, so it includes waiting for a connection."""

    def __init__(
        self, url: str, max_connections: int = MAX_CONNECTIONS, on_reply: Callable[[bytes, bytes], None] | None = None
    ) -> None:
        """`on_reply(request, body)` is called for each reply that is a 200."""
        self._on_reply = on_reply
        self.buffer = memoryview(bytearray(READ_BYTES))  # shared, since each read is parsed before the next
        self._kind = KeepingConnection if on_reply else Connection
        self._port = int(url.rpartition(":")[2])
        self._max_connections = max_connections
        self._idle: list[Connection] = []
        self._connections = 0
        self._waiting: deque[tuple[bytes, float]] = deque()
        self._opening: set[asyncio.Task[object]] = set()
        self._unanswered = 0
        self._result = Result()
        self._refill: Iterator[bytes] | None = None

    async def at_rate(self, requests: Iterator[bytes], rate: float, seconds: float) -> Result:
        """Open loop: requests fall due on schedule, however slowly they are answered."""
        self._result = result = Result(seconds=seconds)
        start, total = time.perf_counter(), round(rate * seconds)
        while result.sent < total:
            while result.sent < min(total, (time.perf_counter() - start) * rate):
                self._submit(next(requests), start + result.sent / rate)
            await asyncio.sleep(0.001)
        return await self._finished()

    async def flat_out(self, requests: Iterator[bytes], seconds: float) -> Result:
        """Closed loop: each connection sends its next request as soon as it has an answer."""
        self._result, self._refill, start = Result(), requests, time.perf_counter()
        for _ in range(self._max_connections):
            self._submit(next(requests), start)
        await asyncio.sleep(seconds)
        self._refill = None
        result = await self._finished()
        result.seconds = time.perf_counter() - start
        return result

    async def each_of(self, requests: Sequence[bytes]) -> Result:
        """Closed loop, until they have all been sent."""
        self._result = Result()
        for each in requests:
            self._submit(each, time.perf_counter())
        while self._waiting:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return await self._finished()

    def close(self) -> None:
        for connection in self._idle:
            connection.transport.close()

    def release(self, connection: Connection) -> None:
        if self._waiting:
            connection.send(*self._waiting.popleft())
        else:
            self._idle.append(connection)

    def lose(self, connection: Connection, *, was_busy: bool) -> None:
        self._connections -= 1
        self._unanswered -= was_busy
        if connection in self._idle:
            self._idle.remove(connection)
        if self._waiting:
            self._open()

    def finish(self, status: int, request: bytes, body: bytes, due_at: float) -> None:
        self._unanswered -= 1
        now = time.perf_counter()
        if status == 200:
            self._result.latencies_s.append(now - due_at)
            if self._on_reply is not None:
                self._on_reply(request, body)
        else:
            self._result.refusals[status] += 1
        if self._refill is not None:
            self._submit(next(self._refill), now)

    def _submit(self, request: bytes, due_at: float) -> None:
        self._result.sent += 1
        self._unanswered += 1
        if self._idle:
            self._idle.pop().send(request, due_at)
        else:
            self._waiting.append((request, due_at))
            self._open()

    def _open(self) -> None:
        if self._connections < self._max_connections:
            self._connections += 1
            opening = asyncio.get_running_loop().create_connection(lambda: self._kind(self), "127.0.0.1", self._port)
            self._opening.add(task := asyncio.create_task(opening))
            task.add_done_callback(self._opening.discard)

    async def _finished(self) -> Result:
        deadline = time.perf_counter() + GIVE_UP_S
        while self._unanswered and time.perf_counter() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        return self._result
