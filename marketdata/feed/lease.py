"""The lease that lets one feed handler publish.

It is in Redis, so that prices do not depend on Postgres. Each write checks it, so that a handler that wakes from a
freeze cannot put old prices back.
"""

import asyncio
import contextlib
import os
import secrets
from collections.abc import AsyncIterator

from redis import RedisError
from redis.asyncio.client import Pipeline

from common import redis

LEASE_MS = 1500
POLL_S = 0.1


class ReplacedError(Exception):
    """Another handler holds the lease."""


def key() -> str:
    return redis.key("feed-owner")


class Lease:
    def __init__(self) -> None:
        self._name = f"{os.getpid()} {secrets.token_hex(4)}".encode()

    async def wait(self) -> None:
        while True:
            with contextlib.suppress(RedisError):
                if await redis.client().set(key(), self._name, nx=True, px=LEASE_MS):
                    return
            await asyncio.sleep(POLL_S)

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[Pipeline]:
        """Opens a Redis transaction that renews the lease. It raises `RedisError` if the lease changes first."""
        async with redis.client().pipeline(transaction=True) as pipeline:
            await pipeline.watch(key())
            if await pipeline.get(key()) not in (None, self._name):
                raise ReplacedError
            pipeline.multi()  # type: ignore[no-untyped-call]
            pipeline.set(key(), self._name, px=LEASE_MS)
            yield pipeline

    async def renew(self) -> None:
        async with self.transaction() as pipeline:
            await pipeline.execute()
