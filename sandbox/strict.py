"""Refuses what Kite refuses and this broker otherwise allows, so that a program which passes here passes there."""

import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import date
from typing import Any

import msgspec
from django.conf import settings

from accounts.authentication import CALCULATORS, Login, known_login, look_up_login
from accounts.limits import KITE_ORDERS, KITE_READS
from accounts.read_limits import kind_of, too_many_reads
from common import redis
from common.clock import SECOND_US, ist_date, real_time_us
from common.errors import ApiError, InputError
from common.http import envelope
from common.http.hot import Receive, Request, Scope, Send, refusal
from marketdata import prices
from orders import services
from orders.cache import reader
from orders.model.app_limits import AppRateLimiter
from orders.model.refusal import IN_TRANSIT, RefusalError
from orders.model.states import CHANGE_PENDING, UNACKNOWLEDGED
from sandbox.demo.identity import OBSERVER_HEADER

Application = Callable[[Scope, Receive, Send], Awaitable[None]]

_VARIETY = "(?:regular|amo|co|iceberg|auction)"
_KITES_PATHS = re.compile(
    rf"""/(?: session/(?:token|refresh_token) | connect/.+ | api/(?:login|twofa)
    | user/(?:profile(?:/full)? | margins(?:/\w+)?)
    | orders(?:/{_VARIETY}(?:/\w+)? | /\d+(?:/trades)?)? | trades
    | portfolio/(?:positions | holdings(?:/\w+)?)
    | instruments(?:\.json | /(?!search|lookup)\w+ | /(?:historical|trigger_range)/.+)?
    | quote(?:/ohlc|/ltp)? | margins/(?:orders|basket) | charges/orders | gtt/triggers(?:/\w+)? | alerts(?:/.+)? )""",
    re.VERBOSE,
)
# A test needs these to read and to control the market.
_SANDBOXS_PATHS = ("/market/status", "/demo/")
# These need no login, and the official clients send them a stale one.
_UNLIMITED = (*_SANDBOXS_PATHS, "/session/", "/connect/", "/api/")
_DUMP = re.compile(r"/instruments(?:\.json|/\w+)?")
_PLACEMENT = re.compile(rf"/orders/{_VARIETY}")
_CHANGE = re.compile(rf"/orders/{_VARIETY}/([0-9]{{1,18}})")
_RESETS = "strict:resets"


def forget_usage() -> None:
    """Gives every app its whole limits again, in every process."""
    redis.blocking_client().incr(redis.key(_RESETS))


class Strict:
    """An ASGI application in front of the broker's. It leaves the terminal and the console alone."""

    def __init__(self, broker: Application) -> None:
        self._broker = broker
        self._usage = defaultdict[tuple[int, object], _Usage](_Usage)  # by app, and the count of resets

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await self._broker(scope, _without_text_tokens(receive), send)
        request = Request(scope, dict(scope["headers"]), b"")
        try:
            if _is_an_apps(request):
                await self._check(request)
        except Exception as error:
            for reply in refusal(envelope.as_api_error(error)):
                await send(reply)
            return None
        return await self._broker(scope, receive, send)

    async def _check(self, request: Request) -> None:
        method, path = request.scope["method"], request.scope["path"]
        if not (_KITES_PATHS.fullmatch(path) or path.startswith(_SANDBOXS_PATHS)):
            raise ApiError("ROUTE_NOT_FOUND", "Route not found. Kite lacks it, and this demo is strict.", status=404)
        if path.startswith(_UNLIMITED) or _DUMP.fullmatch(path):
            return
        login = await _login(request)
        usage = self._usage[login.app_id, await redis.client().get(redis.key(_RESETS))]
        if method == "GET" or path in CALCULATORS:
            usage.count_read(await _now_us(), kind_of(path))
        elif method == "POST" and _PLACEMENT.fullmatch(path):
            usage.count_order(await _now_us(), ist_date((await prices.health()).market_time_us))
        elif method in ("PUT", "DELETE") and (change := _CHANGE.fullmatch(path)):
            events = await reader.history(login.client_id, int(change[1]))
            if events and events[-1].state in UNACKNOWLEDGED | CHANGE_PENDING:
                verb = "modified" if method == "PUT" else "cancelled"
                raise InputError(IN_TRANSIT, f"Order cannot be {verb} as it is being processed. Try later.")


class _Usage:
    """Counts one app's requests as Kite does, which includes invalid orders and exits."""

    def __init__(self) -> None:
        self._orders = AppRateLimiter(KITE_ORDERS, [])
        self._day, self._orders_today = ist_date(0), 0
        self._second, self._reads = 0, Counter[str]()

    def count_order(self, now_us: int, day: date) -> None:
        if day != self._day:
            self._day, self._orders_today = day, 0
        try:
            self._orders.check(now_us, 1, self._orders_today, is_unregistered=True)
        except RefusalError as error:
            raise services.as_error(error.outcome) from None
        self._orders.take(now_us, is_new_order=True)
        self._orders_today += 1

    def count_read(self, now_us: int, kind: str) -> None:
        if (second := now_us // SECOND_US) != self._second:
            self._second, self._reads = second, Counter()
        self._reads[kind] += 1
        if self._reads[kind] > (limit := getattr(KITE_READS, kind)):
            raise too_many_reads(limit)


async def _now_us() -> int:
    return (await prices.health()).market_time_us if settings.STEPPED_CLOCK else real_time_us()


def _is_an_apps(request: Request) -> bool:
    is_observers = request.header(OBSERVER_HEADER.lower().encode()) == settings.EXCHANGE_TOKEN
    return request.header(b"authorization").lower().startswith("token ") and not is_observers


async def _login(request: Request) -> Login:
    return known_login(request) or await look_up_login(request)


def _without_text_tokens(receive: Receive) -> Receive:
    async def filtered() -> Mapping[str, Any]:
        message = await receive()
        return {**message, "text": drop_text_tokens(message["text"])} if message.get("text") else message

    return filtered


def drop_text_tokens(request: str) -> str:
    """Takes from a subscription the tokens that are written as text, for which Kite sends no ticks."""
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        match msgspec.json.decode(request):
            case {"a": "subscribe", "v": list(tokens)} if any(isinstance(token, str) for token in tokens):
                numbers = [token for token in tokens if not isinstance(token, str)]
                return msgspec.json.encode({"a": "subscribe", "v": numbers}).decode()
    return request
