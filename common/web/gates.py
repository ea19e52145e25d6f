"""Bounded capacity for each kind of request, so that a storm of one kind cannot starve the others."""

import asyncio

from common.buckets import Bucket
from common.clock import real_time_us
from common.errors import UnavailableError


class Gate:
    """Lets `running` requests in at once and `waiting` more queue. The rest are refused before they cost anything."""

    def __init__(self, what: str, *, running: int, waiting: int, bucket: Bucket | None = None) -> None:
        self.running = running
        self._what = what
        self._room = running + waiting
        self._turns = asyncio.Semaphore(running)
        self._bucket = bucket

    async def __aenter__(self) -> None:
        if not self._room or (self._bucket is not None and not self._bucket.allows(real_time_us())):
            raise UnavailableError("OVERLOADED", f"Too many {self._what} at once. This request changed nothing.")
        self._room -= 1
        try:
            await self._turns.acquire()
        except BaseException:
            self._room += 1
            raise

    async def __aexit__(self, *_: object) -> None:
        self._room += 1
        self._turns.release()
