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
from marketdata.lockstep.follower import Follower
from marketdata.lockstep.messages import Progress, Role, Step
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
    dispatcher, follower = Dispatcher(store), Follower(Role.TRIGGERS)
    await until_one_ends(_watch(store, dispatcher, follower), dispatcher.run(lambda: follower.is_held))


async def _watch(store: TriggerRepository, dispatcher: Dispatcher, follower: Follower) -> None:
    watcher, is_pending = await TriggerEvaluator.load(store), False

    async def take_step(step: Step) -> Progress:
        nonlocal is_pending
        recorded = dispatcher.orders_recorded
        if step.is_held and not step.acts and await store.has_changes():
            return Progress(has_sent=True)
        if step.acts:
            await watcher.catch_up()
            if is_pending := await store.has_pending():
                await dispatcher.send_next_wave()
        ranges, compared = watcher.book.ranges(), watcher.book.compared()
        return Progress(
            has_sent=dispatcher.orders_recorded != recorded,
            tokens=[*ranges, *compared],
            ranges=ranges,
            pause_s=60 if compared or is_pending else 0,
        )

    await until_one_ends(_poll(watcher, dispatcher, follower), follower.follow(take_step))


async def _poll(watcher: "TriggerEvaluator", dispatcher: Dispatcher, follower: Follower) -> None:
    while True:
        if not follower.is_held and await watcher.process_new_pages():
            dispatcher.has_work.set()
        if watcher.is_caught_up or follower.is_held:
            _CAUGHT_UP.set_to_current_time()
            await asyncio.sleep(POLL_S if time.monotonic() < watcher.last_read_at + QUIET_AFTER_S else HEARTBEAT_S)


class TriggerEvaluator:
    def __init__(self, store: TriggerRepository, book: TriggerIndex, page: int) -> None:
        self.is_caught_up = False
        self.last_read_at = time.monotonic()
        self._store = store
        self.book = book
        self._page = self._saved_page = page
        self._kept_up_at = 0.0
        self._reading = asyncio.Lock()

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
        async with self._reading:
            return await self._read(follows_changes=False)

    async def catch_up(self) -> None:
        """Processes every page and every change to a trigger that has been committed."""
        async with self._reading:
            await self._read(follows_changes=True)
            while not self.is_caught_up:
                await self._read(follows_changes=True)

    async def _read(self, *, follows_changes: bool) -> bool:
        unread = await self._store.pages(self._page)
        self.is_caught_up = len(unread) < PAGES_PER_READ
        if unread:
            self.last_read_at = time.monotonic()
        is_upkeep_due = time.monotonic() > self._kept_up_at + UPKEEP_S
        if not (unread or is_upkeep_due or follows_changes):
            return False
        # After the pages, so that every trigger that was committed before a page is in the book for it.
        await self._follow_changes()

        today = await self._store.trading_date()
        first: dict[tuple[int, int], Crossing] = {}
        for self._page, moves in unread:
            for crossing in self.book.cross(pages.unpack(moves), midnight_us(today) if today else 0):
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
                await self._store.save_progress(self._page, self.book.last_prices)
                self._saved_page = self._page
        return bool(crossings)

    async def _follow_changes(self) -> None:
        async for changes in self._store.changes():
            for old, new in changes:
                if old:
                    self.book.discard(old)
                if new:
                    self.book.discard(new)  # the load may have seen it already
                    self.book.add(new)


async def _quotes(tokens: set[int]) -> dict[int, Quote]:
    """Fetches quotes if Redis is up. They are only shown in an alert's history."""
    with contextlib.suppress(RedisError):
        return await prices.latest_quotes(tokens)
    return {}
