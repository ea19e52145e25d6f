"""The ticker of a backtest. It is made of the broker's own parts, but sends only when the runner says."""

import sys
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from aiohttp import web
from django.conf import settings

from common.errors import UnavailableError
from marketdata import prices
from marketdata.candles.bars import venue_of
from marketdata.feed.packets import Quote
from sandbox.strict import drop_text_tokens
from streaming import packets
from streaming.admission import SOCKETS_PER_KEY
from streaming.consumer import SetMode, Subscribe, Unsubscribe, decode_request, junk_message
from streaming.order_update_log import OrderUpdateLog
from streaming.socket_writer import error_text
from streaming.subscription_table import Subscription, SubscriptionTable, TooManyInstrumentsError


class SteppedTicker:
    def __init__(self, client_id: str) -> None:
        self.sockets: dict[web.WebSocketResponse, Subscription] = {}
        self._client_id = client_id
        self._quotes: dict[int, Quote] = {}
        self._table = SubscriptionTable(self._quotes.get)
        self._updates, self._sent_seq = OrderUpdateLog(), 0

    def venues(self) -> set[str]:
        """Returns the venues whose hours the sockets need ticks in. Order updates alone follow NSE's."""
        return {"NSE", *map(venue_of, {token & 0xFF for token in self._table.tokens()})}

    async def accept(self, request: web.Request) -> web.WebSocketResponse:
        if len(self.sockets) >= SOCKETS_PER_KEY:
            raise UnavailableError("TOO_MANY_SOCKETS", f"An API key may have {SOCKETS_PER_KEY} sockets.", status=429)
        if not self.sockets:
            self._sent_seq = (await self._updates.sequences([self._client_id])).get(self._client_id, 0)
        # A send must never wait for the program to read, as the program is waiting for the runner.
        socket = web.WebSocketResponse(compress=False, writer_limit=sys.maxsize)
        await socket.prepare(request)
        self.sockets[socket] = Subscription(self._table)
        return socket

    def remove(self, socket: web.WebSocketResponse) -> None:
        subscription = self.sockets.pop(socket)
        subscription.unsubscribe(list(subscription.watched))

    async def receive(self, socket: web.WebSocketResponse, data: str | bytes) -> None:
        """Applies a request. The ticks that it is owed wait for `flush`, so that they come in the last mode set."""
        subscription = self.sockets[socket]
        try:
            match decode_request(drop_text_tokens(data) if settings.STRICT and isinstance(data, str) else data):
                case Subscribe(tokens):
                    subscription.subscribe(tokens)
                case Unsubscribe(tokens):
                    subscription.unsubscribe(tokens)
                case SetMode((mode, tokens)):
                    subscription.set_mode(mode, tokens)
        except TooManyInstrumentsError as error:
            await _send([socket], error_text(str(error)))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            await _send([socket], error_text(junk_message(error)))

    async def send_order_updates(self) -> None:
        while self.sockets and (page := await self._updates.messages_since(self._client_id, self._sent_seq)):
            for self._sent_seq, message in page:
                await _send(self.sockets, self._updates.as_text(message))

    async def flush(self) -> None:
        """Sends each socket one frame of what has changed, or else a heartbeat."""
        tokens = self._table.tokens()
        self._quotes.update(prices.unpacked((await prices.fetch_quotes(frozenset(tokens))).quotes, tokens))
        self._table.begin_flush(tokens)
        for socket, subscription in list(self.sockets.items()):
            ticks = subscription.take()
            await _send([socket], packets.frame(ticks) if ticks else packets.HEARTBEAT)

    async def send_heartbeats(self) -> None:
        await _send(self.sockets, packets.HEARTBEAT)


async def _send(sockets: Iterable[web.WebSocketResponse], message: str | bytes) -> None:
    for socket in list(sockets):
        with suppress(ConnectionError):
            await (socket.send_str(message) if isinstance(message, str) else socket.send_bytes(message))
