"""The client's holdings, whole and in brief."""

import contextlib
from collections.abc import Collection
from typing import Any

from redis import RedisError

from accounts.authentication import login_of
from common.web.hot import Request, Route
from common.wire.feed import Quote
from marketdata.prices import latest_quotes
from orders import kite_format
from orders.views import reader
from risk import kite_format as portfolio_format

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


async def quotes_if_any(tokens: Collection[int]) -> dict[int, Quote]:
    """What a client holds is worth showing even when its prices are not to be had."""
    with contextlib.suppress(RedisError):
        return await latest_quotes(tokens)
    return {}


ROUTES = [
    Route("GET", "/portfolio/holdings", holdings),
    Route("GET", "/portfolio/holdings/compact", compact),
    Route("GET", "/portfolio/holdings/summary", summary),
]
