"""WebSocket clients that are cheap enough to share a machine with the server that they measure."""

import asyncio
import json
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from websockets.frames import Frame, Opcode

from benchmarks.ticker.market import PACKET_BYTES, stamp_ms

_UPGRADE = (
    "GET {} HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)
_STAMPS = struct.Struct(f">10xi{PACKET_BYTES - 12}x")

# When a frame's socket opened, when the frame came, and the frame.
Frames = list[tuple[int, int, bytes]]


@dataclass
class Received:
    """By all the sockets of a run."""

    count_packets: Callable[[bytes], int]
    packets: int = 0
    refusals: int = 0
    kept: Frames | None = None


def percentiles(frames: Frames) -> dict[str, float]:
    """Of the age of each change that was made while its socket was open, which leaves out snapshots."""
    ages_ms = sorted(
        received_ms - sent_ms
        for opened_ms, received_ms, frame in frames
        for (sent_ms,) in _STAMPS.iter_unpack(frame[2:])
        if sent_ms >= opened_ms
    )
    return {"p50_ms": ages_ms[len(ages_ms) // 2], "p99_ms": ages_ms[len(ages_ms) * 99 // 100], "max_ms": ages_ms[-1]}


def count_kite_packets(frame: bytes) -> int:
    return int.from_bytes(frame[:2])


def count_nats_packets(frame: bytes) -> int:
    return frame.count(b"MSG ")


def request(action: str, value: object) -> bytes:
    return json.dumps({"a": action, "v": value}).encode()


class Client(asyncio.Protocol):
    def __init__(self, path: str, received: Received) -> None:
        self.received = received
        self.head: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self.close_code = 0
        self._path = path
        self._unread = b""
        self._opened_ms = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.write(_UPGRADE.format(self._path).encode())

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.head.done():
            self.head.set_result(b"")

    def send(self, payload: bytes, opcode: Opcode = Opcode.TEXT) -> None:
        self.transport.write(Frame(opcode, payload).serialize(mask=True))

    def data_received(self, data: bytes) -> None:
        data, at = self._unread + data, 0
        if not self.head.done():
            head, is_whole, data = data.partition(b"\r\n\r\n")
            if not is_whole:
                self._unread = head
                return
            self.head.set_result(head)
            self._opened_ms = stamp_ms()
        while len(data) >= at + 2:
            size, start = data[at + 1], at + 2
            if size >= 126:
                start += 2 if size == 126 else 8
                size = int.from_bytes(data[at + 2 : start])
            if len(data) < start + size:
                break
            self._take(data[at] & 0x0F, data[start : start + size])
            at = start + size
        self._unread = data[at:]

    def _take(self, opcode: int, payload: bytes) -> None:
        if opcode == Opcode.BINARY:
            self.received.packets += self.received.count_packets(payload)
            if self.received.kept is not None:
                self.received.kept.append((self._opened_ms, stamp_ms(), payload))
        elif opcode == Opcode.PING:
            self.send(payload, Opcode.PONG)
        elif opcode == Opcode.CLOSE:
            self.close_code = int.from_bytes(payload[:2])


async def dial(port: int, path: str, greeting: bytes, received: Received) -> Client:
    """Tries again after a refusal, when `Retry-After` says."""
    while True:
        _, client = await asyncio.get_running_loop().create_connection(
            lambda: Client(path, received), "127.0.0.1", port
        )
        head = await client.head
        if head.startswith(b"HTTP/1.1 101"):
            client.send(greeting)
            return client
        client.transport.abort()
        if not (wait := re.search(rb"(?i)retry-after: (\d+)", head)):
            raise ConnectionError(f"The handshake failed: {head[:200]!r}")
        received.refusals += 1
        await asyncio.sleep(int(wait[1]))
