"""What a process's sockets share: the market, the flush, and the relay of account messages."""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable

from common import degradation
from common.degradation import Level
from marketdata.prices import PriceBoard
from marketdata.subscription import RETRY_S
from marketdata.ticker.account_messages import Journal
from marketdata.ticker.outlet import Outlet
from marketdata.ticker.relay import Relay
from marketdata.ticker.watches import Watches

logger = logging.getLogger(__name__)

FLUSH_S = 0.25
SLOW_FLUSH_S = 1.0
FLUSHES_PER_SLOW_DEPTH = 4

_hubs: dict[asyncio.AbstractEventLoop, "Hub"] = {}


def running_hub(journal: Journal) -> "Hub":
    """Started by the first socket, because Daphne has no lifespan events."""
    loop = asyncio.get_running_loop()
    if loop not in _hubs:
        _hubs[loop] = Hub(journal)
    return _hubs[loop]


class Hub:
    def __init__(self, journal: Journal) -> None:
        self._changed: set[int] = set()
        board = PriceBoard(self._changed.update)
        self.watches = Watches(board.get)
        self.relay = Relay(journal)
        self._level = Level.NORMAL
        jobs = (board.follow, self._flush, self._follow_level, self.relay.follow_redis, self.relay.follow_journal)
        self._tasks = [asyncio.create_task(_keep_running(job)) for job in jobs]

    def leave(self, client_id: str, outlet: Outlet) -> None:
        self.watches.forget(outlet)
        self.relay.leave(client_id, outlet)

    async def _flush(self) -> None:
        for number in itertools.count():
            await asyncio.sleep(SLOW_FLUSH_S if self._level >= Level.SLOW_FLUSH else FLUSH_S)
            trades_only = self._level >= Level.SLOW_DEPTH and number % FLUSHES_PER_SLOW_DEPTH > 0
            deferred = self.watches.distribute(self._changed, trades_only=trades_only)
            self._changed.intersection_update(deferred)
            now = time.monotonic()
            for outlets in self.relay.followers.values():
                for outlet in outlets:
                    if outlet.is_closing:
                        self.watches.forget(outlet)
                    else:
                        outlet.flush(now)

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
