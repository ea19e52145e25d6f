"""Rate-limits each app's reads in Redis, across processes. Without Redis, every request is let through.

A process reserves a hundredth of the limit at a time, and starts each second with that much. So Kite's small limits are
exact, and a large one is right to 1% a process and costs almost nothing.
"""

import logging
import math
import time
from functools import cache

from django.conf import settings
from redis import Redis, RedisError

from accounts.logins import Login
from common import redis
from common.coalescing import RequestCoalescer
from common.errors import UnavailableError

logger = logging.getLogger(__name__)

SHARES = 100
REST_S = 5
_DRAW = """
local drawn = {}
for index, name in ipairs(KEYS) do
  drawn[index] = redis.call('INCRBY', name, ARGV[index])
  redis.call('EXPIRE', name, 5)
end
return drawn
"""
_SPENT = -1


class _Allowance:
    __slots__ = ("in_hand", "limit", "name")

    def __init__(self, name: str, limit: int) -> None:
        self.name = name
        self.limit = limit
        self.in_hand = limit // SHARES

    @property
    def share(self) -> int:
        return max(1, self.limit // SHARES)

    def receive(self, drawn_by_all: int) -> None:
        granted = min(self.share, self.limit - (drawn_by_all - self.share))
        if granted <= 0:
            self.in_hand = self.in_hand or _SPENT
            raise self.refusal()
        self.in_hand = max(self.in_hand, 0) + granted - 1

    def refusal(self) -> UnavailableError:
        return too_many_reads(self.limit)


def too_many_reads(per_second: int) -> UnavailableError:
    return UnavailableError("RATE_LIMITED", "Too many requests", status=429, data={"per_second": per_second})


_Draw = tuple[_Allowance, object]  # the object makes each request's key unique


async def _draw_together(draws: set[_Draw]) -> dict[_Draw, int]:
    names, shares = [redis.key(each.name) for each, _ in draws], [each.share for each, _ in draws]
    return dict(zip(draws, await redis.client().eval(_DRAW, len(names), *names, *shares), strict=True))


_draws = RequestCoalescer(_draw_together)


class ReadLimiter:
    def __init__(self) -> None:
        self._second = 0
        self._allowances: dict[tuple[str, int, str], _Allowance] = {}
        self._backed_off_until = -math.inf

    async def count(self, login: Login, path: str) -> None:
        if empty := self._take(login, path):
            try:
                draw = empty, object()
                empty.receive((await _draws.ask(draw))[draw])
            except RedisError as error:
                self._back_off(error)

    def count_blocking(self, login: Login, path: str) -> None:
        if empty := self._take(login, path):
            try:
                empty.receive(_short_timeout_client().eval(_DRAW, 1, redis.key(empty.name), empty.share)[0])
            except RedisError as error:
                self._back_off(error)

    def _take(self, login: Login, path: str) -> _Allowance | None:
        """Spends one locally reserved request, or returns the allowance that must be refilled from Redis."""
        second = int(time.time())
        if second != self._second:
            self._second, self._allowances = second, {}
        kind = kind_of(path)
        allowance = self._allowances.get(key := (login.client_id, login.app_id, kind))
        if allowance is None:
            name = f"reads:{login.client_id}:{login.app_id}:{kind}:{second}"
            allowance = self._allowances[key] = _Allowance(name, getattr(login.read_limits, kind))
        if allowance.in_hand == _SPENT:
            raise allowance.refusal()
        if allowance.in_hand:
            allowance.in_hand -= 1
            return None
        return allowance if time.monotonic() >= self._backed_off_until else None

    def _back_off(self, error: RedisError) -> None:
        """Stops asking Redis for REST_S. Otherwise every read would wait for it to time out."""
        if time.monotonic() >= self._backed_off_until:
            logger.warning("Read limits are not being enforced: %s", error)
        self._backed_off_until = time.monotonic() + REST_S


def kind_of(path: str) -> str:
    """Returns the field of `ReadLimits` that limits a path."""
    if path.startswith("/quote"):
        return "quotes"
    return "historical" if path.startswith("/instruments/historical/") else "others"


@cache
def _short_timeout_client() -> Redis:
    return Redis.from_url(settings.REDIS_URL, socket_timeout=redis.TIMEOUT_S, socket_connect_timeout=redis.TIMEOUT_S)
