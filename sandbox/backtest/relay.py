"""The server between a program and the broker. It puts the account's key and token in place of the program's."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
from aiohttp import web
from yarl import URL

from accounts.credentials import Credentials
from common.errors import ApiError, UnavailableError
from common.http import envelope
from sandbox.backtest import certificate
from sandbox.backtest.login import LoginRoutes
from sandbox.backtest.shim.clock import SharedClock
from sandbox.demo.identity import OBSERVER_HEADER, Demo

# A quote of 1,000 instruments has a request line of up to 35 KB.
MAX_LINE_BYTES = 64 * 1024
FIRST_PRIVATE_CODE = 4000  # of a closing socket
_PASSED_ON = ("Content-Type", "Accept-Encoding", "User-Agent", "X-Kite-Version", "Idempotency-Key")
_PASSED_BACK = ("Content-Type", "Content-Encoding", "Content-Disposition", "Retry-After", "Location")
_CREDENTIALS = ("api_key", "access_token", "enctoken", "public_token")

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class Addresses(NamedTuple):
    """Where a program finds the relay and the clock."""

    url: str
    tls_port: int
    certificate: str
    clock_file: str


def is_socket(request: web.Request) -> bool:
    return request.headers.get("Upgrade", "").lower() == "websocket"


def failure(error: ApiError) -> web.Response:
    return web.Response(status=error.status, body=envelope.failure(error), content_type=envelope.JSON)


class Relay:
    def __init__(self, demo: Demo, account: Callable[[], Credentials], folder: Path, redirect_url: str) -> None:
        """`folder` is private to this run. `redirect_url` is where a login ends, if not at the relay's own page."""
        self.demo, self.account = demo, account
        self._folder = folder
        self._clock_file = str(folder / "clock")
        self.clock = SharedClock(self._clock_file)
        self._login = LoginRoutes(account, lambda: self.observe("GET", "/user/profile"), self.now_us, redirect_url)
        self._http: aiohttp.ClientSession

    def now_us(self) -> int:
        return self.clock.now_ns() // 1000

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Addresses]:
        application = web.Application(middlewares=[self._guard])
        application.add_routes(self.routes())
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1, max_line_size=MAX_LINE_BYTES)
        tls, pem = certificate.make(self._folder)
        async with aiohttp.ClientSession(
            auto_decompress=False, skip_auto_headers=_PASSED_ON, cookie_jar=aiohttp.DummyCookieJar()
        ) as self._http:
            await runner.setup()
            try:
                for context in (None, tls):
                    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
                (_, port), (_, tls_port) = runner.addresses
                yield Addresses(f"http://127.0.0.1:{port}", tls_port, pem, self._clock_file)
            finally:
                await runner.cleanup()

    def routes(self) -> list[web.RouteDef]:
        return [*self._login.routes(), web.route("*", "/{path:.*}", self._serve)]

    @web.middleware
    async def _guard(self, request: web.Request, handler: Any) -> Any:
        # The relay asks for no token, so a page from another site must not be able to trade through it.
        if request.headers.get("Sec-Fetch-Site") == "cross-site" and request.method != "GET":
            return failure(ApiError("WRONG_ORIGIN", "This request came from another site.", status=403))
        try:
            return await self.answer(request, handler)
        except ApiError as error:
            return failure(error)
        except aiohttp.ClientError:
            return failure(UnavailableError("SERVICE_UNAVAILABLE", "The demo is not answering.", status=502))

    async def answer(self, request: web.Request, handler: Any) -> Any:
        return await handler(request)

    async def observe(self, method: str, path: str, **arguments: Any) -> Any:
        """Calls the API for the runner's own purposes, outside the program's rate limits, and returns `data`."""
        headers = {"Authorization": self.account().authorization, OBSERVER_HEADER: self.demo.market.token}
        async with self._http.request(method, self.demo.api + path, headers=headers, **arguments) as reply:
            answer = await reply.json()
        if not reply.ok:
            raise ApiError(answer["code"], answer["message"], status=reply.status)
        return answer["data"]

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        return await (self.stream(request) if is_socket(request) else self.forward(request))

    async def forward(self, request: web.Request) -> web.Response:
        pairs = request.rel_url.raw_query_string.split("&")
        query = "&".join(pair for pair in pairs if pair.partition("=")[0] not in _CREDENTIALS)
        url = URL(f"{self.demo.api}{request.rel_url.raw_path}?{query}", encoded=True)
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        headers["Authorization"] = self.account().authorization
        body = await request.read() or None
        async with self._http.request(request.method, url, headers=headers, data=body, allow_redirects=False) as reply:
            headers = {name: reply.headers[name] for name in _PASSED_BACK if name in reply.headers}
            return web.Response(status=reply.status, headers=headers, body=await reply.read())

    async def stream(self, request: web.Request) -> web.StreamResponse:
        account = self.account()
        query = {"api_key": account.api_key, "access_token": account.access_token}
        query |= {name: value for name, value in request.query.items() if name == "since"}
        try:
            brokers = await self._http.ws_connect(self.demo.ticker, params=query)
        except aiohttp.WSServerHandshakeError as error:
            return web.Response(status=error.status)
        async with brokers:
            programs = web.WebSocketResponse(compress=False)
            await programs.prepare(request)
            await asyncio.gather(_pass_on(brokers, programs), _pass_on(programs, brokers), return_exceptions=True)
        return programs


async def _pass_on(source: Socket, target: Socket) -> None:
    try:
        async for message in source:
            await (target.send_str if isinstance(message.data, str) else target.send_bytes)(message.data)
    finally:
        code = source.close_code or 0
        await target.close(code=code if code >= FIRST_PRIVATE_CODE else aiohttp.WSCloseCode.OK)
