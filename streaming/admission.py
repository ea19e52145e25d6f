"""Admission of new sockets: the rate of handshakes, and the limit on each API key's open sockets."""

import asyncio
import contextlib
import itertools
import secrets
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterator

from redis import RedisError

from accounts.authentication import Login
from common import redis
from common.buckets import TokenBucket
from common.errors import UnavailableError

SOCKETS_PER_KEY = 3
SOCKETS_PER_TERMINAL_USER = 10
# The official clients give a handshake five seconds or more.
MAX_WAIT_S = 3.0
DIALS_PER_S, DIAL_BURST = 2, 30
MAX_DIALLERS = 10_000
RENEW_S, PRESENCE_MS = 1.0, 5000
CLOSING_S = 0.25

# A seat is one open socket, stored as "<its process's presence key> <number>". It is void once that key has expired.
_TAKE = """
local taken = 0
for _, seat in ipairs(redis.call('SMEMBERS', KEYS[1])) do
    if redis.call('EXISTS', string.match(seat, '(.*) ')) == 0 then redis.call('SREM', KEYS[1], seat)
    elseif seat ~= ARGV[1] then taken = taken + 1 end
end
if taken >= tonumber(ARGV[2]) then return 0 end
redis.call('SADD', KEYS[1], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[3])
return 1
"""
_LONGER_THAN_A_LOGIN_S = 2 * 86_400


class HandshakeLimiter:
    """Rate-limits handshakes, so that a burst of new sockets does not starve those already open."""

    def __init__(self, per_s: float) -> None:
        self._interval_s = 1 / per_s
        self._next_at = 0.0
        self._diallers: OrderedDict[str, TokenBucket] = OrderedDict()

    async def wait(self, login: Login) -> None:
        now = time.monotonic()
        dials = self._diallers[_holder(login)] = self._diallers.pop(
            _holder(login), TokenBucket(DIALS_PER_S, DIAL_BURST)
        )
        if len(self._diallers) > MAX_DIALLERS:
            self._diallers.popitem(last=False)
        if not dials.allows(time.monotonic_ns() // 1000):
            raise UnavailableError("RATE_LIMITED", "Too many requests", status=429)
        turn = max(self._next_at, now)
        if turn - now > MAX_WAIT_S:
            raise UnavailableError("OVERLOADED", "Too many sockets are connecting at once. Try again.")
        self._next_at = turn + self._interval_s
        await asyncio.sleep(turn - now)


class SocketQuota:
    """Counts each key's sockets across processes, in Redis. Without Redis, each process counts its own."""

    def __init__(self) -> None:
        self._held: dict[str, set[int]] = {}
        self._numbers = itertools.count()
        self._presence = _new_presence()
        self._is_recorded = False
        self._given_up: list[tuple[str, int]] = []
        self._has_work = asyncio.Event()

    @contextlib.asynccontextmanager
    async def taken(self, login: Login) -> AsyncIterator[None]:
        holder, number = _holder(login), next(self._numbers)
        limit = SOCKETS_PER_TERMINAL_USER if login.is_terminal else SOCKETS_PER_KEY
        try:
            if not await self._take(holder, number, limit):
                await asyncio.sleep(CLOSING_S)  # the client may have closed one just now
                if not await self._take(holder, number, limit):
                    whose = "The terminal" if login.is_terminal else "An API key"
                    message = f"{whose} may have {limit} sockets open. Close one first."
                    raise UnavailableError("TOO_MANY_SOCKETS", message, status=429)
            yield
        finally:
            if self._forget(holder, number):
                self._given_up.append((holder, number))
                self._has_work.set()

    async def keep(self) -> None:
        """Renews this process's presence key, and releases closed sockets' seats in batches."""
        while True:
            self._has_work.clear()
            given_up, self._given_up = self._given_up, []
            with self._tolerating_redis_errors():
                async with redis.client().pipeline(transaction=False) as pipeline:
                    pipeline.pexpire(self._presence, PRESENCE_MS)
                    for holder, number in given_up:
                        pipeline.srem(_seats_key(holder), f"{self._presence} {number}")
                    is_present, *_ = await pipeline.execute()
                if not (is_present and self._is_recorded):
                    await self._record()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(RENEW_S):
                    await self._has_work.wait()

    async def _take(self, holder: str, number: int, limit: int) -> bool:
        if len(self._held.get(holder, ())) >= limit:
            return False
        self._held.setdefault(holder, set()).add(number)
        with self._tolerating_redis_errors():
            seat = f"{self._presence} {number}"
            if not await redis.client().eval(_TAKE, 1, _seats_key(holder), seat, limit, _LONGER_THAN_A_LOGIN_S):
                self._forget(holder, number)
                return False
        return True

    def _forget(self, holder: str, number: int) -> bool:
        numbers = self._held.get(holder, set())
        if was_held := number in numbers:
            numbers.remove(number)
            if not numbers:
                del self._held[holder]
        return was_held

    async def _record(self) -> None:
        """Records this process's seats again under a new presence key, which voids any stale ones in Redis."""
        former, self._presence, self._is_recorded = self._presence, _new_presence(), True
        async with redis.client().pipeline(transaction=False) as pipeline:
            pipeline.delete(former)
            pipeline.set(self._presence, 1, px=PRESENCE_MS)
            for holder, numbers in self._held.items():
                pipeline.sadd(_seats_key(holder), *(f"{self._presence} {number}" for number in numbers))
                pipeline.expire(_seats_key(holder), _LONGER_THAN_A_LOGIN_S)
            await pipeline.execute()

    @contextlib.contextmanager
    def _tolerating_redis_errors(self) -> Iterator[None]:
        try:
            yield
        except RedisError:
            self._is_recorded = False


def _holder(login: Login) -> str:
    return f"{login.client_id}:{login.app_id}"


def _seats_key(holder: str) -> str:
    return redis.key(f"sockets:{holder}")


def _new_presence() -> str:
    return redis.key(f"ticker:{secrets.token_hex(8)}")
