"""Kite's three quote routes, and the feed status route."""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
from cachetools import FIFOCache

from accounts.authentication import login_of
from common.clock import real_time_us, timestamp_text
from common.errors import InputError, UnavailableError
from common.http import envelope
from common.http.hot import Request, Route
from marketdata import prices
from marketdata.depth import five_levels
from marketdata.feed.packets import Level, Quote
from marketdata.token_cache import TokenCache
from marketdata.venues import is_index, price_scale

Json = dict[str, Any]
Describe = Callable[[Quote, int], Json]

MAX_KEPT_BYTES = 64 * 1024 * 1024


def _ltp(quote: Quote, scale: int) -> Json:
    return {"instrument_token": quote.token, "last_price": quote.last_price / scale}


def _ohlc(quote: Quote, scale: int) -> Json:
    return _ltp(quote, scale) | {
        "ohlc": {
            "open": quote.open / scale,
            "high": quote.high / scale,
            "low": quote.low / scale,
            "close": quote.previous_close / scale,
        }
    }


def _full(quote: Quote, scale: int) -> Json:
    common = _ohlc(quote, scale) | {
        "timestamp": _time(quote.updated_us),
        "net_change": (quote.last_price - quote.previous_close) / scale if quote.previous_close else 0.0,
    }
    if is_index(quote.token):
        return common
    return common | {
        "last_trade_time": _time(quote.last_trade_us),
        "last_quantity": quote.last_quantity,
        "buy_quantity": quote.buy_quantity,
        "sell_quantity": quote.sell_quantity,
        "volume": quote.volume,
        "average_price": quote.average_price / scale,
        "oi": quote.open_interest,
        "oi_day_high": quote.open_interest_high,
        "oi_day_low": quote.open_interest_low,
        "lower_circuit_limit": quote.lower_band / scale,
        "upper_circuit_limit": quote.upper_band / scale,
        "depth": {"buy": _side(quote.bids, scale), "sell": _side(quote.asks, scale)},
    }


def _time(time_us: int) -> str | None:
    return timestamp_text(time_us) if time_us else None


def _side(levels: tuple[Level, ...], scale: int) -> list[Json]:
    return [
        {"price": price / scale, "quantity": quantity, "orders": orders}
        for price, quantity, orders in five_levels(levels)
    ]


@lru_cache(maxsize=20_000)
def _rendered(describe: Describe, packed: bytes) -> msgspec.Raw:
    quote = msgspec.msgpack.decode(packed, type=Quote)
    return msgspec.Raw(msgspec.json.encode(describe(quote, price_scale(quote.token))))


class _Query:
    """A cached quote request: its instruments and its last reply. Programs repeat the same request many times."""

    def __init__(self, directory: TokenCache, named: dict[str, int], text_length: int) -> None:
        self.size = 1000 + text_length + 2000 * len(named)  # in bytes, with its reply
        self.edition, self.expires_at = directory.edition, directory.expires_at
        self.named = named
        self.tokens = frozenset(named.values())
        self.quotes: list[bytes | None] | None = None
        self.reply = b""


class _Quotes:
    """Serves one quote route. Each request reads Redis, so a reply is never older than the feed handler's prices."""

    _directory = TokenCache(None)
    _queries: FIFOCache[tuple[Describe, bytes], _Query] = FIFOCache(MAX_KEPT_BYTES, lambda query: query.size)

    def __init__(self, describe: Describe, limit: int) -> None:
        self._describe = describe
        self._limit = limit

    async def answer(self, request: Request) -> bytes:
        await login_of(request)
        while True:
            query = self._queries.get((self._describe, request.scope["query_string"]))
            if query is None or query.edition != self._directory.edition or time.monotonic() > query.expires_at:
                query = await self._parse_query(request)
            packed, edition = await prices.fetch_quotes(query.tokens)
            if edition == query.edition:
                break
            if edition != self._directory.edition:
                _Quotes._directory = TokenCache(edition)

        quotes = [*map(packed.__getitem__, query.named.values())]
        if quotes != query.quotes:
            whole = quotes if all(quotes) else await _with_the_unquoted(query)
            shown = {name: _rendered(self._describe, quote) for name, quote in zip(query.named, whole, strict=True)}
            query.reply, query.quotes = envelope.success(shown), quotes if whole is quotes else None
        return query.reply

    async def _parse_query(self, request: Request) -> _Query:
        names = [value for field, value in request.query() if field == "i"]
        if not names:
            raise InputError("MISSING_FIELD", "`i` is required: name each instrument as in i=NSE:INFY.")
        if len(names) > self._limit:
            raise InputError(
                "TOO_MANY_INSTRUMENTS", f"`i` is given {len(names)} times; this route takes {self._limit}."
            )
        if self._directory.needs_refresh:
            _Quotes._directory = TokenCache(self._directory.edition)
        directory, text = self._directory, request.scope["query_string"]
        query = _Query(directory, await directory.tokens(names), len(text))
        self._queries[self._describe, text] = query
        return query


async def _with_the_unquoted(query: _Query) -> list[bytes | None]:
    if not await prices.is_complete():
        raise UnavailableError("PRICES_UNAVAILABLE", "Prices have not yet arrived from the exchange. Try again.")
    # The hash may have been filled since the first look. What it still lacks has never had a price.
    packed = (await prices.fetch_quotes(query.tokens)).quotes
    return [packed[token] or msgspec.msgpack.encode(Quote(token, 0, 0, 0)) for token in query.named.values()]


async def _feed(request: Request) -> Json:
    await login_of(request)
    health = await prices.health()
    is_delayed = health.is_delayed(real_time_us())
    return {
        "delayed": is_delayed,
        "since": _time(health.market_time_us) if is_delayed else None,
        "instruments": [{"instrument_token": token, "since": _time(since)} for token, since in health.silent.items()],
    }


ROUTES = [
    Route("GET", "/market/feed", _feed),
    Route("GET", "/quote", _Quotes(_full, 500).answer),
    Route("GET", "/quote/ohlc", _Quotes(_ohlc, 1000).answer),
    Route("GET", "/quote/ltp", _Quotes(_ltp, 1000).answer),
]
