"""Bounded capacity for each kind of request, so that a storm of one kind cannot starve the others."""

import asyncio
from collections import deque

from common.buckets import Bucket
from common.clock import real_time_us
from common.errors import UnavailableError


class Gate:
    """Lets `running` requests in at once and `waiting` more queue. The rest are refused before they cost anything."""

    def __init__(self, what: str, *, running: int, waiting: int, bucket: Bucket | None = None) -> None:
        self.running = running
        self._what = what
        self._free = running
        self._max_waiting = waiting
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._bucket = bucket

    def try_enter(self) -> bool:
        """Enters if that takes no wait and no token, which is nearly always."""
        if self._free and self._bucket is None:
            self._free -= 1
            return True
        return False

    async def enter(self) -> None:
        is_full = not self._free and len(self._waiting) >= self._max_waiting
        if is_full or (self._bucket is not None and not self._bucket.allows(real_time_us())):
            raise UnavailableError("OVERLOADED", f"Too many {self._what} at once. This request changed nothing.")
        if self._free:
            self._free -= 1
            return
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            elif turn in self._waiting:
                self._waiting.remove(turn)
            raise

    def leave(self) -> None:
        while self._waiting:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                return
        self._free += 1

    async def __aenter__(self) -> None:
        await self.enter()

    async def __aexit__(self, *_: object) -> None:
        self.leave()
