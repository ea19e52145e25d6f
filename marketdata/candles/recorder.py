"""Builds and saves one exchange engine's candles, inside the feed handler.

It follows the feed with an arbiter of its own, from the last packet that Postgres has. So a new handler asks the
exchange again for what its predecessor had not saved, and prices never wait for either.
"""

import asyncio
import logging
from collections.abc import Callable

import django.db
import msgspec

from common.db.aio import in_thread
from common.process import until_one_ends
from marketdata.calendar import Calendar
from marketdata.candles import persistence
from marketdata.candles.builder import CandleBuilder
from marketdata.candles.forming import FormingCandles
from marketdata.candles.models import Checkpoint
from marketdata.feed.arbiter import NOT_JOINED, Arbiter, FeedPosition
from marketdata.feed.packets import Packet
from marketdata.feed.stream import GRACE_S, EngineFeed
from marketdata.selectors import stored_calendar

logger = logging.getLogger(__name__)

SAVE_S = 1.0
# In a Postgres outage, unsaved candles are dropped past this many, and later recovered or recorded as gaps.
MAX_UNSAVED_CANDLES = 2_000_000

_encode = msgspec.msgpack.Encoder().encode


class CandleRecorder:
    def __init__(self, engine: int, address: str, prices: EngineFeed, also: Callable[[list[Packet]], None]) -> None:
        """`also` is given the same packets, those recovered after a takeover included."""
        self._also = also
        self._engine = engine
        self._address = address
        self._prices = prices
        self._tally = CandleBuilder(NOT_JOINED, 0, {})
        self._stream: EngineFeed | None = None
        self._is_failing = False

    @property
    def calendar(self) -> Calendar:
        """The calendar as of the last save."""
        return self._tally.calendar

    def has_reached(self, place: FeedPosition) -> bool:
        return self._stream is not None and self._stream.arbiter.place >= place

    def receive(self, packet: Packet) -> None:
        if self._stream is not None:
            self._stream.receive(packet)

    def news(self) -> dict[int, bytes]:
        """Returns the unsaved candles of each token whose candles have changed since the last call."""
        tally = self._tally
        touched, tally.touched = tally.touched, set()
        return {
            token: _encode(FormingCandles(self._engine, tally.place, list(tally.forming(token)))) for token in touched
        }

    async def run(self) -> None:
        while not self._prices.arbiter.has_joined:  # noqa: ASYNC110 - once, and briefly
            await asyncio.sleep(GRACE_S)
        while True:
            try:
                await self._record()
            except persistence.SupersededError:
                logger.info("Candles start again from what Postgres holds")
            except django.db.Error as error:
                await self._pause(error)
            finally:
                self._stream = None

    def _deliver(self, packets: list[Packet]) -> None:
        self._tally.apply(packets)
        self._also(packets)

    async def _record(self) -> None:
        checkpoint, series = await in_thread(persistence.claim, self._engine)
        calendar = await in_thread(stored_calendar)
        place = checkpoint.run, checkpoint.seq
        if place > self._prices.arbiter.place:  # the exchange's sequence numbers have restarted
            place = NOT_JOINED
        self._tally = CandleBuilder(place, checkpoint.market_time_us, series)
        self._tally.calendar = calendar
        self._stream = EngineFeed(self._address, Arbiter(place), self._deliver)
        await until_one_ends(self._stream.repair(), self._keep_saving(checkpoint, self._stream.arbiter))

    async def _keep_saving(self, checkpoint: Checkpoint, arbiter: Arbiter) -> None:
        tally = self._tally
        while not arbiter.has_joined:  # noqa: ASYNC110
            await asyncio.sleep(GRACE_S)
        while True:
            tally.market_time_us = arbiter.market_time_us or tally.market_time_us  # heartbeats move it too
            entry = tally.entry()
            while True:
                try:
                    tally.calendar = await in_thread(stored_calendar)
                    unknown = await in_thread(persistence.save, checkpoint, entry)
                    break
                except django.db.Error as error:
                    if tally.unsaved_count() > MAX_UNSAVED_CANDLES:
                        raise
                    await self._pause(error)
            self._is_failing = False
            tally.saved(entry, unknown)
            await asyncio.sleep(SAVE_S)

    async def _pause(self, error: Exception) -> None:
        if not self._is_failing:
            logger.warning("Candles cannot be saved until Postgres is back: %s", error)
        self._is_failing = True
        await asyncio.sleep(SAVE_S)
