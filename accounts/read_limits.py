"""Counts each app's requests a second in Redis, across processes. Without Redis, every request is let through.

A process draws a hundredth of the limit at a time, and starts each second with that much in hand. So Kite's small
limits are exact, and a large one is right to 1% a process and costs almost nothing.
"""

import logging
import math
import time
from functools import cache

from django.conf import settings
from redis import Redis, RedisError

from accounts.logins import Login
from common import redis
from common.errors import UnavailableError
from common.rounds import Rounds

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
        return UnavailableError("RATE_LIMITED", "Too many requests", status=429, data={"per_second": self.limit})


_Draw = tuple[_Allowance, object]  # the object tells one request's from another's


async def _draw_together(draws: set[_Draw]) -> dict[_Draw, int]:
    names, shares = [redis.key(each.name) for each, _ in draws], [each.share for each, _ in draws]
    return dict(zip(draws, await redis.client().eval(_DRAW, len(names), *names, *shares), strict=True))


_draws = Rounds(_draw_together)


class ReadLimiter:
    def __init__(self) -> None:
        self._second = 0
        self._allowances: dict[tuple[str, int, str], _Allowance] = {}
        self._resting_until = -math.inf

    async def count(self, login: Login, path: str) -> None:
        if empty := self._take(login, path):
            try:
                draw = empty, object()
                empty.receive((await _draws.ask(draw))[draw])
            except RedisError as error:
                self._rest(error)

    def count_blocking(self, login: Login, path: str) -> None:
        if empty := self._take(login, path):
            try:
                empty.receive(_impatient_client().eval(_DRAW, 1, redis.key(empty.name), empty.share)[0])
            except RedisError as error:
                self._rest(error)

    def _take(self, login: Login, path: str) -> _Allowance | None:
        """Takes one from what is in hand, or returns the allowance that must be drawn on."""
        second = int(time.time())
        if second != self._second:
            self._second, self._allowances = second, {}
        kind = _kind(path)
        allowance = self._allowances.get(key := (login.client_id, login.app_id, kind))
        if allowance is None:
            name = f"reads:{login.client_id}:{login.app_id}:{kind}:{second}"
            allowance = self._allowances[key] = _Allowance(name, getattr(login.read_limits, kind))
        if allowance.in_hand == _SPENT:
            raise allowance.refusal()
        if allowance.in_hand:
            allowance.in_hand -= 1
            return None
        return allowance if time.monotonic() >= self._resting_until else None

    def _rest(self, error: RedisError) -> None:
        """Otherwise every read would wait for Redis to time out."""
        if time.monotonic() >= self._resting_until:
            logger.warning("Read limits are not being enforced: %s", error)
        self._resting_until = time.monotonic() + REST_S


def _kind(path: str) -> str:
    if path.startswith("/quote"):
        return "quotes"
    return "historical" if path.startswith("/instruments/historical/") else "others"


@cache
def _impatient_client() -> Redis:
    return Redis.from_url(settings.REDIS_URL, socket_timeout=redis.TIMEOUT_S, socket_connect_timeout=redis.TIMEOUT_S)
