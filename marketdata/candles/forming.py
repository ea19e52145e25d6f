"""The candles that Postgres does not have yet. The feed handler writes them to Redis with each batch of quotes."""

from collections.abc import Collection
from typing import Any

import msgspec
from redis import RedisError

from common import redis
from marketdata.candles.bars import Bar
from marketdata.candles.models import Checkpoint
from marketdata.feed.arbiter import NOT_JOINED, FeedPosition


class FormingCandles(msgspec.Struct, array_like=True):
    engine: int
    place: FeedPosition
    bars: list[tuple[int, Bar]]  # each with its length in minutes


_decode = msgspec.msgpack.Decoder(FormingCandles).decode


def key() -> str:
    return redis.key("forming-candles")


def unsaved(tokens: Collection[int]) -> dict[int, list[tuple[int, Bar]]]:
    """Returns the unsaved candles. Call it before reading the saved ones, which alone are a second behind."""
    try:
        values: Any = redis.blocking_client().hmget(key(), [b"%d" % token for token in tokens]) if tokens else []
    except RedisError:
        return {}
    found = {token: _decode(value) for token, value in zip(tokens, values, strict=True) if value}
    saved = {each.engine: (each.run, each.seq) for each in Checkpoint.objects.all()} if found else {}
    return {
        token: each.bars
        for token, each in found.items()
        if NOT_JOINED < saved.get(each.engine, NOT_JOINED) < each.place
    }
