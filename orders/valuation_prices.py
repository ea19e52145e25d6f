"""Gets the prices to value an account at outside the RMS, by the same rules as inside it."""

from collections.abc import Collection
from contextlib import suppress

import msgspec
from redis import RedisError

from common.clock import real_time_us
from common.db import aio
from marketdata import prices
from marketdata.feed.packets import Quote
from marketdata.health import FeedHealth
from orders import selectors
from orders.model.numbering import PARTITIONS
from risk.last_prices import LastPrices, is_stale


def last_prices(tokens: Collection[int]) -> LastPrices:
    """Returns the prices of those tokens alone. If Redis is down they are the stored ones, marked stale."""
    quotes, health = dict[int, Quote](), FeedHealth()
    with suppress(RedisError):
        quotes, health = prices.current_quotes_blocking(tokens), prices.health_blocking()
    day, now_us = selectors.day_of(range(PARTITIONS)), real_time_us()
    market_us = now_us + (day.clock_offset_us if day else 0)
    remembered = selectors.remembered_quotes(day, tokens)
    return LastPrices(quotes.get, remembered, is_stale=is_stale(health, now_us, market_us))


async def with_remembered(packed: prices.PackedQuotes, tokens: Collection[int]) -> prices.PackedQuotes:
    """Returns the feed's quotes, and for each token that it lacks the last price that the RMS saw."""
    if all(map(packed.get, tokens)):
        return packed
    found = await aio.in_reading_thread(_remembered, [token for token in tokens if not packed.get(token)])
    return {token: packed.get(token) or found.get(token) for token in tokens}


def _remembered(tokens: Collection[int]) -> dict[int, bytes]:
    quotes = selectors.remembered_quotes(selectors.day_of(range(PARTITIONS)), tokens)
    return {token: msgspec.msgpack.encode(quote) for token, quote in quotes.items()}
