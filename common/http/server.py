"""uvicorn's HTTP protocol, made to call hot routes directly and to decline HTTP/2 properly.

ASGI's cycle costs more than the whole of a read. So a plain request for a hot route skips
it. Anything unusual, such as a chunked body, a pipelined request or a client that is slow to read, goes uvicorn's way
to the same handler.
"""

import asyncio
import math
import re
from functools import lru_cache
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from common.errors import InputError
from common.http import envelope
from common.http.hot import Found, HotRoutes, Request, headers_for
from common.http.sockets import DirectSocket

_H2C_OFFER = re.compile(rb"\r\nupgrade: h2c\r\n", re.IGNORECASE)
_PLAIN_PATH = re.compile(rb"/[\w/-]*")
_MAX_PATH_BYTES = 100
_MAX_LENGTH_DIGITS = 4
_DELAY_STEP_S = 0.01  # delayed replies leave together, since waking for each costs more than writing it
_UNUSUAL_HEADERS = frozenset((b"transfer-encoding", b"expect", b"upgrade"))


class _Direct:
    """Stands in for uvicorn's cycle while a hot route is answered."""

    response_started = response_complete = disconnected = False
    keep_alive = True
    message_event = asyncio.Event()  # nobody waits for it
    task: asyncio.Task[None]

    def __init__(self, found: Found, request: Request) -> None:
        self.scope = request.scope
        self.found = found
        self.request = request


class Protocol(HttpToolsProtocol):
    cycle: Any
    _routes: HotRoutes | None = None
    _idle_since: float | None = None
    _idle_timer: asyncio.TimerHandle | None = None

    @classmethod
    def answering(cls, routes: HotRoutes) -> type["Protocol"]:
        """Returns a subclass that serves `routes` directly. They must be the application's own hot routes."""
        return type(cls.__name__, (cls,), {"_routes": routes})

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._lost = asyncio.Event()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._lost.set()
        if self._idle_timer is not None:
            self._idle_timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._idle_since = None
        # Java's client and `curl --http2` offer HTTP/2, and the parser would drop the body of a request that does.
        super().data_received(_H2C_OFFER.sub(rb"\r\nIgnored: h2c\r\n", data) if b" h2c\r\n" in data else data)

    def handle_websocket_upgrade(self) -> None:
        self.ws_protocol_class = DirectSocket
        super().handle_websocket_upgrade()

    def send_400_response(self, msg: str) -> None:
        """Kite's clients expect the envelope, even for what cannot be parsed."""
        error = InputError("BAD_REQUEST", "The request is malformed, or its URL is over 64 KB.")
        self._write(error.status, envelope.failure(error), keep_alive=False)

    def on_headers_complete(self) -> None:
        parser, headers, (path, _, query) = self.parser, dict(self.headers), self.url.partition(b"?")
        is_plain = (
            (self.cycle is None or self.cycle.response_complete)
            and not self.flow.write_paused
            and len(path) <= _MAX_PATH_BYTES
            and b"#" not in query
            and len(headers.get(b"content-length", b"")) <= _MAX_LENGTH_DIGITS
            and _UNUSUAL_HEADERS.isdisjoint(headers)
            and self.deadline == math.inf  # otherwise the connection is to be retired
            and parser.should_keep_alive()
            and parser.get_http_version() == "1.1"
        )
        if not (is_plain and (known := _find(self._routes, parser.get_method(), path))):
            return super().on_headers_complete()
        scope: Any = self.scope
        scope["method"], scope["path"], found = known
        scope["query_string"] = query
        self.cycle = _Direct(found, Request(scope, headers, b"", self._lost.wait))
        return None

    def on_body(self, body: bytes) -> None:
        if type(self.cycle) is _Direct and self.cycle.scope is self.scope:
            self.cycle.request.body += body
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        direct = self.cycle
        if type(direct) is _Direct and direct.scope is self.scope:
            direct.task = self.loop.create_task(self._answer(direct))
            self.tasks.add(direct.task)
        else:
            super().on_message_complete()

    async def _answer(self, direct: _Direct) -> None:
        try:
            status, body, delay_s = await self._routes.answer(direct.found, direct.request)  # type: ignore[union-attr]
        finally:
            self.tasks.discard(direct.task)
            del direct.task
        if delay_s:
            # A flood keeps thousands waiting here. The garbage collector would stop every other request to scan
            # whatever they held, so they keep neither a task nor their request.
            direct.scope["headers"].clear()
            direct.scope.clear()
            del direct.found, direct.request
            due_at = math.ceil((self.loop.time() + delay_s) / _DELAY_STEP_S) * _DELAY_STEP_S
            self.loop.call_at(due_at, self._reply, direct, status, body)
        else:
            self._reply(direct, status, body)

    def _reply(self, direct: _Direct, status: int, body: bytes) -> None:
        direct.response_complete = True
        if self.transport.is_closing():
            return
        self._write(status, body, keep_alive=direct.keep_alive)
        if self.pipeline or not direct.keep_alive:
            self.on_response_complete()
        else:
            # Re-arming one timer when it fires costs much less than a new timer for each request.
            self._idle_since = self.loop.time()
            self._idle_timer = self._idle_timer or self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)

    def _write(self, status: int, body: bytes, *, keep_alive: bool) -> None:
        common = tuple(self.server_state.default_headers)
        head = _head_of_success(common) if status == 200 else _head(status, common)
        ending = b"\r\n" if keep_alive else b"connection: close\r\n\r\n"
        self.transport.writelines((b"%bcontent-length: %d\r\n%b" % (head, len(body), ending), body))
        if not keep_alive:
            self.transport.close()

    def _close_if_idle(self) -> None:
        self._idle_timer = None
        if self._idle_since is not None:
            left_s = self._idle_since + self.timeout_keep_alive - self.loop.time()
            if left_s > 0:
                self._idle_timer = self.loop.call_later(left_s, self._close_if_idle)
            else:
                self.transport.close()


@lru_cache(maxsize=1024)
def _find(routes: HotRoutes | None, method: bytes, path: bytes) -> tuple[str, str, Found] | None:
    found = routes and _PLAIN_PATH.fullmatch(path) and routes.find(method.decode(), path.decode())
    return (method.decode(), path.decode(), found) if found else None


def _head(status: int, common: tuple[tuple[bytes, bytes], ...]) -> bytes:
    return STATUS_LINE[status] + b"".join(b"%b: %b\r\n" % header for header in (*common, *headers_for(status)))


@lru_cache(maxsize=1)
def _head_of_success(common: tuple[tuple[bytes, bytes], ...]) -> bytes:
    return _head(200, common)
