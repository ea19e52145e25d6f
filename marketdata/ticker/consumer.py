"""One client's socket: the handshake, and the requests it sends."""

import asyncio
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec
from channels.consumer import AsyncConsumer
from channels.exceptions import StopConsumer

from accounts.authentication import login_of_socket, on_revoked
from common.errors import ApiError, TokenError
from common.web import envelope
from marketdata.contracts import MAX_TOKEN
from marketdata.ticker.account_messages import Journal, read_sequence
from marketdata.ticker.hub import running_hub
from marketdata.ticker.outlet import Close, Outlet
from marketdata.ticker.packets import Mode
from marketdata.ticker.watches import TooManyInstrumentsError

MAX_MESSAGE_LENGTH = 64 * 1024

Tokens = list[Annotated[int, msgspec.Meta(ge=0, le=MAX_TOKEN)]]


class Subscribe(msgspec.Struct, tag_field="a", tag="subscribe"):
    v: Tokens


class Unsubscribe(msgspec.Struct, tag_field="a", tag="unsubscribe"):
    v: Tokens


class SetMode(msgspec.Struct, tag_field="a", tag="mode"):
    v: tuple[Mode, Tokens]


# Not strict, because the JavaScript client leaves the tokens of the instruments CSV as strings.
_decode_request = msgspec.json.Decoder(Subscribe | Unsubscribe | SetMode, strict=False).decode


class TickerConsumer(AsyncConsumer):
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self._hub = running_hub(self._journal)
        self._outlet = Outlet()
        with ExitStack() as self._cleanup:
            await super().__call__(scope, receive, send)

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels' own dispatch changes thread for every message, to tidy database connections that we do not hold.
        match message["type"]:
            case "websocket.connect":
                await self._connect()
            case "websocket.receive":
                self._receive(message.get("text") or message.get("bytes") or "")
            case "websocket.disconnect":
                raise StopConsumer

    async def _connect(self) -> None:
        query = dict(parse_qsl(self.scope["query_string"].decode("latin-1")))
        try:
            login = await login_of_socket(self.scope)
            revoked = partial(self._outlet.close, Close.TOKEN_REVOKED, "The access token has expired or been revoked.")
            self._cleanup.callback(on_revoked(login, revoked))
            since = read_sequence(query["since"]) if "since" in query else None
            self._cleanup.callback(self._hub.leave, login.client_id, self._outlet)
            await self._hub.relay.join(login.client_id, self._outlet, since)
        except Exception as error:
            await self._refuse(envelope.as_api_error(error))
            raise StopConsumer from None
        await self.send({"type": "websocket.accept"})
        self._cleanup.callback(asyncio.create_task(self._outlet.drain_into(self.base_send)).cancel)

    async def _refuse(self, error: ApiError) -> None:
        if "websocket.http.response" in (self.scope.get("extensions") or {}):
            headers = [(b"content-type", envelope.JSON.encode())]
            await self.send({"type": "websocket.http.response.start", "status": error.status, "headers": headers})
            await self.send({"type": "websocket.http.response.body", "body": envelope.failure(error)})
        elif isinstance(error, TokenError):
            await self.send({"type": "websocket.close"})
        else:
            # Daphne can refuse only with 403, which would blame a good token.
            await self.send({"type": "websocket.accept"})
            self._outlet.close(Close.UNAVAILABLE, error.message)
            await self._outlet.drain_into(self.base_send)

    def _receive(self, data: str | bytes) -> None:
        outlet, watches = self._outlet, self._hub.watches
        if len(data) > MAX_MESSAGE_LENGTH:
            outlet.close(Close.MESSAGE_TOO_LARGE, f"A message may have {MAX_MESSAGE_LENGTH} characters.")
        if outlet.is_closing:
            return
        try:
            match _decode_request(data):
                case Subscribe(tokens):
                    watches.subscribe(outlet, tokens)
                case Unsubscribe(tokens):
                    watches.unsubscribe(outlet, tokens)
                case SetMode((mode, tokens)):
                    watches.set_mode(outlet, mode, tokens)
        except TooManyInstrumentsError as error:
            outlet.send_error(str(error))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            outlet.send_error(f'Send JSON such as {{"a": "subscribe", "v": [408065]}}. {str(error)[:200]}')
