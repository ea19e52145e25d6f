"""Keeping the latest quotes, and passing their changes on to Redis."""

import itertools
import secrets
from collections.abc import Mapping
from typing import Any

import msgspec
from redis import RedisError

from common import redis
from marketdata.candles import forming
from marketdata.feed.lease import Lease
from marketdata.feed.packets import Packet, Quote
from marketdata.health import FeedHealth
from marketdata.prices import (
    COMPLETE_FIELD,
    HEALTH_FIELD,
    POSITION_FIELD,
    BatchPosition,
    QuoteBatch,
    batches_channel,
    quotes_key,
)

# A rewrite of the whole market goes in steps of this size, so that it never holds up Redis or the live prices.
REWRITE_STEP = 5000

# Checks that the hash is as we left it. If Redis restored an older one of ours from disk, it is deleted as stale.
_CHECK = """
local found = redis.call('HGET', KEYS[1], ARGV[1])
if found == ARGV[2] or found == ARGV[3] then return 1 end
if ARGV[4] ~= '0' then redis.call('UNLINK', KEYS[1]) end
return 0
"""

_encode = msgspec.msgpack.Encoder().encode


class Publisher:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._quotes: dict[int, Quote] = {}
        self._changed: set[int] = set()
        self._unwritten: set[int] = set()
        self._position = BatchPosition(secrets.token_hex(4), 0)
        self._is_in_doubt = False
        self._is_marked_complete = False

    @property
    def has_news(self) -> bool:
        return bool(self._changed or self._unwritten)

    @property
    def is_rewriting(self) -> bool:
        return bool(self._unwritten)

    def apply(self, packets: list[Packet]) -> None:
        for packet in packets:
            for message in packet.messages:
                if isinstance(message, Quote):
                    self._quotes[message.token] = message
                    self._changed.add(message.token)

    async def publish(self, health: FeedHealth, candles: Mapping[int, bytes], *, has_whole_market: bool) -> None:
        """Write and publish one batch. After a `RedisError`, the next batch makes up for its quotes."""
        tokens, self._changed = self._changed, set()
        if len(tokens) > REWRITE_STEP:
            self._unwritten |= tokens
            tokens = set()
        tokens.update(itertools.islice(self._unwritten, REWRITE_STEP))
        self._unwritten -= tokens

        position = BatchPosition(self._position.writer, self._position.number + 1)
        quotes = {token: _encode(self._quotes[token]) for token in tokens}
        try:
            was_intact = await self._write(QuoteBatch(position, quotes, health), candles)
        except RedisError:
            self._is_in_doubt = True
            raise
        self._position = position
        if self._is_in_doubt or not was_intact:
            self._unwritten = self._quotes.keys() - tokens
            self._is_in_doubt = self._is_marked_complete = False
        if has_whole_market and not self._unwritten and not self._is_marked_complete:
            await redis.client().hset(quotes_key(), COMPLETE_FIELD, b"1")
            self._is_marked_complete = True

    async def _write(self, batch: QuoteBatch, candles: Mapping[Any, bytes]) -> bool:
        """Returns whether the hash held the batch before, or an attempt at this one."""
        before, position = _encode(self._position), _encode(batch.position)
        fields: dict[Any, bytes] = {POSITION_FIELD: position, HEALTH_FIELD: _encode(batch.health), **batch.quotes}
        async with self._lease.transaction() as pipeline:
            pipeline.eval(_CHECK, 1, quotes_key(), POSITION_FIELD, before, position, self._position.number)
            pipeline.hset(quotes_key(), mapping=fields)
            if candles:
                pipeline.hset(forming.key(), mapping=candles)
            pipeline.publish(batches_channel(), _encode(batch))
            return bool((await pipeline.execute())[1])
