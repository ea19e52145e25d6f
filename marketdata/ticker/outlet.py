"""The sending side of one socket. Only its own task ever waits for the client."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import Any

import msgspec

from marketdata.ticker import packets

HEARTBEAT_S = 1.0
MAX_BEHIND_S = 10.0
MAX_QUEUED_MESSAGES = 20_000


class Close(IntEnum):
    """Daphne will send only 1000 and the private codes, so these echo the standard's in the private range."""

    TOKEN_REVOKED = 4003
    TOO_SLOW = 4008
    MESSAGE_TOO_LARGE = 4009
    UNAVAILABLE = 4013


class Outlet:
    __slots__ = ("_behind_since", "_framed_at", "_is_sending", "_queue", "_wakeup", "is_closing", "ticks")

    def __init__(self) -> None:
        self.ticks: dict[int, bytes] = {}  # the newest unsent packet of each token
        self.is_closing = False
        self._queue: deque[dict[str, Any]] = deque()
        self._wakeup: asyncio.Future[None] | None = None
        self._is_sending = False
        self._behind_since: float | None = None
        self._framed_at = 0.0

    def send_text(self, text: str) -> None:
        """Never skipped: a client that cannot keep up is closed instead."""
        if len(self._queue) >= MAX_QUEUED_MESSAGES:
            self._close_as_slow()
        self._enqueue({"type": "websocket.send", "text": text})

    def send_error(self, message: str) -> None:
        self.send_text(msgspec.json.encode({"type": "error", "data": message}).decode())

    def close(self, code: Close, reason: str) -> None:
        """The reason goes as an `error` message too, because Daphne drops it from the close frame."""
        self.send_error(reason)
        self._enqueue({"type": "websocket.close", "code": code.value, "reason": reason})
        self.is_closing = True

    def flush(self, now: float) -> None:
        """Send one frame, unless the client has yet to take what it was sent before."""
        if self._is_sending:
            if self._behind_since is None:
                self._behind_since = now
            elif now - self._behind_since >= MAX_BEHIND_S:
                self._close_as_slow()
            return
        self._behind_since = None
        if self.ticks or now - self._framed_at >= HEARTBEAT_S:
            frame = packets.frame(self.ticks.values()) if self.ticks else packets.HEARTBEAT
            self._enqueue({"type": "websocket.send", "bytes": frame})
            self.ticks.clear()
            self._framed_at = now

    async def drain_into(self, send: Callable[[Any], Awaitable[None]]) -> None:
        """Runs until the close has been sent or the client has gone."""
        loop = asyncio.get_running_loop()
        while True:
            self._is_sending = True
            try:
                while self._queue:
                    await send(self._queue.popleft())
            except (OSError, RuntimeError):  # the second is how both servers refuse a socket that they are closing
                self.is_closing = True
            self._is_sending = False
            if self.is_closing:
                return
            self._wakeup = loop.create_future()
            await self._wakeup

    def _close_as_slow(self) -> None:
        if not self.is_closing:
            self._queue.clear()
            self.close(Close.TOO_SLOW, "This socket is not being read fast enough. Reconnect with `since` to catch up.")

    def _enqueue(self, event: dict[str, Any]) -> None:
        if self.is_closing:
            return
        self._queue.append(event)
        if self._wakeup is not None and not self._wakeup.done():
            self._wakeup.set_result(None)
