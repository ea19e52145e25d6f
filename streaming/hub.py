"""State shared by a process's sockets: the latest quotes, the flush loop and the relay of account messages."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from django.conf import settings
from redis import RedisError

from common import degradation
from common.clock import SECOND_US, real_time_us
from common.degradation import Level
from common.errors import UnavailableError
from marketdata import prices
from marketdata.lockstep.follower import Follower, look
from marketdata.lockstep.messages import Progress, Role, Step, until
from marketdata.subscription import RETRY_S
from streaming import metrics
from streaming.admission import HandshakeLimiter, SocketQuota
from streaming.delays import DelayNotifier
from streaming.order_update_log import OrderUpdateLog
from streaming.relay import Relay
from streaming.socket_writer import SocketWriter
from streaming.subscription_table import SubscriptionTable

logger = logging.getLogger(__name__)

SLOW_FLUSH_S = 1.0
FLUSHES_PER_SLOW_DEPTH = 4
# A flush lets order updates and other work through after this many sockets.
SOCKETS_PER_TURN = 250
REVIEW_S = 0.25
CATCH_UP_S = 3.0

_hubs: dict[asyncio.AbstractEventLoop, "Hub"] = {}


def running_hub(journal: OrderUpdateLog) -> "Hub":
    """Returns this loop's hub, which the first socket starts, because Daphne has no lifespan events."""
    loop = asyncio.get_running_loop()
    if loop not in _hubs:
        _hubs[loop] = Hub(journal)
    return _hubs[loop]


class Hub:
    def __init__(self, journal: OrderUpdateLog) -> None:
        self._board = prices.PriceBoard(self._note_changes)
        self.watches = SubscriptionTable(self._board.get)
        self.relay = Relay(journal)
        self.delays = DelayNotifier()
        self.pace = HandshakeLimiter(settings.TICKER_ADMISSIONS_PER_S)
        self.seats = SocketQuota()
        self._outlets: dict[SocketWriter, None] = {}
        self._changed: set[int] = set()
        self._oldest_change_us = 0
        self._level = Level.NORMAL
        self._follower = Follower(Role.TICKER)
        jobs = (
            *(self._board.follow, self._keep_flushing, self._keep_reviewing, self._follow_level, self.seats.keep),
            *(self.relay.follow_redis, self.relay.follow_journal, lambda: self._follower.follow(self._take_step)),
        )
        self._tasks = [asyncio.create_task(_keep_running(job)) for job in jobs]

    async def catch_up(self) -> None:
        """Waits until this process's prices are current, so that a client from another never gets older ones."""
        written_us, deadline = 0, time.monotonic() + CATCH_UP_S
        with suppress(RedisError):
            written_us = (await prices.health()).written_us
        while not self._board.loaded.is_set() or self._board.health.written_us < written_us:
            if time.monotonic() > deadline:
                raise UnavailableError("PRICES_UNAVAILABLE", "This server's prices are behind. Try again.")
            await asyncio.sleep(0.02)

    async def look(self, tokens: Collection[int]) -> None:
        """Waits for a simulated exchange to quote these instruments, so that a subscriber's first tick is current."""
        if written_us := await look(tokens):
            await until(lambda: self._board.health.written_us >= written_us, CATCH_UP_S)

    def add(self, outlet: SocketWriter) -> None:
        self._review()
        self._outlets[outlet] = None
        self.delays.notify_feed_delay(outlet)
        metrics.SOCKETS.set(len(self._outlets))

    def remove(self, outlet: SocketWriter) -> None:
        outlet.abandon()
        outlet.subscription.unsubscribe(list(outlet.subscription.watched))
        self._outlets.pop(outlet, None)
        metrics.SOCKETS.set(len(self._outlets))

    def _note_changes(self, tokens: list[int]) -> None:
        self._changed.update(tokens)
        self._oldest_change_us = self._oldest_change_us or self._board.health.written_us

    async def _take_step(self, step: Step) -> Progress:
        if step.acts and self._outlets:
            await until(
                lambda: self._board.health.written_us >= step.written_us and self.relay.has_sent(step.sequences)
            )
            await self._flush(time.monotonic())
            # A client that does not read must not hold up the market.
            await until(lambda: not any(outlet.is_sending for outlet in self._outlets), SLOW_FLUSH_S)
        return Progress(tokens=self.watches.tokens())

    async def _keep_flushing(self) -> None:
        due, ages_us = time.monotonic(), deque[int](maxlen=4)
        while True:
            interval_s = max(settings.TICKER_FLUSH_S, SLOW_FLUSH_S if self._level >= Level.SLOW_FLUSH else 0)
            due = max(due + interval_s, time.monotonic())
            await asyncio.sleep(due - time.monotonic())
            changed_us, self._oldest_change_us = self._oldest_change_us, 0
            await self._flush(due, with_changes=not self._follower.is_held)
            ages_us.append(real_time_us() - changed_us if changed_us and self._outlets else 0)
            metrics.PRICE_AGE.set(max(ages_us) / SECOND_US)

    async def _flush(self, now: float, *, with_changes: bool = True) -> None:
        trades_only = self._level >= Level.SLOW_DEPTH and self.watches.flush % FLUSHES_PER_SLOW_DEPTH > 0
        if with_changes:
            self._changed = self.watches.begin_flush(self._changed, trades_only=trades_only)
        else:
            self.watches.begin_flush(())
        outlets = list(self._outlets)
        for start in range(0, len(outlets), SOCKETS_PER_TURN):
            metrics.PACKETS.inc(sum([outlet.flush(now) for outlet in outlets[start : start + SOCKETS_PER_TURN]]))
            await asyncio.sleep(0)

    async def _keep_reviewing(self) -> None:
        await self._board.loaded.wait()
        while True:
            self._review()
            await asyncio.sleep(REVIEW_S)

    def _review(self) -> None:
        self.delays.review(self._board.health, real_time_us(), self._outlets)

    async def _follow_level(self) -> None:
        while True:
            self._level = await degradation.current()
            await asyncio.sleep(SLOW_FLUSH_S)


async def _keep_running(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await job()
        except Exception:
            logger.exception("Restarting a part of the ticker")
        await asyncio.sleep(RETRY_S)
