"""uvicorn's WebSocket protocol, with a fast path for binary frames, and limits on what a client can cost."""

import asyncio
import contextlib
import socket
import struct
import time

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.http11 import Request
from websockets.protocol import State

from common.buckets import TokenBucket

# The application finds the protocol under this name among its scope's extensions.
EXTENSION = "kite.direct"
FLOODING = 4029

FRAMES_PER_S, FRAME_BURST = 300, 8000
# Otherwise the kernel would buffer megabytes for a stalled reader, and later give it prices an hour old.
MAX_UNSENT_BYTES = 16 * 1024
PING_S, PONG_WAIT_S = 60.0, 30.0
LINGER_S = 60.0
_SLICE_BYTES = 4096

_BINARY = 0x82  # a whole binary message, unmasked
_SHORT_HEAD, _MEDIUM_HEAD, _LONG_HEAD = (struct.Struct(layout).pack for layout in (">BB", ">BBH", ">BBQ"))


class DirectSocket(WebSocketsSansIOProtocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.is_behind = False
        self._cut_off: asyncio.TimerHandle | None = None
        self.ping_interval, self.ping_timeout = PING_S, PONG_WAIT_S
        self._frames = TokenBucket(FRAMES_PER_S, FRAME_BURST)
        self.transport.set_write_buffer_limits(MAX_UNSENT_BYTES)
        with contextlib.suppress(OSError):  # a Unix socket has no such option
            self.transport.get_extra_info("socket").setsockopt(
                socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, MAX_UNSENT_BYTES
            )

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if not self.close_sent:
            self.scope["extensions"][EXTENSION] = {"socket": self}

    def write_binary(self, message: bytes) -> None:
        """Writes a frame to an accepted socket, far cheaper than ASGI's `send`. Never waits: check `is_behind`."""
        size = len(message)
        if size < 126:
            head = _SHORT_HEAD(_BINARY, size)
        else:
            head = _MEDIUM_HEAD(_BINARY, 126, size) if size < 65536 else _LONG_HEAD(_BINARY, 127, size)
        if not (self.close_sent or self.transport.is_closing()):
            self.transport.write(head + message)

    def stop_waiting(self) -> None:
        """Lets the last messages be written though the client is not reading, and cuts it off if it never does."""
        self.writable.set()
        if self._cut_off is None and not self.disconnected:
            self._cut_off = self.loop.call_later(LINGER_S, self.transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._cut_off is not None:
            self._cut_off.cancel()

    def pause_writing(self) -> None:
        if self._cut_off is None:
            super().pause_writing()
        self.is_behind = True

    def resume_writing(self) -> None:
        super().resume_writing()
        self.is_behind = False

    def data_received(self, data: bytes) -> None:
        # In slices, because one read can hold forty thousand empty frames.
        for start in range(0, len(data), _SLICE_BYTES):
            if not self.transport.is_closing():
                super().data_received(data[start : start + _SLICE_BYTES])

    def handle_events(self) -> None:
        now_us = time.monotonic_ns() // 1000
        if all(self._frames.allows(now_us) for _ in range(len(self.conn.events) or 1)):
            super().handle_events()
            return
        if self.conn.state is State.OPEN:
            self.conn.send_close(FLOODING, "Too many frames.")
            self.transport.write(b"".join(self.conn.data_to_send()))
        self.close_sent = True
        self.stop_waiting()
        self.transport.close()
