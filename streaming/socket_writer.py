"""The sending side of one socket. Only its own task ever waits for the client."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import Any

import msgspec

from common.http.sockets import FLOODING, DirectSocket
from streaming import metrics, packets
from streaming.subscription_table import Subscription

# A little under a second, so that the flush that comes a second later is never just too early.
HEARTBEAT_S = 0.9
MAX_BEHIND_S = 10.0
MAX_QUEUED_MESSAGES = 20_000

Event = dict[str, Any]


class CloseCode(IntEnum):
    """Close codes. Daphne sends only 1000 and private codes, so these mirror WebSocket's and HTTP's in that range."""

    TOKEN_REVOKED = 4003
    TOO_SLOW = 4008
    MESSAGE_TOO_LARGE = 4009
    UNAVAILABLE = 4013
    TOO_MANY = FLOODING


def error_text(message: str) -> str:
    return msgspec.json.encode({"type": "error", "data": message}).decode()


class SocketWriter:
    """A socket's send queue, which holds messages until `open`. Ticks go straight to `direct` if there is one."""

    __slots__ = ("_behind_since", "_direct", "_framed_at", "_queue", "_send", "_sender", "is_closing", "subscription")

    def __init__(self, subscription: Subscription, direct: DirectSocket | None = None) -> None:
        self.subscription = subscription
        self.is_closing = False
        self._direct = direct
        self._send: Callable[[Event], Awaitable[None]] | None = None
        self._queue: deque[Event] = deque()
        self._sender: asyncio.Task[None] | None = None
        self._behind_since: float | None = None
        self._framed_at = 0.0

    def open(self, send: Callable[[Event], Awaitable[None]]) -> None:
        self._send = send
        self._start_sending()

    @property
    def is_sending(self) -> bool:
        return self._sender is not None and not self.is_closing

    def abandon(self) -> None:
        """Stops sending, because the client has gone."""
        self.is_closing = True
        if self._sender is not None:
            self._sender.cancel()

    def send_text(self, text: str) -> None:
        """Queues a text message. None is ever skipped: a client that cannot keep up is disconnected instead."""
        if len(self._queue) >= MAX_QUEUED_MESSAGES:
            self._close_as_slow()
        self._enqueue({"type": "websocket.send", "text": text})

    def send_error(self, message: str) -> None:
        self.send_text(error_text(message))

    def close(self, code: CloseCode, reason: str) -> None:
        """Closes the socket. The reason is also sent as an `error`, because Daphne drops it from the close frame."""
        if self.is_closing:
            return
        self.send_error(reason)
        self._enqueue({"type": "websocket.close", "code": code.value, "reason": reason})
        self.is_closing = True
        if self._direct is not None:
            self._direct.stop_waiting()

    def flush(self, now: float) -> int:
        """Sends one frame, unless the client is still behind on earlier ones. Returns its count of packets."""
        direct = self._direct
        if self.is_closing:
            return 0
        if direct is not None and direct.is_behind:
            if self._behind_since is None:
                self._behind_since = now
            elif now - self._behind_since >= MAX_BEHIND_S:
                self._close_as_slow()
            return 0
        self._behind_since = None
        ticks = self.subscription.take()
        if ticks or now - self._framed_at >= HEARTBEAT_S:
            self._framed_at = now
            frame = packets.frame(ticks) if ticks else packets.HEARTBEAT
            if direct is not None and self._sender is None:
                direct.write_binary(frame)
            else:
                self._enqueue({"type": "websocket.send", "bytes": frame})
        return len(ticks)

    def _close_as_slow(self) -> None:
        if not self.is_closing:
            metrics.SLOW_READER_CLOSES.inc()
            self._queue.clear()
            self.close(
                CloseCode.TOO_SLOW, "This socket is not being read fast enough. Reconnect with `since` to catch up."
            )

    def _enqueue(self, event: Event) -> None:
        if not self.is_closing:
            self._queue.append(event)
            self._start_sending()

    def _start_sending(self) -> None:
        if self._queue and self._send is not None and self._sender is None:
            self._sender = asyncio.create_task(self._drain_into(self._send))

    async def _drain_into(self, send: Callable[[Event], Awaitable[None]]) -> None:
        try:
            while self._queue:
                await send(self._queue.popleft())
        except (OSError, RuntimeError):  # both servers raise RuntimeError for a socket that they are closing
            self.is_closing = True
        self._sender = None
