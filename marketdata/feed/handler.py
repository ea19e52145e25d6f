"""The feed handler's sockets and timers."""

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import Sequence
from typing import Any

import msgspec
from django.conf import settings
from prometheus_client import Gauge
from redis import RedisError

from common.clock import SECOND_US, real_time_us
from common.ipc import link
from common.process import until_one_ends
from marketdata.candles.recorder import CandleRecorder
from marketdata.feed.arbiter import Arbiter
from marketdata.feed.lease import Lease, ReplacedError
from marketdata.feed.packets import Packet
from marketdata.feed.publisher import Publisher
from marketdata.feed.silence import SilenceDetector
from marketdata.feed.stream import EngineFeed
from marketdata.health import SILENCE_US, FeedHealth
from marketdata.lockstep.follower import Follower
from marketdata.lockstep.messages import Progress, Role, Step, until
from marketdata.tape import recorder as tape

logger = logging.getLogger(__name__)

BATCH_S = 0.05
IDLE_BATCH_S = 0.1
RETRY_S = 0.25
# Linux grants no more than net.core.rmem_max.
RECEIVE_BUFFER_BYTES = 7 * 1024 * 1024

_IS_OWNER = Gauge("kite_is_feed_owner", "Whether this feed handler is the one that publishes")
_SILENCE = Gauge("kite_feed_silence_seconds", "Since the last datagram on either line")

_decode_packet = msgspec.msgpack.Decoder(Packet).decode


def bind(address: str) -> socket.socket:
    """Binds the UDP socket of one feed line. Raises `OSError`."""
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
            with _IS_OWNER.track_inprogress():
                await FeedHandler(recovery, lease).run([bind(address) for address in addresses])
        except ReplacedError:
            logger.warning("Another feed handler has taken over")


class FeedHandler(asyncio.DatagramProtocol):
    """Receives, records and publishes the feed. `recovery` holds each engine's TCP address, by engine number."""

    def __init__(self, recovery: Sequence[str], lease: Lease) -> None:
        self._lease = lease
        self._publisher = Publisher(lease)
        self._silence = SilenceDetector()
        self._tape = tape.TickLogRecorder()
        self._streams = [EngineFeed(address, Arbiter(), self._deliver) for address in recovery]
        self._candles = [
            CandleRecorder(engine, address, self._streams[engine], self._tape.add)
            for engine, address in enumerate(recovery)
        ]
        self._received_at = time.monotonic()
        self._has_warned_of_junk = False
        self._publishing = asyncio.Lock()

    async def run(self, lines: Sequence[socket.socket]) -> None:
        loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as stack:
            for line in lines:
                transport, _ = await loop.create_datagram_endpoint(lambda: self, sock=line)
                stack.callback(transport.close)
            _SILENCE.set_function(lambda: time.monotonic() - self._received_at)
            stack.callback(_SILENCE.set_function, lambda: 0)
            jobs = [stream.repair() for stream in self._streams] + [recorder.run() for recorder in self._candles]
            await until_one_ends(self._publish(), self._tape.run(), Follower(Role.FEED).follow(self._take_step), *jobs)

    def datagram_received(self, data: bytes, addr: Any) -> None:
        try:
            packet = _decode_packet(data)
        except msgspec.DecodeError:
            packet = None
        if packet is not None and 0 <= packet.engine < len(self._streams):
            self._received_at = time.monotonic()
            self._streams[packet.engine].receive(packet)
            self._candles[packet.engine].receive(packet)
        elif not self._has_warned_of_junk:
            logger.warning("Ignoring datagrams that are not from a known engine, the first from %s", addr)
            self._has_warned_of_junk = True

    def _deliver(self, packets: list[Packet]) -> None:
        self._publisher.apply(packets)
        self._silence.hear(packets, time.monotonic())

    async def _publish(self) -> None:
        published_at, is_failing = 0.0, False
        while True:
            await asyncio.sleep(RETRY_S if is_failing else BATCH_S)
            # An empty batch shows that prices are current, and detects a wiped Redis in a quiet market.
            is_due = self._publisher.has_news or time.monotonic() - published_at >= IDLE_BATCH_S
            if not is_due:
                continue
            try:
                await self._publish_batch()
            except RedisError as error:
                if not is_failing:
                    logger.warning("Prices cannot be published until Redis is back: %s", error)
                is_failing = True
            else:
                published_at, is_failing = time.monotonic(), False

    async def _publish_batch(self) -> int:
        """Publishes what has changed, and returns the batch's `written_us`."""
        async with self._publishing:
            if not (joined := [stream for stream in self._streams if stream.arbiter.has_joined]):
                await self._lease.renew()
                return 0
            candles = {token: bars for recorder in self._candles for token, bars in recorder.news().items()}
            health = self._health(joined)
            await self._publisher.publish(health, candles, has_whole_market=joined == self._streams)
            return health.written_us

    async def _take_step(self, step: Step) -> Progress:
        """Waits for the exchange's packets, and writes their quotes, candles and ticks without the usual pause."""
        arbiter, candles = self._streams[0].arbiter, self._candles[0]

        def has_arrived() -> bool:
            is_on_time = not step.is_held or arbiter.market_time_us >= step.market_us
            return is_on_time and arbiter.place >= step.packet and candles.has_reached(step.packet)

        await until(has_arrived)
        written_us, _ = await asyncio.gather(
            self._publish_batch(), self._tape.flush() if step.acts else asyncio.sleep(0)
        )
        while self._publisher.is_rewriting:
            written_us = await self._publish_batch()
        return Progress(written_us=written_us)

    def _health(self, joined: list[EngineFeed]) -> FeedHealth:
        """Returns the feed's health, judged by the engine heard longest ago."""
        stalest, now_us = min(joined, key=lambda stream: stream.current_at), real_time_us()
        silence_us = round((time.monotonic() - stalest.current_at) * SECOND_US)
        if silence_us < SILENCE_US // 2:
            self._silence.check(stalest.current_at)
        else:
            self._silence.start_afresh()
        heard_us = now_us - silence_us if joined == self._streams else 0
        is_open = any(stream.arbiter.is_open for stream in joined)
        market_us, calendar = stalest.arbiter.market_time_us, self._candles[0].calendar
        next_start_us = 0 if is_open else calendar.next_start_us(market_us, settings.CLEARED_VENUES)
        return FeedHealth(now_us, heard_us, market_us, is_open, dict(self._silence.silent), next_start_us)
