import contextlib
import re
from collections.abc import Awaitable, Collection
from typing import Any

from redis import RedisError

from accounts.authentication import Login, caller_of, login_of
from common import database, degradation
from common.clock import timestamp_text
from common.errors import InputError
from common.web.hot import Request, Route
from common.wire.feed import Quote
from marketdata.prices import latest_quotes
from marketdata.ticker.account_messages import read_sequence
from orders import kite_format, services, updates
from orders.api import forms
from orders.commands import NO_SUCH_ORDER, Action, Cancel, Done, Enquiry, KillSwitch, Modify, Place, Withdraw
from orders.records import Actor, withdrawal_reference
from orders.rms import client
from orders.views import reader
from risk import kite_format as portfolio_format
from risk.funds import bank_accounts
from risk.terms import Product

_ORDER_ID = re.compile(r"\d{1,18}", re.ASCII)


async def place_order(request: Request, variety: str) -> dict[str, str]:
    login, form = await login_of(request), forms.Form(request.form())
    return await _submit(request, login, variety, form, forms.place(form, forms.variety(variety)))


async def modify_order(request: Request, variety: str, order_id: str) -> dict[str, str]:
    login, form = await login_of(request), forms.Form(request.form())
    return await _submit(request, login, variety, form, forms.modify(_order_id(order_id), form))


async def cancel_order(request: Request, variety: str, order_id: str) -> dict[str, str]:
    login, form = await login_of(request), forms.Form(request.query() + request.form())
    return await _submit(request, login, variety, form, Cancel(_order_id(order_id)))


async def order_book(request: Request) -> Any:
    return [kite_format.order(order) for order in await reader.orders((await login_of(request)).client_id)]


async def order_history(request: Request, order_id: str) -> Any:
    events = await reader.history((await login_of(request)).client_id, _order_id(order_id))
    if not events:
        raise services.as_error(NO_SUCH_ORDER)
    return kite_format.history(events)


async def order_updates(request: Request) -> Any:
    client_id = (await login_of(request)).client_id
    since = read_sequence(forms.Form(request.query()).required("since"))
    return [kite_format.order(event) for event in await updates.events_since(client_id, since)]


async def trade_book(request: Request) -> Any:
    return [kite_format.trade(trade) for trade in await reader.trades((await login_of(request)).client_id)]


async def order_trades(request: Request, order_id: str) -> Any:
    client_id = (await login_of(request)).client_id
    trades = await reader.trades(client_id, _order_id(order_id))
    if not trades and not await reader.history(client_id, _order_id(order_id)):
        raise services.as_error(NO_SUCH_ORDER)
    return [kite_format.trade(trade) for trade in trades]


async def positions(request: Request) -> Any:
    portfolio = await reader.portfolio((await login_of(request)).client_id)
    quotes = await _quotes({position.contract.token for position in portfolio.positions})
    return portfolio_format.positions(portfolio, quotes)


async def holdings(request: Request) -> Any:
    portfolio = await reader.portfolio((await login_of(request)).client_id)
    tokens = {holding.token for holding in portfolio.assets.balances.holdings}
    quotes = await _quotes(tokens | {each.contract.token for each in portfolio.positions if each.carried_quantity})
    return portfolio_format.holdings(portfolio, quotes)


async def funds(request: Request, segment: str | None = None) -> Any:
    portfolio = await reader.portfolio((await login_of(request)).client_id)
    on_margin = {
        each.contract.token for each in portfolio.positions if each.quantity and each.product is not Product.CNC
    }
    segments = portfolio_format.funds(portfolio, await _quotes(on_margin))
    if segment is None:
        return segments
    if segment not in segments:
        raise InputError("INVALID_FIELD", f"`segment` must be one of {', '.join(segments)}.")
    return segments[segment]


async def convert_position(request: Request) -> bool:
    login, form = await login_of(request), forms.Form(request.form())
    await _ask(request, login, form, forms.convert(form))
    return True


async def pledge(request: Request) -> bool:
    login, form = await login_of(request), forms.Form(request.query() + request.form())
    await _ask(request, login, form, forms.pledge(form, releases=request.scope["method"] == "DELETE"))
    return True


async def kill_switch(request: Request) -> bool:
    login, form = await login_of(request), forms.Form(request.query() + request.form())
    await _ask(request, login, form, KillSwitch(request.scope["method"] == "POST"))
    return True


async def withdraw(request: Request) -> dict[str, str]:
    login, form = await login_of(request), forms.Form(request.form())
    amount_paise = forms.amount_paise(form)
    account = await database.in_reading_thread(bank_accounts.verified, login.client_id, forms.bank_account(form))
    done = await _ask(request, login, form, Withdraw(amount_paise, account.pk))
    return {"reference": withdrawal_reference(login.client_id, done.order_id)}


async def market_status(request: Request) -> Any:
    situation = await client.ask(Enquiry((await login_of(request)).client_id))
    return {
        "market_time": timestamp_text(situation.market_us),
        "trading_date": situation.trading_date,
        "degradation": (await degradation.current()).name,
        "venues": {
            venue: {"phase": phase, "reachable": venue in situation.reachable}
            for venue, phase in situation.phases.items()
        },
    }


async def _submit(
    request: Request, login: Login, variety: str, form: forms.Form, action: Place | Modify | Cancel
) -> dict[str, str]:
    forms.variety(variety)
    return {"order_id": str((await _ask(request, login, form, action)).order_id)}


def _ask(request: Request, login: Login, form: forms.Form, action: Action) -> Awaitable[Done]:
    key, caller = forms.key(form, request.header(b"idempotency-key")), caller_of(request)
    if login.tag_as_key and not key and isinstance(action, Place) and action.tag:
        key = f"tag:{action.tag}"
    origin = services.origin(Actor.CLIENT, device=caller.device, address=caller.address)
    return services.submit(services.request_of(login, action, key=key, origin=origin))


def _order_id(text: str) -> int:
    if not _ORDER_ID.fullmatch(text):
        raise services.as_error(NO_SUCH_ORDER)
    return int(text)


async def _quotes(tokens: Collection[int]) -> dict[int, Quote]:
    """What a client holds is worth showing even when its prices are not to be had."""
    with contextlib.suppress(RedisError):
        return await latest_quotes(tokens)
    return {}


ROUTES = [
    Route("POST", "/orders/{variety}", place_order),
    Route("PUT", "/orders/{variety}/{order_id}", modify_order),
    Route("DELETE", "/orders/{variety}/{order_id}", cancel_order),
    Route("GET", "/orders", order_book),
    Route("GET", "/orders/updates", order_updates),
    Route("GET", "/orders/{order_id}", order_history),
    Route("GET", "/orders/{order_id}/trades", order_trades),
    Route("GET", "/trades", trade_book),
    Route("GET", "/portfolio/positions", positions),
    Route("GET", "/portfolio/holdings", holdings),
    Route("GET", "/user/margins", funds),
    Route("GET", "/user/margins/{segment}", funds),
    Route("PUT", "/portfolio/positions", convert_position),
    Route("POST", "/portfolio/pledges", pledge),
    Route("DELETE", "/portfolio/pledges", pledge),
    Route("POST", "/user/kill-switch", kill_switch),
    Route("DELETE", "/user/kill-switch", kill_switch),
    Route("POST", "/funds/withdraw", withdraw),
    Route("GET", "/market/status", market_status),
]
