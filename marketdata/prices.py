"""Reads the latest quotes, which the feed handler keeps in Redis: one hash, and a channel of its changes."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from redis import RedisError

from common import redis
from common.coalescing import RequestCoalescer
from marketdata.feed.packets import Quote
from marketdata.health import FeedHealth
from marketdata.lockstep.follower import look, look_blocking
from marketdata.subscription import RETRY_S, dedicated_client, subscribed

logger = logging.getLogger(__name__)

# The hash has a field for each token, and these.
POSITION_FIELD = b"position"  # of the last batch written
HEALTH_FIELD = b"health"
COMPLETE_FIELD = b"complete"  # present while the hash holds every quote that the exchange has


class BatchPosition(NamedTuple):
    writer: str  # new each time a feed handler starts
    number: int

    def follows(self, other: "BatchPosition") -> bool:
        return self.writer == other.writer and self.number > other.number


class QuoteBatch(msgspec.Struct, array_like=True, gc=False):
    position: BatchPosition
    quotes: dict[int, bytes]  # each a `Quote` as MessagePack, so that a follower decodes only those it uses
    health: FeedHealth


PackedQuotes = Mapping[int, bytes | None]  # by token: its `Quote` as MessagePack, if it has one


class QuoteLookup(NamedTuple):
    """The result of one batched read of quotes. It includes other callers' tokens."""

    quotes: PackedQuotes
    edition: bytes | None  # of the instruments


_LOOK = "return {redis.call('GET', KEYS[2]), redis.call('HMGET', KEYS[1], '', unpack(cmsgpack.unpack(ARGV[1])))}"
_TOKENS_AT_ONCE = 2000
_NOWHERE = BatchPosition("", 0)
_decode_batch = msgspec.msgpack.Decoder(QuoteBatch).decode
_decode_quote = msgspec.msgpack.Decoder(Quote).decode
_recent_quote = lru_cache(maxsize=2048)(_decode_quote)


def quotes_key() -> str:
    return redis.key("quotes")


def batches_channel() -> str:
    return redis.key("quote-batches")


def edition_key() -> str:
    return redis.key("instruments-edition")


async def _fetch(questions: set[frozenset[int]]) -> QuoteLookup:
    tokens = [*frozenset().union(*questions)]
    await look(tokens)
    quotes: dict[int, bytes | None] = {}
    for first in range(0, len(tokens) or 1, _TOKENS_AT_ONCE):
        some = tokens[first : first + _TOKENS_AT_ONCE]
        names = msgspec.msgpack.encode([*map(str, some)])
        edition, (_, *found) = await redis.client().eval(_LOOK, 2, quotes_key(), edition_key(), names)
        quotes.update(zip(some, found, strict=True))
    return QuoteLookup(quotes, edition)


# Reads quotes for the routes, batching concurrent calls into one round trip. Raises `RedisError`.
fetch_quotes = RequestCoalescer(_fetch).ask


def unpacked(packed: PackedQuotes, tokens: Iterable[int]) -> dict[int, Quote]:
    """Decodes these tokens' quotes. A token with no quote is left out."""
    return {token: _recent_quote(quote) for token in tokens if (quote := packed.get(token))}


async def latest_quotes(tokens: Collection[int]) -> dict[int, Quote]:
    """Reads quotes from Redis, leaving out a token that has none. Raises `RedisError`."""
    return _decoded(await redis.client().hmget(quotes_key(), _fields(tokens))) if tokens else {}


def latest_quotes_blocking(tokens: Collection[int]) -> dict[int, Quote]:
    return _decoded(redis.blocking_client().hmget(quotes_key(), _fields(tokens))) if tokens else {}


def current_quotes_blocking(tokens: Collection[int]) -> dict[int, Quote]:
    """Reads quotes that a client is looking at, which a simulated exchange works out only then."""
    look_blocking(tokens)
    return latest_quotes_blocking(tokens)


def position_blocking() -> BatchPosition:
    """Returns the position of the last batch written."""
    return _position(redis.blocking_client().hget(quotes_key(), POSITION_FIELD))


async def health() -> FeedHealth:
    """Returns the feed's health as of the last batch written."""
    return _health(await redis.client().hget(quotes_key(), HEALTH_FIELD))


def health_blocking() -> FeedHealth:
    return _health(redis.blocking_client().hget(quotes_key(), HEALTH_FIELD))


async def is_complete() -> bool:
    """Returns whether Redis is fully loaded, so that a missing quote means that the exchange has none."""
    return await redis.client().hexists(quotes_key(), COMPLETE_FIELD)


def _position(packed: object) -> BatchPosition:
    return msgspec.msgpack.decode(packed, type=BatchPosition) if isinstance(packed, bytes) else _NOWHERE


def _health(packed: object) -> FeedHealth:
    return msgspec.msgpack.decode(packed, type=FeedHealth) if isinstance(packed, bytes) else FeedHealth()


def _fields(tokens: Collection[int]) -> list[bytes]:
    return [b"%d" % token for token in tokens]


def _decoded(values: list[Any]) -> dict[int, Quote]:
    return {quote.token: quote for quote in map(_decode_quote, filter(None, values))}


class PriceBoard:
    """Every quote in memory, for a long-lived process. `on_change` is given the tokens whose quotes changed."""

    def __init__(self, on_change: Callable[[list[int]], None] | None = None) -> None:
        self.loaded = asyncio.Event()
        self.health = FeedHealth()
        self._on_change = on_change
        self._quotes: dict[int, bytes] = {}
        self._position = _NOWHERE

    def get(self, token: int) -> Quote | None:
        """Returns a token's latest quote. Callers share it, so it must not be changed."""
        encoded = self._quotes.get(token)
        return None if encoded is None else _recent_quote(encoded)

    async def follow(self) -> None:
        """Follows the published quotes for ever. While Redis is down, it keeps the last prices that it knew."""
        was_following = True
        while True:
            try:
                async with subscribed(batches_channel()) as batches:
                    await self._load()
                    was_following = True
                    self.loaded.set()
                    async for encoded in batches:
                        self._apply(_decode_batch(encoded))
            except RedisError as error:
                if was_following:
                    logger.warning("Prices are frozen until Redis is back: %s", error)
                was_following = False
                self.loaded.set()
            await asyncio.sleep(RETRY_S)

    async def _load(self) -> None:
        async with dedicated_client() as client:
            fields: dict[Any, Any] = await client.hgetall(quotes_key())
        fields.pop(COMPLETE_FIELD, None)
        position, health = _position(fields.pop(POSITION_FIELD, None)), _health(fields.pop(HEALTH_FIELD, None))
        self._apply(QuoteBatch(position, {int(token): quote for token, quote in fields.items()}, health))

    def _apply(self, batch: QuoteBatch) -> None:
        position, quotes = batch.position, batch.quotes
        # Batches that queued up during a load are older than it, and so is a hash that Redis restored from disk.
        is_anothers = position.writer != self._position.writer
        if self._position.follows(position) or (is_anothers and batch.health.written_us < self.health.written_us):
            return
        self._position, self.health = position, batch.health
        known = self._quotes
        changed = [token for token, quote in quotes.items() if known.get(token) != quote] if self._on_change else []
        known.update(quotes)
        if self._on_change and changed:
            self._on_change(changed)
