"""The work that every server is given, and an exchange that sends it to the real feed handler."""

import asyncio
import socket
import time
from collections.abc import Callable, Iterable
from random import Random

import msgspec

from common.clock import real_time_us
from common.ipc import link
from marketdata.feed.packets import HEARTBEAT_S, Packet, Quote, RecoveryRequest, Retransmit, Trade
from sandbox.exchange.feed import QUOTES_PER_PACKET

TOKENS = [number * 256 + 1 for number in range(1, 2001)]
PER_SOCKET = 50
CHANGING = 0.4
PACKET_BYTES = 44  # of Kite's default mode


def watched_by(number: int) -> list[int]:
    return Random(number).sample(TOKENS, PER_SOCKET)


def stamp_ms() -> int:
    """It travels as a quote's last quantity."""
    return time.monotonic_ns() // 1_000_000 % 2**31


async def keep_changing(publish: Callable[[list[int]], object], bursts_per_s: int = 1) -> None:
    chance, due = Random(0), time.monotonic()
    while True:
        tokens = chance.sample(TOKENS, round(len(TOKENS) * CHANGING))
        for burst in range(bursts_per_s):
            publish(tokens[burst::bursts_per_s])
            due += 1 / bursts_per_s
            await asyncio.sleep(due - time.monotonic())


class Exchange:
    def __init__(self, ports: Iterable[int]) -> None:
        self._lines = [("127.0.0.1", port) for port in ports]
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._quotes = {token: Quote(token, 0, 100_000, 100_000) for token in TOKENS}
        self._sent: list[Packet] = []

    async def serve(self, recovery: str) -> None:
        with self._socket:
            async with await link.listen(recovery, lambda: _Recovery(self)):
                while True:
                    self._send([])
                    await asyncio.sleep(HEARTBEAT_S)

    def publish(self, tokens: list[int]) -> None:
        for token in tokens:
            price = self._quotes[token].last_price + 5
            self._quotes[token] = Quote(token, real_time_us(), 100_000, price, last_quantity=stamp_ms())
        for start in range(0, len(tokens), QUOTES_PER_PACKET):
            self._send([self._quotes[token] for token in tokens[start : start + QUOTES_PER_PACKET]])

    def answer(self, request: RecoveryRequest) -> list[Packet]:
        if isinstance(request, Retransmit):
            return self._sent[request.first - 1 : request.last]
        return [Packet(0, 1, len(self._sent), real_time_us(), list(self._quotes.values()))]

    def _send(self, messages: list[Quote | Trade]) -> None:
        packet = Packet(0, 1, len(self._sent) + bool(messages), real_time_us(), messages)
        if messages:
            self._sent.append(packet)
        for line in self._lines:
            self._socket.sendto(msgspec.msgpack.encode(packet), line)


class _Recovery(link.Link[tuple[int, RecoveryRequest]]):
    def __init__(self, exchange: Exchange) -> None:
        super().__init__(tuple[int, RecoveryRequest])
        self._exchange = exchange

    def receive(self, message: tuple[int, RecoveryRequest]) -> None:
        self.send((message[0], self._exchange.answer(message[1])))
