"""Keeping the latest quotes, and passing their changes on to Redis."""

import itertools
import secrets
from typing import Any

import msgspec
from redis import RedisError

from common import redis
from common.wire.feed import Packet, Quote
from marketdata.feed.lease import Lease
from marketdata.prices import COMPLETE_FIELD, POSITION_FIELD, Batch, Position, batches_channel, quotes_key

# A rewrite of the whole market goes in steps of this size, so that it never holds up Redis or the live prices.
REWRITE_STEP = 5000

_encode = msgspec.msgpack.Encoder().encode


class Publisher:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._quotes: dict[int, Quote] = {}
        self._changed: set[int] = set()
        self._unwritten: set[int] = set()
        self._ranges: dict[int, tuple[int, int]] = {}
        self._position = Position(secrets.token_hex(4), 0)
        self._is_marked_complete = False

    @property
    def has_news(self) -> bool:
        return bool(self._changed or self._unwritten or self._ranges)

    def apply(self, packets: list[Packet]) -> None:
        for packet in packets:
            for message in packet.messages:
                if isinstance(message, Quote):
                    self._quotes[message.token] = message
                    self._changed.add(message.token)
                else:
                    self._widen(message.token, message.price, message.price)

    async def publish(self, market_time_us: int, *, has_whole_market: bool) -> None:
        """Write and publish one batch. After a `RedisError`, the next batch makes up for it."""
        tokens, self._changed = self._changed, set()
        ranges, self._ranges = self._ranges, {}
        if len(tokens) > REWRITE_STEP:
            self._unwritten |= tokens
            tokens = set(ranges.keys() & tokens)
        tokens.update(itertools.islice(self._unwritten, REWRITE_STEP))
        self._unwritten -= tokens

        previous, self._position = self._position, Position(self._position.writer, self._position.number + 1)
        quotes = {token: _encode(self._quotes[token]) for token in tokens}
        try:
            found = await _write(self._lease, Batch(self._position, market_time_us, quotes, ranges))
        except RedisError:
            for token, (high, low) in ranges.items():
                self._widen(token, high, low)
            raise
        if found != _encode(previous):
            # Redis was wiped, restored from disk, or missed a batch.
            self._unwritten = self._quotes.keys() - tokens
            self._is_marked_complete = False
        if has_whole_market and not self._unwritten and not self._is_marked_complete:
            await redis.client().hset(quotes_key(), COMPLETE_FIELD, b"1")
            self._is_marked_complete = True

    def _widen(self, token: int, high: int, low: int) -> None:
        highest, lowest = self._ranges.get(token, (high, low))
        self._ranges[token] = (max(highest, high), min(lowest, low))


async def _write(lease: Lease, batch: Batch) -> object:
    """Returns the position that the hash held before."""
    fields: dict[Any, bytes] = {POSITION_FIELD: _encode(batch.position), **batch.quotes}
    async with lease.transaction() as pipeline:
        pipeline.hget(quotes_key(), POSITION_FIELD)
        pipeline.hset(quotes_key(), mapping=fields)
        pipeline.publish(batches_channel(), _encode(batch))
        return (await pipeline.execute())[1]
