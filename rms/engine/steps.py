"""Decides which of a plan's orders must wait for which, and whether one can be sent at all."""

from marketdata.venues import Phase
from orders.model import exiting
from orders.model.account import Account
from orders.model.plan_steps import Step, family_of, step_for
from orders.model.records import Order
from orders.model.states import UNSENT, State
from risk.day_trades import intraday_rejection, same_day_rejection
from risk.margin.risk_parameters import RiskParameters
from risk.valuation import expiry_not_settled
from risk.vocabulary import BUY, MIS, Product, RiskRejection
from rms.engine import checks
from rms.engine.engine_state import EngineState
from rms.engine.routing import Router


def step_of(state: EngineState, order: Order) -> Step:
    return step_for(state.params[order.exchange, order.symbol].contract, order.side)


def depends_on(state: EngineState, order: Order, other: Order) -> bool:
    """Returns whether an unsent order is to go only as far as another of its plan fills."""
    if order.plan_id != other.plan_id or order.state not in (State.RECEIVED, State.PLANNED):
        return False
    its_step = step_of(state, other)
    return its_step < step_of(state, order) and (its_step is Step.BUY_OPTIONS or _are_family(state, order, other))


def must_wait(state: EngineState, account: Account, order: Order) -> bool:
    """Returns whether the order waits for an earlier step, or for another plan's exit that it may be hedging."""
    if any(depends_on(state, order, other) for other in account.plan_of(order)):
        return True
    return order.reduce_only and any(
        is_exiting_at_market(state, other) or (other.state not in UNSENT and will_soon_close(state, account, other))
        for other in account.reduce_only_orders.values()
        if other.plan_id not in (0, order.plan_id) and other.reduce_only and other.product is order.product
        if step_of(state, other) < step_of(state, order) and _are_family(state, order, other)
    )


def hedges_orders_in_the_way(state: EngineState, account: Account, order: Order) -> bool:
    """Returns whether another exit of the same step has yet to cancel orders that could reverse its position."""
    return any(
        account.portfolio.margins.leg(state.params[other.exchange, other.symbol], other.product).closable(other.side)
        < 0
        for other in account.plan_of(order)
        if other.reduce_only and other.state in (State.RECEIVED, State.PLANNED)
        if other.token != order.token and other.product is order.product
        if step_of(state, other) is step_of(state, order) and _are_family(state, order, other)
    )


def offset(state: EngineState, order: Order, other: Order) -> bool:
    """Returns whether the two orders' positions can lower each other's margin or delivery."""
    one, two = state.params[order.exchange, order.symbol], state.params[other.exchange, other.symbol]
    return _are_family(state, order, other) or delivers_today(one, two) or delivers_today(two, one)


def may_rely_on(state: EngineState, order: Order, other: Order) -> bool:
    """Returns whether an order may count on what another of its plan will free.

    One sale of options never needs another to be safe, unless a call's and a put's deliveries cancel out today.
    """
    if step_of(state, order) is step_of(state, other) is Step.SELL_OPTIONS:
        both = [state.params[each.exchange, each.symbol] for each in (order, other)]
        delivered = {each.contract.instrument_type for each in both if each.delivery and not each.delivery.days_left}
        return delivered == {"CE", "PE"} and offset(state, order, other)
    return offset(state, order, other)


def delivers_today(derivative: RiskParameters, share: RiskParameters) -> bool:
    if (delivery := derivative.delivery) is None or delivery.days_left or share.contract.expiry:
        return False
    return share.isin == delivery.isin if share.isin else share.name == delivery.share


def will_soon_close(state: EngineState, account: Account, order: Order) -> bool:
    """Returns whether a planned order closes a position, at a price that the market is at or beyond."""
    params, product, quantity = closing(state, order)
    held = account.portfolio.margins.leg(params, product).quantity
    if order.trigger or order.cancel_reason or quantity * held <= 0 or abs(quantity) > abs(held):
        return False
    is_priced_later = order.protection_bp > 0 and order.state in UNSENT
    return is_priced_later or not order.is_left_behind(state.prices[order.token])


def closing(state: EngineState, order: Order) -> tuple[RiskParameters, Product, int]:
    """Returns the contract, product and quantity that an order has yet to close, negative for a short position."""
    left = order.quantity - order.filled_quantity
    return state.params[order.exchange, order.symbol], order.product, -left if order.side is BUY else left


def unfilled(ended: Order) -> int:
    """Returns an ended order's unfilled quantity, with that of the iceberg legs that will now not follow it."""
    if ended.legs and not (ended.state is State.COMPLETE and ended.has_next_leg):
        return ended.quantity - ended.filled_quantity + ended.remaining_quantity
    return ended.quantity - ended.filled_quantity


def is_exiting_at_market(state: EngineState, order: Order) -> bool:
    return exiting.is_exiting_at_market(state.accounts[order.client_id], order, state.prices)


def is_left_behind(state: EngineState, order: Order) -> bool:
    return exiting.is_left_behind(order, state.prices)


def why_left_to_settle(
    state: EngineState, account: Account, params: RiskParameters, product: Product
) -> RiskRejection | None:
    """Returns why no order can close the position today: its contract has expired, or its trades settle gross."""
    position = account.portfolio.positions.get((*params.name, product))
    if 0 < params.stops_trading_us <= state.market_us or (position and position.awaits_settlement):
        return expiry_not_settled(params.contract.symbol)
    if params.settles_gross and product is MIS:
        return intraday_rejection(params)
    return (
        same_day_rejection(params) if params.settles_gross and account.portfolio.unsellable(params, product) else None
    )


def sending_rejection(
    state: EngineState, router: Router, params: RiskParameters, *, is_at_market: bool = True
) -> RiskRejection | None:
    """Returns why the exchange could not take an order in this contract now, if it could not."""
    contract, quote = params.contract, state.prices.quote(params.contract.token)
    venue, phase = contract.exchange, state.phases.get(contract.exchange)
    if rejection := checks.market_rejection(state, venue, 0, None):
        return rejection
    if quote and quote.is_halted:
        return RiskRejection("MARKET_HALTED", f"{venue} has halted trading in {contract.symbol}.")
    if phase is Phase.BUFFER or (phase is Phase.PRE_OPEN and contract.strike):
        return RiskRejection("MARKET_CLOSED", f"{venue} takes no orders in {contract.symbol} until it opens.")
    if venue not in router.lines.reachable_venues():
        return RiskRejection("NOT_SENT", f"No line to {venue} is up.")
    if is_at_market and not (quote and quote.last_price):
        return RiskRejection("NO_PRICE", f"{contract.symbol} has no last price, which an order at the market needs.")
    return None


def _are_family(state: EngineState, order: Order, other: Order) -> bool:
    one, two = state.params[order.exchange, order.symbol], state.params[other.exchange, other.symbol]
    return one.contract.expiry is not None and family_of(one) == family_of(two)
