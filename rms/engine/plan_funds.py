"""Waives a closing order's margin when the rest of its plan will free the funds, and detects when that fails."""

from collections import Counter
from collections.abc import Iterable

from orders.model.account import Account
from orders.model.exiting import Cut
from orders.model.records import OWN_KEY_PREFIX, Order
from risk.margin.risk_parameters import RiskParameters
from risk.portfolio import Portfolio, close_only, insufficient_funds
from risk.vocabulary import RiskRejection
from rms.engine import checks, displacement, steps
from rms.engine.engine_state import EngineState

_RELIED_ON = f"{OWN_KEY_PREFIX}relied-on:"
_KEY_LIFETIME_S = 24 * 3600


def hold(state: EngineState, account: Account, params: RiskParameters, order: Order) -> RiskRejection | None:
    """Checks a delayed order and holds its margin, unless its plan lets the margin be waived."""
    is_exit = order.quantity <= account.portfolio.closable(params, order.product, order.side)
    if order.is_square_off:
        refusal = account.try_hold(order, params, order.quantity, order.worst_price, state.prices)
        lacks_only_funds = refusal is not None
    else:
        refusal = checks.recheck_and_hold(state, account, params, order)
        lacks_only_funds = order.checks & (checks.LIMITS | checks.FUNDS) == checks.LIMITS
    if not (lacks_only_funds and is_exit and order.plan_id) or funds_rejection(state, account, order):
        return refusal
    order.is_margin_waived = True
    return None


def funds_rejection(
    state: EngineState, account: Account, order: Order, cuts: list[Cut] | None = None
) -> RiskRejection | None:
    """Returns a rejection if the account would lack funds once this order and its plan's offsetting ones filled.

    `cuts` are those that make way for the order, if the caller has them already.
    """
    if not (state.params[order.exchange, order.symbol].contract.expiry or account.portfolio.is_unusual):
        return None
    others = (each for each in account.plan_of(order) if each is not order and steps.may_rely_on(state, order, each))
    closing = [order, *(each for each in others if steps.will_soon_close(state, account, each))]
    trial = _without_their_holds(state, account, closing, cuts)
    now = trial.value(state.prices)
    close(state, trial, closing)
    then = trial.value(state.prices)
    if now.close_only and then.leaves_shares_missing(now):
        return close_only(now.close_only)
    if then.cash >= now.cash or (then.cash >= 0 and not now.close_only):
        return None
    return close_only(now.close_only) if now.close_only else insufficient_funds(now.cash - then.cash, 0, now.cash)


def close(state: EngineState, trial: Portfolio, orders: Iterable[Order]) -> None:
    """Changes a copy of a portfolio as if those orders had filled at the last price."""
    for order in orders:
        trial.close(*steps.closing(state, order), state.prices[order.token])


def note_ending(state: EngineState, account: Account, ended: Order) -> None:
    """Records that an ended order's plan is relied on, since the order itself will soon leave memory."""
    if (key := f"{_RELIED_ON}{ended.plan_id}") not in account.keys and is_relied_on(account, ended):
        # A plan has no row of its own. A key commits with the order's last event, and so survives a restart.
        state.remember(account, key, _KEY_LIFETIME_S)


def is_relied_on(account: Account, order: Order) -> bool:
    """Returns whether an order of the plan has traded on waived margin, and so relies on the orders that remain."""
    has_traded = order.filled_quantity > 0 and order.is_margin_waived
    return has_traded or f"{_RELIED_ON}{order.plan_id}" in account.keys


def _without_their_holds(
    state: EngineState, account: Account, closing: list[Order], cuts_for_first: list[Cut] | None
) -> Portfolio:
    """Copies the portfolio without the holds of these orders, or of the stops and targets that they will replace."""
    releases = [(each, each.held_quantity) for each in closing]
    unsent, last = Counter[int](), dict[int, Order]()
    for order in closing:
        if order.reduce_only and not order.held_quantity:
            position = id(account.portfolio.margins.leg(state.params[order.exchange, order.symbol], order.product))
            unsent[position] += order.quantity
            last[position] = order
    for position, order in last.items():
        known = cuts_for_first if order is closing[0] else None
        cuts = known or displacement.displaced(state, account, order, unsent[position])
        releases += [(cut.order, cut.released) for cut in cuts]
    trial = account.portfolio.copy()
    for order, quantity in releases:
        if quantity:
            params = state.params[order.exchange, order.symbol]
            trial.hold(params, order.product, order.side, -quantity, order.held_price)
    return trial
