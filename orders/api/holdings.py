"""The holdings endpoints."""

from collections.abc import Collection
from typing import Any

from django.core.cache import cache
from redis import RedisError

from accounts.authentication import login_of
from common.db import aio
from common.http.hot import Request, Route
from marketdata import prices, venue
from marketdata.feed.packets import Quote
from marketdata.venue_records import AUCTION_VENUE, AuctionRecord
from orders import kite_format
from orders.cache import reader
from risk import kite_format as portfolio_format

AUCTIONS_FRESH_S = 1
_COMPACT = ("exchange", "tradingsymbol", "instrument_token", "t1_quantity", "quantity")


async def holdings(request: Request) -> list[dict[str, Any]]:
    portfolio = await reader.portfolio((await login_of(request)).client_id)
    tokens = {holding.token for holding in portfolio.assets.balances.holdings}
    tokens |= {each.contract.token for each in portfolio.positions if each.carried_quantity}
    return portfolio_format.holdings(portfolio, await quotes_if_any(tokens))


async def compact(request: Request) -> list[dict[str, Any]]:
    portfolio = await reader.portfolio((await login_of(request)).client_id)
    return [{name: row[name] for name in _COMPACT} for row in portfolio_format.holdings(portfolio, {})]


async def summary(request: Request) -> dict[str, float]:
    return kite_format.holdings_summary(await holdings(request))


async def auctions(request: Request) -> list[dict[str, Any]]:
    """Lists the running auctions in shares that the client holds."""
    held = await holdings(request)
    running = {each.symbol: each for each in await aio.in_reading_thread(_running_auctions)} if held else {}
    return [
        row | {"exchange": AUCTION_VENUE, "instrument_token": auction.token, "auction_number": str(auction.number)}
        for row in held
        if row["quantity"] and (auction := running.get(row["tradingsymbol"]))
    ]


def _running_auctions() -> list[AuctionRecord]:
    return cache.get_or_set("running auctions", venue.current().auctions, AUCTIONS_FRESH_S) or []


async def packed_if_any(tokens: frozenset[int]) -> prices.PackedQuotes:
    """Returns packed quotes, or none if Redis is down, so that holdings can still be shown."""
    try:
        return (await prices.fetch_quotes(tokens)).quotes if tokens else {}
    except RedisError:
        return {}


async def quotes_if_any(tokens: Collection[int]) -> dict[int, Quote]:
    return prices.unpacked(await packed_if_any(frozenset(tokens)), tokens)


ROUTES = [
    Route("GET", "/portfolio/holdings", holdings),
    Route("GET", "/portfolio/holdings/compact", compact),
    Route("GET", "/portfolio/holdings/summary", summary),
    Route("GET", "/portfolio/holdings/auctions", auctions),
]
