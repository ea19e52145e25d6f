"""Writes the tick log, in the feed handler."""

import asyncio
import contextlib
import itertools
import logging
from collections import defaultdict, deque

import psycopg

from common.clock import ist_date, midnight_us
from common.db import aio
from marketdata.feed.packets import Packet, Quote
from marketdata.tape import pages
from marketdata.venues import is_index

logger = logging.getLogger(__name__)

PAGE_S = 0.05
RETRY_S = 0.5
MAX_UNWRITTEN_BYTES = 256 * 1024 * 1024

# The lock keeps ids in the order of their commits while one feed handler takes over from another.
_APPEND = """
    WITH turn AS MATERIALIZED (SELECT pg_advisory_xact_lock(hashtextextended('tape', 0)))
    INSERT INTO tape_page (moves) SELECT unnest(%b::bytea[]) FROM turn
"""
_PAGES_PER_WRITE = 200


class TickLogRecorder:
    def __init__(self) -> None:
        self._prints: defaultdict[int, list[pages.LoggedTick]] = defaultdict(list)
        self._latest: dict[int, tuple[int, int]] = {}
        self._quotes: dict[int, Quote] = {}
        self._unwritten: deque[bytes] = deque()
        self._unwritten_bytes = 0
        self._is_wanted = asyncio.Event()
        self._is_written = asyncio.Event()

    def add(self, packets: list[Packet]) -> None:
        for packet in packets:
            for message in packet.messages:
                if isinstance(message, Quote):
                    self._add_from_quote(message)
                else:
                    self._add(message.token, message.traded_us, message.price)

    def _add(self, token: int, at_us: int, price: int) -> None:
        self._latest[token] = (at_us, price)
        prints = self._prints[token]
        if prints and prints[-1][1:] == (price, True):
            prints.pop()
        prints.append((at_us, price, True))

    def _add_from_quote(self, quote: Quote) -> None:
        """Infers ticks from a quote, for an index, which has no trades, or a snapshot that covers missed trades."""
        token = quote.token
        before, self._quotes[token] = self._quotes.get(token), quote
        at_us = quote.updated_us if is_index(token) else quote.last_trade_us
        if not quote.low or self._latest.get(token) == (at_us, quote.last_price):
            return
        since_us, known = midnight_us(ist_date(at_us)), [quote.last_price]
        if before is not None and since_us <= before.updated_us <= at_us:
            since_us, known = before.updated_us, [quote.last_price, before.low, before.high]
        self._prints[token] += [(since_us, price, False) for price in (quote.low, quote.high) if price not in known]
        self._add(token, at_us, quote.last_price)

    def take_page(self) -> bytes:
        """Returns the ticks since the last call as a page, which is empty if no price has changed."""
        prints, self._prints = self._prints, defaultdict(list)
        return pages.pack(prints) if prints else b""

    def _queue_page(self) -> None:
        if not (page := self.take_page()):
            return
        if self._unwritten_bytes > MAX_UNWRITTEN_BYTES:
            logger.error("A page is left off the tape: Postgres is too far behind")
            return
        self._unwritten.append(page)
        self._unwritten_bytes += len(page)

    async def flush(self) -> None:
        """Waits until every tick so far is committed."""
        self._queue_page()
        if self._unwritten:
            self._is_written.clear()
            self._is_wanted.set()
            await self._is_written.wait()

    async def run(self) -> None:
        """Writes pages for ever. They wait in memory while Postgres is down, and one in doubt is written again."""
        is_failing = False
        while True:
            try:
                async with await aio.connect("tape") as connection:
                    while True:
                        self._queue_page()
                        while some := list(itertools.islice(self._unwritten, _PAGES_PER_WRITE)):
                            await connection.execute(_APPEND, [some])
                            self._unwritten_bytes -= sum(len(self._unwritten.popleft()) for _ in some)
                            is_failing = False
                        self._is_written.set()
                        self._is_wanted.clear()
                        with contextlib.suppress(TimeoutError):
                            async with asyncio.timeout(PAGE_S):
                                await self._is_wanted.wait()
            except psycopg.Error as error:
                if not is_failing:
                    logger.warning("The tape cannot be written until Postgres is back: %s", error)
                is_failing = True
            self._queue_page()
            await asyncio.sleep(RETRY_S)
