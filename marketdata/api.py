"""Kite's three quote routes, and whether their prices are current."""

from collections.abc import Callable
from functools import partial
from typing import Any

from accounts.authentication import login_of
from common.clock import real_time_us, timestamp_text
from common.errors import InputError, UnavailableError
from common.venues import is_index, price_scale
from common.web.hot import Request, Route
from common.wire.feed import Level, Quote
from marketdata import prices
from marketdata.depth import five_levels
from marketdata.directory import Directory

Json = dict[str, Any]

_directory = Directory()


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


async def _quotes(describe: Callable[[Quote, int], Json], limit: int, request: Request) -> Json:
    await login_of(request)
    names = [value for field, value in request.query() if field == "i"]
    if not names:
        raise InputError("MISSING_FIELD", "`i` is required: name each instrument as in i=NSE:INFY.")
    if len(names) > limit:
        raise InputError("TOO_MANY_INSTRUMENTS", f"`i` is given {len(names)} times; this route takes {limit}.")
    tokens = await _directory.tokens(names)
    quotes = await prices.latest_quotes(tokens.values())
    if unquoted := set(tokens.values()) - quotes.keys():
        if not await prices.is_complete():
            raise UnavailableError("PRICES_UNAVAILABLE", "Prices have not yet arrived from the exchange. Try again.")
        # The hash may have been filled since the first look. What it still lacks has never had a price.
        quotes |= {token: Quote(token, 0, 0, 0) for token in unquoted} | await prices.latest_quotes(unquoted)
    return {name: describe(quotes[token], price_scale(token)) for name, token in tokens.items()}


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
    Route("GET", "/quote", partial(_quotes, _full, 500)),
    Route("GET", "/quote/ohlc", partial(_quotes, _ohlc, 1000)),
    Route("GET", "/quote/ltp", partial(_quotes, _ltp, 1000)),
]
