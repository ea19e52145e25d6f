"""The floor: once a second, one ready-made frame written to each socket. No login, subscription or market."""

import asyncio
import sys
import time
from typing import cast

import uvloop
from websockets.frames import Frame, Opcode

from benchmarks.ticker.market import CHANGING, PACKET_BYTES, PER_SOCKET
from streaming import packets

_transports: set[asyncio.Transport] = set()


class _Socket(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
        _transports.add(self._transport)

    def connection_lost(self, exc: Exception | None) -> None:
        _transports.remove(self._transport)


async def _serve(port: int) -> None:
    message = packets.frame([PACKET_BYTES.to_bytes(2) + bytes(PACKET_BYTES)] * round(PER_SOCKET * CHANGING))
    frame, due = Frame(Opcode.BINARY, message).serialize(mask=False), time.monotonic()
    async with await asyncio.get_running_loop().create_server(_Socket, "127.0.0.1", port, backlog=2048):
        while True:
            due += 1
            await asyncio.sleep(due - time.monotonic())
            for transport in _transports:
                if not transport.is_closing():
                    transport.write(frame)


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
