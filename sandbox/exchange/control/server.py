"""The control API's HTTP server. It replies only once a control's effects are durable and sent."""

import contextlib
import inspect
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import msgspec
from aiohttp import web

from sandbox.exchange.control.routes import ROUTES, Route
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.service import Exchange

MAX_BODY_BYTES = 100 * 2**20


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


async def _handle(exchange: Exchange, route: Route, request: web.Request) -> web.Response:
    if request.method == "GET":
        result = route.action(exchange, msgspec.convert(dict(request.query), route.arguments, strict=False))
    else:
        arguments = msgspec.json.decode(await request.read() or b"{}", type=route.arguments)
        exchange.take_requests()
        try:
            result = route.action(exchange, arguments)
            if inspect.isawaitable(result):
                result = await result
        finally:
            exchange.sequencer.publish()
        exchange.feed.heartbeat()
        if exchange.delivery.waiting or (exchange.clock.is_stepped and not route.settles):
            exchange.time_driver.settle_soon()
    return web.Response(text=result) if isinstance(result, str) else _json(result)


@contextlib.asynccontextmanager
async def serving(exchange: Exchange, listener: socket.socket) -> AsyncIterator[None]:
    expected = f"Bearer {exchange.config.control_token}".encode()

    @web.middleware
    async def guard(
        request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if not secrets.compare_digest(request.headers.get("Authorization", "").encode(errors="replace"), expected):
            return _json({"error": "Send the control token as `Authorization: Bearer TOKEN`."}, 401)
        try:
            return await handler(request)
        except (ExchangeError, msgspec.DecodeError, UnicodeError) as error:
            return _json({"error": str(error)}, 400)
        except RecursionError:
            return _json({"error": "The request's JSON is nested too deeply."}, 400)
        except web.HTTPRequestEntityTooLarge:
            return _json({"error": f"A request may hold {MAX_BODY_BYTES // 2**20} MB."}, 413)
        except web.HTTPClientError as error:
            return _json({"error": f"There is no control {request.method} {request.path}."}, error.status)

    application = web.Application(middlewares=[guard], client_max_size=MAX_BODY_BYTES)
    for route in ROUTES:
        application.router.add_route(route.method, route.path, partial(_handle, exchange, route))
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
