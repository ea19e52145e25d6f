"""Typed messages over a stream socket, and calls built on them.

What is sent in one turn of the event loop leaves together. A frame is a 4-byte length, then a MessagePack array.
An address is a Unix socket's path or `host:port`.
"""

import asyncio
import logging
import ssl
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import msgspec

from common.ipc.keepalive import keep_alive

logger = logging.getLogger(__name__)

MAX_FRAME_BYTES = 256 * 1024 * 1024
MAX_FRAME_MESSAGES = 500
MAX_UNSENT_BYTES = 256 * 1024 * 1024
BUSY_CALLS = 16
LINGER_S = 0.003

Incoming = TypeVar("Incoming")
Answer = TypeVar("Answer")

_encode = msgspec.msgpack.Encoder().encode


class Link(asyncio.Protocol, Generic[Incoming]):
    """One end of a connection. Subclasses implement `receive`, and `closed` if they care."""

    def __init__(self, incoming: Any) -> None:
        self._decoder: msgspec.msgpack.Decoder[list[Incoming]] = msgspec.msgpack.Decoder(list[incoming])
        self._transport: asyncio.Transport | None = None
        self._received = bytearray()
        self._unsent: list[object] = []
        self._is_paused = False

    def receive(self, message: Incoming) -> None:
        """Called for each message, in the order sent."""

    def closed(self) -> None:
        """Called once, when the connection has ended for any reason."""

    def linger_s(self) -> float:
        """Returns how long a message may wait for others to share its frame."""
        return 0

    @property
    def is_open(self) -> bool:
        return self._transport is not None and not self._transport.is_closing()

    def send(self, message: object) -> None:
        """Queues a message. Never waits or raises: on a closed link the message is dropped."""
        if not self._unsent:
            asyncio.get_running_loop().call_later(self.linger_s(), self.flush)
        self._unsent.append(message)

    def flush(self) -> None:
        messages, self._unsent = self._unsent, []
        if not messages or self._transport is None or self._transport.is_closing():
            return
        for first in range(0, len(messages), MAX_FRAME_MESSAGES):
            frame = _encode(messages[first : first + MAX_FRAME_MESSAGES])
            self._transport.write(len(frame).to_bytes(4) + frame)
        if self._transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            self._drop("the peer has stopped reading")

    def pause(self) -> None:
        """Stops receiving frames until `resume`."""
        if self._transport is not None and self.is_open and not self._is_paused:
            self._is_paused = True
            self._transport.pause_reading()

    def resume(self) -> None:
        if self._transport is not None and self.is_open and self._is_paused:
            self._is_paused = False
            self._transport.resume_reading()
            self.data_received(b"")

    def close(self) -> None:
        if self._transport is not None:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        keep_alive(transport.get_extra_info("socket"))

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self.closed()

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= 4 and self.is_open and not self._is_paused:
            end = 4 + int.from_bytes(received[:4])
            if end > MAX_FRAME_BYTES:
                return self._drop("a frame is too large")
            if len(received) < end:
                return None
            try:
                messages = self._decoder.decode(received[4:end])
            except msgspec.DecodeError as error:
                return self._drop(str(error))
            del received[:end]
            for message in messages:
                self.receive(message)
        return None

    def _drop(self, reason: str) -> None:
        logger.warning("Closing a link: %s", reason)
        self.close()


class RpcClient(Link[tuple[int, Answer]]):
    """An RPC client. Sends `(number, question)` and expects `(number, answer)` back, in any order."""

    def __init__(self, answer: Any) -> None:
        super().__init__(tuple[int, answer])
        self.calls = 0
        self._waiting: dict[int, asyncio.Future[Answer]] = {}

    @property
    def oldest_call(self) -> int:
        """The number of the oldest unanswered call, or 0."""
        return next(iter(self._waiting), 0)

    def linger_s(self) -> float:
        """Batches calls while many are unanswered: the peer is busy, and waking it for each only slows it down."""
        return LINGER_S if len(self._waiting) > BUSY_CALLS else 0

    def call(self, question: object) -> asyncio.Future[Answer]:
        """Sends a request. If the future fails with ConnectionError, the peer may or may not have acted on it."""
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        if self.is_open:
            self.calls += 1
            self._waiting[self.calls] = future
            self.send((self.calls, question))
        else:
            future.set_exception(ConnectionError("The link is closed."))
        return future

    def time_out(self, up_to: int) -> None:
        """Fails the calls numbered up to `up_to`. Doing this periodically costs much less than a timer for each."""
        while 0 < self.oldest_call <= up_to:
            if not (future := self._waiting.pop(self.oldest_call)).done():
                future.set_exception(TimeoutError())

    def receive(self, message: tuple[int, Answer]) -> None:
        future = self._waiting.pop(message[0], None)
        if future is not None and not future.done():
            future.set_result(message[1])

    def closed(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for future in waiting.values():
            if not future.done():
                future.set_exception(ConnectionError("The link closed before the answer came."))


AnyLink = TypeVar("AnyLink", bound=Link[Any])


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host, int(port)


async def connect(address: str, link: AnyLink, tls: ssl.SSLContext | None = None) -> AnyLink:
    loop = asyncio.get_running_loop()
    if address.startswith("/"):
        await loop.create_unix_connection(lambda: link, address)
    else:
        await loop.create_connection(lambda: link, *host_and_port(address), ssl=tls)
    return link


async def listen(address: str, new_link: Callable[[], Link[Any]]) -> asyncio.Server:
    loop = asyncio.get_running_loop()
    if address.startswith("/"):
        return await loop.create_unix_server(new_link, address)
    return await loop.create_server(new_link, *host_and_port(address))
