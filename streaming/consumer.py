"""One client's socket: the handshake, and the requests it sends."""

import asyncio
import time
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec
from channels.consumer import AsyncConsumer

from accounts.authentication import login_of_socket, on_revoked
from common.buckets import TokenBucket
from common.errors import ApiError, TokenError
from common.http import envelope, sockets
from marketdata.contracts import MAX_TOKEN
from orders.cache.account_messages import read_sequence
from streaming import metrics
from streaming.hub import running_hub
from streaming.order_update_log import OrderUpdateLog
from streaming.packets import Mode
from streaming.socket_writer import CloseCode, SocketWriter, error_text
from streaming.subscription_table import Subscription, TooManyInstrumentsError

MAX_MESSAGE_LENGTH = 64 * 1024
# A message costs 1, and more for its length. The burst lets 3,000 instruments be subscribed and set one at a time.
COST_PER_S, COST_BURST = 200, 7000
CHARACTERS_PER_COST = 256
JUNK_COST = 50

Tokens = list[Annotated[int, msgspec.Meta(ge=0, le=MAX_TOKEN)]]


class Subscribe(msgspec.Struct, tag_field="a", tag="subscribe"):
    v: Tokens


class Unsubscribe(msgspec.Struct, tag_field="a", tag="unsubscribe"):
    v: Tokens


class SetMode(msgspec.Struct, tag_field="a", tag="mode"):
    v: tuple[Mode, Tokens]


# Not strict, because the JavaScript client leaves the tokens of the instruments CSV as strings.
decode_request = msgspec.json.Decoder(Subscribe | Unsubscribe | SetMode, strict=False).decode


def junk_message(error: Exception) -> str:
    return f'Send JSON such as {{"a": "subscribe", "v": [408065]}}. {str(error)[:200]}'


class TickerConsumer(AsyncConsumer):
    """Serves one socket. It bypasses Channels' dispatch, which costs extra tasks and thread switches per socket."""

    def __init__(self, journal: OrderUpdateLog) -> None:
        self._journal = journal
        self._allowance = TokenBucket(COST_PER_S, COST_BURST)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self.scope, self.base_send = scope, send
        self._hub = hub = running_hub(self._journal)
        extensions = scope.get("extensions") or {}
        self._outlet = outlet = SocketWriter(
            Subscription(hub.watches), extensions.get(sockets.EXTENSION, {}).get("socket")
        )
        await receive()
        async with AsyncExitStack() as cleanup:
            cleanup.callback(hub.remove, outlet)
            try:
                await self._admit(scope, cleanup)
            except Exception as error:
                await self._refuse(envelope.as_api_error(error))
                return
            await send({"type": "websocket.accept"})
            outlet.open(send)
            hub.add(outlet)
            while (message := await receive())["type"] == "websocket.receive":
                await self._receive(message.get("text") or message.get("bytes") or "")
                await asyncio.sleep(0)  # a backlog of its messages must not hold up other sockets

    async def _admit(self, scope: Any, cleanup: AsyncExitStack) -> None:
        hub, outlet = self._hub, self._outlet
        login = await login_of_socket(scope)
        query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
        since = read_sequence(query["since"]) if "since" in query else None
        await hub.pace.wait(login)
        await cleanup.enter_async_context(hub.seats.taken(login))
        revoked = partial(outlet.close, CloseCode.TOKEN_REVOKED, "The access token has expired or been revoked.")
        cleanup.callback(on_revoked(login, revoked))
        await hub.catch_up()
        cleanup.callback(hub.relay.leave, login.client_id, outlet)
        await hub.relay.join(login.client_id, outlet, since)

    async def _refuse(self, error: ApiError) -> None:
        metrics.REFUSALS.inc()
        if "websocket.http.response" in (self.scope.get("extensions") or {}):
            headers = {"content-type": envelope.JSON} | envelope.extra_headers(error.status)
            encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
            await self.send({"type": "websocket.http.response.start", "status": error.status, "headers": encoded})
            await self.send({"type": "websocket.http.response.body", "body": envelope.failure(error)})
        elif error.status == TokenError.status:
            await self.send({"type": "websocket.close"})
        else:
            # Daphne can refuse only with 403, which would blame a good token.
            await self.send({"type": "websocket.accept"})
            await self.send({"type": "websocket.send", "text": error_text(error.message)})
            code = CloseCode.TOO_MANY if error.status == 429 else CloseCode.UNAVAILABLE
            await self.send({"type": "websocket.close", "code": code.value})

    async def _receive(self, data: str | bytes) -> None:
        outlet, subscription = self._outlet, self._outlet.subscription
        if len(data) > MAX_MESSAGE_LENGTH:
            outlet.close(CloseCode.MESSAGE_TOO_LARGE, f"A message may have {MAX_MESSAGE_LENGTH} characters.")
        self._charge(1 + len(data) // CHARACTERS_PER_COST)
        if outlet.is_closing:
            return
        try:
            match decode_request(data):
                case Subscribe(tokens):
                    await self._hub.look(tokens)
                    subscription.subscribe(tokens)
                    self._hub.delays.notify_instrument_delays(outlet, tokens)
                case Unsubscribe(tokens):
                    subscription.unsubscribe(tokens)
                case SetMode((mode, tokens)):
                    subscription.set_mode(mode, tokens)
        except TooManyInstrumentsError as error:
            outlet.send_error(str(error))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            outlet.send_error(junk_message(error))
            self._charge(JUNK_COST)

    def _charge(self, cost: int) -> None:
        now_us = time.monotonic_ns() // 1000
        if not self._outlet.is_closing and not all(self._allowance.allows(now_us) for _ in range(cost)):
            self._outlet.close(CloseCode.TOO_MANY, "Too many messages. Put many instruments in one, and send fewer.")
