"""The broker-wide load-shedding level. Orders and their updates are never shed.

Each RMS announces the level that it needs, and the highest announcement holds until it expires.
"""

from contextlib import suppress
from enum import IntEnum
from typing import Any

from redis import RedisError

from common import redis

ANNOUNCEMENT_MS = 2000


class Level(IntEnum):
    """What is shed. Each level includes those before it."""

    NORMAL = 0
    CACHED_CHARTS = 1
    SLOW_DEPTH = 2
    SLOW_FLUSH = 3
    NO_REPORTS = 4


def key(level: Level) -> str:
    return redis.key(f"degradation:{level.value}")


async def current() -> Level:
    with suppress(RedisError):
        return _highest(await redis.client().mget([key(level) for level in Level]))
    return Level.NORMAL


def current_blocking() -> Level:
    with suppress(RedisError):
        return _highest(redis.blocking_client().mget([key(level) for level in Level]))
    return Level.NORMAL


def _highest(announced: Any) -> Level:
    return max((level for level, value in zip(Level, announced, strict=True) if value), default=Level.NORMAL)
