"""Hot routes: thin async handlers in front of Django, whose own request cycle costs several times an order."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, MutableMapping
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import prometheus_client

from common.errors import ApiError, InputError
from common.http import envelope
from common.http.budgets import TimeBudget
from common.http.gates import AdmissionGate, PastBudgetError, UntilGone
from common.monitoring.latency import LatencyHistogram

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Mapping[str, Any]], Awaitable[None]]
Application = Callable[..., Awaitable[float | None]]  # it may return the CPU seconds that the request took

MAX_PARAMETERS = 2000
FORM = b"application/x-www-form-urlencoded"
JSON_HEADER = (b"content-type", envelope.JSON.encode())
PLACEMENT = ("POST", "/orders/{variety}")
QUICK_REFUSALS_PER_S, QUICK_REFUSALS_AT_ONCE = 100, 200

_PLACEMENT = LatencyHistogram(
    "kite_placement_seconds", "From reading a placement to having its reply, but for 4xx refusals."
)
_REFUSALS = prometheus_client.Counter("kite_refusals", "Placements answered with an error, by reason.", ["code"])


class Request:
    __slots__ = ("body", "headers", "login", "scope", "until_gone")

    def __init__(
        self, scope: Scope, headers: dict[bytes, bytes], body: bytes, until_gone: UntilGone | None = None
    ) -> None:
        self.until_gone = until_gone
        self.login: Any = None  # set if it was just found while choosing the gate
        self.scope = scope
        self.headers = headers
        self.body = body

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    def query(self) -> list[tuple[str, str]]:
        """Parses the query string. Blank values are left out, because the JavaScript client sends them for null."""
        return _pairs(self.scope["query_string"])

    def form(self) -> list[tuple[str, str]]:
        if self.body and not self.headers.get(b"content-type", FORM).lower().startswith(FORM):
            raise InputError("UNSUPPORTED_MEDIA_TYPE", f"`Content-Type` must be {FORM.decode()}.", status=415)
        return _pairs(self.body)


class Route(NamedTuple):
    """A hot route. `handler(request, **segments)` returns the reply's `data`, or its whole body as bytes.

    In `path`, `{name}` matches one segment.
    """

    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]


Found = tuple[Route, dict[str, str]]
GateFor = Callable[[Request, bool], Awaitable[tuple[AdmissionGate, str]]]


class HotRoutes:
    """An ASGI application that answers its routes itself, and passes every other request to `fallback`."""

    def __init__(self, routes: Iterable[Route], fallback: Application, gate_for: GateFor) -> None:
        """`gate_for(request, is_hot)` returns the gate that a request must pass, and the caller to charge."""
        self._refusals = TimeBudget(share=1, burst_s=QUICK_REFUSALS_AT_ONCE / QUICK_REFUSALS_PER_S)
        self._fallback = fallback
        self._gate_for = gate_for
        self._routes: dict[str, list[tuple[re.Pattern[str], Route]]] = {}
        self._placement = None
        for route in routes:
            if (route.method, route.path) == PLACEMENT:
                self._placement = route
            pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", route.path))
            self._routes.setdefault(route.method, []).append((pattern, route))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path, delay_s = scope["method"], scope["path"], 0.0
        try:
            body = await _read_body(receive)
            if body is None:
                return
            request = Request(scope, dict(scope["headers"]), body, partial(_until_disconnected, receive))
            if found := self.find(method, path):
                status, reply_body, delay_s = await self.answer(found, request)
                replies = _reply(status, reply_body)
            elif any(self.find(other, path) for other in self._routes):
                raise envelope.wrong_method(method)
            else:
                replies, delay_s = await self._pass_on(request)
        except Exception as raised:
            replies = refusal(envelope.as_api_error(raised))
        # Outside the gate, so that a client that is delayed, or slow to read, keeps nobody waiting.
        if delay_s:
            await asyncio.sleep(delay_s)
        for reply in replies:
            await send(reply)

    async def answer(self, found: Found, request: Request) -> tuple[int, bytes, float]:
        """Runs a route's handler. Returns the status, the body and the seconds to hold them back. Never raises."""
        (route, segments), caller = found, None
        started_ns = time.perf_counter_ns() if route is self._placement else 0
        try:
            gate, caller = await self._gate_for(request, True)
            if not gate.try_enter(caller):
                request.login = None  # it may be revoked during the wait
                await gate.enter(caller, request.until_gone)
            entered_at = time.monotonic()
            try:
                data = await route.handler(request, **segments)
            finally:
                gate.leave(caller, time.monotonic() - entered_at)
            reply = 200, data if type(data) is bytes else envelope.success(data)
        except Exception as raised:
            error = envelope.as_api_error(raised)
            reply = error.status, envelope.failure(error)
            if started_ns:
                _REFUSALS.labels(error.code).inc()
            # Its traceback holds this frame. A flood of such cycles would have the collector pause every request.
            del error
        if started_ns and not 400 <= reply[0] < 500:
            _PLACEMENT.observe((time.perf_counter_ns() - started_ns) // 1000)
        return reply[0], reply[1], self._delay_s(caller) if reply[0] == 429 and caller is not None else 0

    async def _pass_on(self, request: Request) -> tuple[list[Mapping[str, Any]], float]:
        gate, caller = await self._gate_for(request, False)
        try:
            await gate.enter(caller, request.until_gone)
            # Daphne cancels a request whose caller has gone. Its thread works on, and must keep its place till it ends.
            replies = await asyncio.shield(self._fall_back(request, gate, caller))
        except ApiError as error:
            replies = refusal(error)
        return replies, self._delay_s(caller) if replies[0].get("status") == 429 else 0

    async def _fall_back(self, request: Request, gate: AdmissionGate, caller: str) -> list[Mapping[str, Any]]:
        cpu_s = None
        try:
            replies, cpu_s = await _collect(self._fallback, request.scope, request.body)
        finally:
            gate.leave(caller, cpu_s or 0)
        return replies

    def _delay_s(self, caller: str) -> float:
        """Returns how long to hold back a 429 reply, which is not at all unless the caller keeps ignoring them.

        Refusing costs CPU too, and a program that asks again at once would otherwise use all there is.
        """
        rest_s = self._refusals.charge(caller, 1 / QUICK_REFUSALS_PER_S, time.monotonic())
        return rest_s * random.uniform(0.5, 1)  # jitter spreads out the retries

    def find(self, method: str, path: str) -> Found | None:
        for pattern, route in self._routes.get(method, ()):
            if match := pattern.fullmatch(path):
                return route, match.groupdict()
        return None


def refusal(error: ApiError) -> list[Mapping[str, Any]]:
    wait_s = error.wait_s if isinstance(error, PastBudgetError) else 0
    return _reply(error.status, envelope.failure(error), wait_s)


def headers_for(status: int, wait_s: int = 0) -> list[tuple[bytes, bytes]]:
    """Returns a reply's headers, except Content-Length."""
    extra = envelope.extra_headers(status, wait_s)
    return [*((name.encode(), value.encode()) for name, value in extra.items()), JSON_HEADER]


def _reply(status: int, body: bytes, wait_s: int = 0) -> list[Mapping[str, Any]]:
    headers = [(b"content-length", b"%d" % len(body)), *headers_for(status, wait_s)]
    return [
        {"type": "http.response.start", "status": status, "headers": headers},
        {"type": "http.response.body", "body": body},
    ]


async def _collect(application: Application, scope: Scope, body: bytes) -> tuple[list[Mapping[str, Any]], float | None]:
    replies: list[Mapping[str, Any]] = []

    async def receive() -> Mapping[str, Any]:
        return {"type": "http.request", "body": body}

    async def keep(reply: Mapping[str, Any]) -> None:
        replies.append(reply)

    # A chunked body came with no length, and Django would take it for an empty one.
    headers = [header for header in scope["headers"] if header[0] != b"content-length"]
    cpu_s = await application({**scope, "headers": [*headers, (b"content-length", b"%d" % len(body))]}, receive, keep)
    return replies, cpu_s


async def _until_disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _read_body(receive: Receive) -> bytes | None:
    """Returns the body, or None if the client left before finishing: half a form must not become an order."""
    body = b""
    while True:
        message = await receive()
        if message["type"] != "http.request":
            return None
        body += bytes(message.get("body", b""))
        if len(body) > envelope.MAX_BODY_BYTES:
            raise envelope.body_too_large()
        if not message.get("more_body"):
            return body


def _pairs(encoded: bytes) -> list[tuple[str, str]]:
    try:
        text = encoded.decode()
        if len(text) > MAX_PARAMETERS - 1 or "%" in text or "+" in text:
            return parse_qsl(text, errors="strict", max_num_fields=MAX_PARAMETERS)
        # Most orders have nothing to unquote, and `parse_qsl` would be a tenth of their cost here.
        return [(pair[0], pair[2]) for each in text.split("&") if (pair := each.partition("="))[2]]
    except UnicodeDecodeError:
        raise InputError("INVALID_ENCODING", "The parameters are not UTF-8 text.") from None
    except ValueError:
        raise InputError("TOO_MANY_PARAMETERS", f"A request may have {MAX_PARAMETERS} parameters.") from None
