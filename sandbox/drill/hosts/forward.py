"""Forwards TCP from the hosts to the exchange, which listens only on loopback. Takes an address and ports."""

import asyncio
import contextlib
import sys
from functools import partial

import uvloop

from sandbox.exchange.config import LOOPBACK


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()


async def _forward(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        from_exchange, to_exchange = await asyncio.open_connection(LOOPBACK, port)
        await asyncio.gather(_copy(reader, to_exchange), _copy(from_exchange, writer))


async def _serve(address: str, *ports: str) -> None:
    servers = [await asyncio.start_server(partial(_forward, int(port)), address, port) for port in ports]
    await asyncio.gather(*(server.serve_forever() for server in servers))


if __name__ == "__main__":
    uvloop.run(_serve(*sys.argv[1:]))
