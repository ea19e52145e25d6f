"""Writes committed changes to the Redis cache, and publishes them to the tickers."""

import asyncio
import logging
import time
from collections.abc import Collection
from datetime import date
from typing import NamedTuple

import msgspec
from redis import RedisError

from common import degradation, redis
from common.clock import real_time_us
from common.degradation import Level
from orders.cache import account_messages, layout
from rms.engine.engine_state import Batch

logger = logging.getLogger(__name__)

LEASE_S = layout.LEASE_MS / 1000
GENERATIONS_PER_EPOCH = 2**24


class CacheUpdate(NamedTuple):
    """What one batch changes in the cache."""

    clients: list[str]
    changes: list[bytes]  # one for each of those
    stale: list[str]  # the clients whose cache entries are to be dropped
    invalidates_cache: bool


def cache_update_of(batch: Batch, stale: list[str], trading_date: date | None) -> CacheUpdate:
    day = layout.OrderBookDay(trading_date)
    # Such an event may change whether an earlier day's order shows in today's order book.
    with_old_orders = [
        event.client_id
        for change in batch.changes.values()
        for event in change.events
        if event.order_id <= day.id_before_first and not day.is_of_the_day(event)
    ]
    changes = [*map(layout.pack, batch.changes.values())]
    return CacheUpdate([*batch.changes], changes, [*stale, *batch.adjusted, *with_old_orders], batch.invalidates_cache)


class Publisher:
    """Updates the cache. Even if Redis fails, no reader can get older data once `publish` has returned."""

    def __init__(self, partitions: Collection[int], epoch: int) -> None:
        self._partitions = list(partitions)
        self._generation = epoch * GENERATIONS_PER_EPOCH
        self._script = redis.client().register_script(layout.script("publish"))
        self._renewed_at = time.monotonic()  # the last owner's lease may be this fresh
        self._must_renew = True
        self._probe: asyncio.Task[None] | None = None

    def _start_generation(self) -> None:
        self._generation += 1
        self._must_renew = True

    def close(self) -> None:
        if self._probe is not None:
            self._probe.cancel()

    async def publish(self, news: CacheUpdate, level: Level) -> None:
        clients, changes, stale, invalidates_cache = news
        if invalidates_cache:
            self._start_generation()
        if self._probe is not None and not self._probe.done():
            return
        renew = self._must_renew or time.monotonic() > self._renewed_at + LEASE_S / 5
        if not (renew or changes or stale):
            return

        # The tickers may have missed updates under the last generation.
        messages = [*([account_messages.CATCH_UP] if self._must_renew else []), *map(msgspec.Raw, changes)]
        # An absolute time, so that a script which Redis runs late cannot revive a lease that we have waited out.
        lease_ends_ms = real_time_us() // 1000 + layout.LEASE_MS
        if renew:
            self._renewed_at = time.monotonic()
        arguments = [layout.prefix(), self._generation, lease_ends_ms, account_messages.channel()]
        arguments += [layout.pack(messages) if messages else b""]
        arguments += [layout.for_script((self._partitions if renew else [], stale, clients, changes))]
        arguments += [degradation.key(level) if renew and level else "", degradation.ANNOUNCEMENT_MS]
        try:
            await self._script(args=arguments)  # type: ignore[arg-type]
        except RedisError as error:
            logger.warning("Reads come from Postgres until Redis is back: %s", error)
            self._start_generation()
            self._probe = asyncio.create_task(self._wait_for_redis())
            # Others may still reach Redis, so nobody is answered until the lease has run out.
            await asyncio.sleep(self._renewed_at + LEASE_S - time.monotonic())
        else:
            self._must_renew = False

    async def _wait_for_redis(self) -> None:
        """Pings Redis until it answers. This runs off the order path, where each timeout would delay a batch."""
        while True:
            await asyncio.sleep(LEASE_S / 4)
            try:
                await redis.client().ping()
            except RedisError:
                continue
            return
