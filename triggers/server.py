"""The triggers process: reads the tick log, fires the triggers that it crosses, and dispatches their orders."""

import asyncio
import contextlib
import logging
import time

from prometheus_client import Gauge
from redis import RedisError

from common.clock import ist_date, midnight_us
from common.db import aio
from common.db.ownership import HEARTBEAT_S, Connection, keep_owning
from common.process import until_one_ends
from marketdata import prices
from marketdata.feed.packets import Quote
from marketdata.tape import pages
from triggers import ex_dates
from triggers.dispatch import Dispatcher
from triggers.models import Trigger
from triggers.repository import PAGES_PER_READ, TriggerRepository
from triggers.trigger_index import Crossing, TriggerIndex

logger = logging.getLogger(__name__)

POLL_S = 0.05
# While the market is shut, the tick log is polled only as often as keeping ownership needs.
QUIET_AFTER_S = 60
UPKEEP_S = 1.0
FIRINGS_PER_COMMIT = 1000

_CAUGHT_UP = Gauge("kite_triggers_caught_up_timestamp_seconds", "When the end of the tape was last reached.")


async def run() -> None:
    await keep_owning(["triggers"], _serve)


async def _serve(connection: Connection) -> None:
    store = TriggerRepository(connection)
    dispatcher = Dispatcher(store)
    await until_one_ends(_watch(store, dispatcher), dispatcher.run())


async def _watch(store: TriggerRepository, dispatcher: Dispatcher) -> None:
    watcher = await TriggerEvaluator.load(store)
    while True:
        if await watcher.process_new_pages():
            dispatcher.has_work.set()
        if watcher.is_caught_up:
            _CAUGHT_UP.set_to_current_time()
            await asyncio.sleep(POLL_S if time.monotonic() < watcher.last_read_at + QUIET_AFTER_S else HEARTBEAT_S)


class TriggerEvaluator:
    def __init__(self, store: TriggerRepository, book: TriggerIndex, page: int) -> None:
        self.is_caught_up = False
        self.last_read_at = time.monotonic()
        self._store = store
        self._book = book
        self._page = self._saved_page = page
        self._kept_up_at = 0.0

    @classmethod
    async def load(cls, store: TriggerRepository) -> "TriggerEvaluator":
        began, count = time.monotonic(), 0
        page, last_prices = await store.take_over()
        book = TriggerIndex(last_prices)
        async for watches in store.active():
            count += len(watches)
            for watch in watches:
                book.add(watch)
        logger.info("Watching %d triggers, loaded in %.1f s", count, time.monotonic() - began)
        return cls(store, book, page)

    async def process_new_pages(self) -> bool:
        """Processes new pages and returns whether anything was crossed. Rereading one after a crash is harmless."""
        unread = await self._store.pages(self._page)
        self.is_caught_up = len(unread) < PAGES_PER_READ
        if unread:
            self.last_read_at = time.monotonic()
        is_upkeep_due = time.monotonic() > self._kept_up_at + UPKEEP_S
        if not unread and not is_upkeep_due:
            return False
        # After the pages, so that every trigger that was committed before a page is in the book for it.
        await self._follow_changes()

        today = await self._store.trading_date()
        first: dict[tuple[int, int], Crossing] = {}
        for self._page, moves in unread:
            for crossing in self._book.cross(pages.unpack(moves), midnight_us(today) if today else 0):
                first.setdefault((crossing.id, crossing.version), crossing)
        crossings = list(first.values())
        for start in range(0, len(crossings), FIRINGS_PER_COMMIT):
            some = crossings[start : start + FIRINGS_PER_COMMIT]
            crossed = Trigger.objects.filter(id__in=[crossing.id for crossing in some])
            # By the prices' own date, which may be ahead of the RMS's.
            await aio.in_thread(ex_dates.hold, crossed, ist_date(max(crossing.at_us for crossing in some)))
            await self._store.fire(some, await _quotes({crossing.token for crossing in some}))

        if is_upkeep_due:
            self._kept_up_at = time.monotonic()
            if self._page != self._saved_page:
                await self._store.save_progress(self._page, self._book.last_prices)
                self._saved_page = self._page
        return bool(crossings)

    async def _follow_changes(self) -> None:
        async for changes in self._store.changes():
            for old, new in changes:
                if old:
                    self._book.discard(old)
                if new:
                    self._book.discard(new)  # the load may have seen it already
                    self._book.add(new)


async def _quotes(tokens: set[int]) -> dict[int, Quote]:
    """Fetches quotes if Redis is up. They are only shown in an alert's history."""
    with contextlib.suppress(RedisError):
        return await prices.latest_quotes(tokens)
    return {}
