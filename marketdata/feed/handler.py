"""The feed handler's sockets and timers."""

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import Sequence
from typing import Any

import msgspec
from redis import RedisError

from common.process import until_one_ends
from common.wire import link
from common.wire.feed import Packet, RecoveryAnswer, RecoveryRequest
from marketdata.feed.arbiter import Arbiter
from marketdata.feed.lease import Lease, ReplacedError
from marketdata.feed.publisher import Publisher

logger = logging.getLogger(__name__)

BATCH_S = 0.05
IDLE_BATCH_S = 0.1
RETRY_S = 0.25
RECOVERY_TIMEOUT_S = 10.0
# Linux grants no more than net.core.rmem_max.
RECEIVE_BUFFER_BYTES = 7 * 1024 * 1024

_decode_packet = msgspec.msgpack.Decoder(Packet).decode


def bind(address: str) -> socket.socket:
    """One line's socket. Raises `OSError`."""
    family, kind, _, _, where = socket.getaddrinfo(*link.host_and_port(address), type=socket.SOCK_DGRAM)[0]
    with contextlib.ExitStack() as on_failure:
        line = on_failure.enter_context(socket.socket(family, kind))
        line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        # Linux delivers to the socket that was bound last, so a standby can take the line from a frozen handler.
        line.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        line.bind(where)
        on_failure.pop_all()
    return line


async def run(addresses: Sequence[str], recovery: Sequence[str]) -> None:
    """Wait as a standby, serve until replaced, and begin again."""
    lease = Lease()
    while True:
        await lease.wait()
        try:
            await FeedHandler(recovery, lease).run([bind(address) for address in addresses])
        except ReplacedError:
            logger.warning("Another feed handler has taken over")


class FeedHandler(asyncio.DatagramProtocol):
    """`recovery` holds each engine's TCP address, in the order of their numbers."""

    def __init__(self, recovery: Sequence[str], lease: Lease) -> None:
        self._lease = lease
        self._recovery = recovery
        self._arbiters = {engine: Arbiter() for engine in range(len(recovery))}
        self._publisher = Publisher(self._lease)
        self._has_warned_of_junk = False

    async def run(self, lines: Sequence[socket.socket]) -> None:
        loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as stack:
            for line in lines:
                transport, _ = await loop.create_datagram_endpoint(lambda: self, sock=line)
                stack.callback(transport.close)
            repairs = [self._repair(self._arbiters[engine], address) for engine, address in enumerate(self._recovery)]
            await until_one_ends(self._publish(), *repairs)

    def datagram_received(self, data: bytes, addr: Any) -> None:
        try:
            packet = _decode_packet(data)
            arbiter = self._arbiters[packet.engine]
        except (msgspec.DecodeError, KeyError):
            if not self._has_warned_of_junk:
                logger.warning("Ignoring datagrams that are not from a known engine, the first from %s", addr)
            self._has_warned_of_junk = True
        else:
            self._publisher.apply(arbiter.receive(packet))

    async def _publish(self) -> None:
        arbiters = self._arbiters.values()
        published_at, is_failing = 0.0, False
        while True:
            await asyncio.sleep(RETRY_S if is_failing else BATCH_S)
            # An empty batch carries market time, and is how a wiped Redis comes to light in a still market.
            is_due = self._publisher.has_news or time.monotonic() - published_at >= IDLE_BATCH_S
            if not is_due:
                continue
            try:
                if any(arbiter.has_joined for arbiter in arbiters):
                    await self._publisher.publish(
                        max(arbiter.market_time_us for arbiter in arbiters),
                        has_whole_market=all(arbiter.has_joined for arbiter in arbiters),
                    )
                else:
                    await self._lease.renew()
            except RedisError as error:
                if not is_failing:
                    logger.warning("Prices cannot be published until Redis is back: %s", error)
                is_failing = True
            else:
                published_at, is_failing = time.monotonic(), False

    async def _repair(self, arbiter: Arbiter, address: str) -> None:
        is_failing = False
        while True:
            # The pause gives the other line its chance to fill a gap.
            await asyncio.sleep(RETRY_S if is_failing else BATCH_S)
            if (request := arbiter.wanted()) is None:
                continue
            try:
                answer = await _ask(address, request)
            except OSError as error:
                if not is_failing:
                    logger.warning("Waiting for the exchange's feed recovery at %s: %r", address, error)
                is_failing = True
            else:
                is_failing = False
                self._publisher.apply(arbiter.recover(request, answer))


async def _ask(address: str, request: RecoveryRequest) -> RecoveryAnswer:
    caller = link.Caller[RecoveryAnswer](RecoveryAnswer)
    with contextlib.closing(caller):
        async with asyncio.timeout(RECOVERY_TIMEOUT_S):
            await link.connect(address, caller)
            return await caller.call(request)
