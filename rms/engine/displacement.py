"""Cancels or reduces the stops and exits that are in the way of closing a position, and no more than it must."""

from collections.abc import Iterator

from msgspec.structs import replace

from orders.model.account import Account
from orders.model.records import SQUARE_OFF, Order, Variety
from orders.model.states import FINAL, Event, State
from risk.margin.risk_parameters import RiskParameters
from risk.vocabulary import Product, Side
from rms.engine import steps
from rms.engine.cancelling import REPLACED_BY_EXIT, cancel
from rms.engine.engine_state import EngineState
from rms.engine.routing import Lane, Router, exit_lane


def on_side(state: EngineState, account: Account, params: RiskParameters, product: Product, side: Side) -> list[Order]:
    """Returns the account's unfinished orders on one side of one position, oldest first."""
    key = params.isin or params.name
    return [
        order
        for order in account.orders.values()
        if order.side is side and order.product is product and not order.is_finished
        if ((its := state.params[order.exchange, order.symbol]).isin or its.name) == key
    ]


def position_to_close(account: Account, params: RiskParameters, product: Product, side: Side) -> int:
    """Returns the most that orders on that side could close between them, holdings included."""
    leg = account.portfolio.margins.leg(params, product)
    held = leg.buying if side is Side.BUY else leg.selling
    return (
        0 if product is Product.CNC and side is Side.BUY else account.portfolio.closable(params, product, side) + held
    )


def is_protective_stop(state: EngineState, account: Account, order: Order) -> bool:
    """Returns whether the order is a live stop on a position that the account has."""
    params = state.params[order.exchange, order.symbol]
    is_stop = order.trigger > 0 or order.is_protecting
    return is_stop and order.state not in FINAL and position_to_close(account, params, order.product, order.side) > 0


def crossing(account: Account, order: Order) -> list[Order]:
    """Returns the account's own orders that this one would trade with, which makes the exchange cancel it."""
    return [each for each in account.orders.values() if each.crosses(order) and not each.is_protecting]


def left_to_close(state: EngineState, account: Account, exit_: Order) -> int:
    """Returns how much of an exit's position is not already being closed by orders that it may not displace."""
    params = state.params[exit_.exchange, exit_.symbol]
    others = on_side(state, account, params, exit_.product, exit_.side)
    fixed = sum(each.held_quantity for each in others if not _can_give_way(state, each, exit_))
    return position_to_close(account, params, exit_.product, exit_.side) - fixed


def displace_for_exit(state: EngineState, router: Router, account: Account, exit_: Order) -> None:
    """Cancels or reduces the orders in an exit's way, unless that has been asked for already."""
    reason = SQUARE_OFF if exit_lane(exit_) is Lane.BROKER else REPLACED_BY_EXIT
    trim(state, router, *_in_the_way(state, account, exit_, exit_.quantity), reason)


def displaced(state: EngineState, account: Account, exit_: Order, quantity: int) -> list[tuple[Order, int]]:
    """Returns the quantity that each order would release to make way for an exit of that quantity."""
    movable, excess = _in_the_way(state, account, exit_, quantity)
    cuts = {order.order_id: cut for order, cut in _cuts(movable, excess)}
    return [(each, each.held_quantity - _will_hold(each) + cuts.get(each.order_id, 0)) for each in movable]


def trim(state: EngineState, router: Router, orders: list[Order], excess: int, reason: str) -> None:
    """Takes `excess` off the orders, first to last. One that is only partly in excess is modified if it can be."""
    for order, cut in _cuts(orders, excess):
        _reduce(state, router, order, cut, reason)


def cancel_stops_of_tag(state: EngineState, router: Router, account: Account, exit_: Order) -> None:
    """Cancels a tag's stops once its whole position is being closed, or they would close another tag's."""
    built = account.tagged.get((exit_.tag, (exit_.exchange, exit_.symbol, exit_.product)), 0)
    if 0 < built * (-1 if exit_.side is Side.BUY else 1) <= exit_.total_quantity:
        others = on_side(state, account, state.params[exit_.exchange, exit_.symbol], exit_.product, exit_.side)
        stops = [each for each in others if each.tag == exit_.tag and each.is_waiting and each is not exit_]
        trim(state, router, stops, sum(map(_will_hold, stops)), REPLACED_BY_EXIT)


def _in_the_way(state: EngineState, account: Account, exit_: Order, quantity: int) -> tuple[list[Order], int]:
    """Returns the orders to displace and their excess quantity. The exit's own tag goes first, and stops last."""
    params = state.params[exit_.exchange, exit_.symbol]
    others = [each for each in on_side(state, account, params, exit_.product, exit_.side) if each.held_quantity]
    room = position_to_close(account, params, exit_.product, exit_.side) - quantity
    movable = [each for each in others if _can_give_way(state, each, exit_)]
    movable.sort(key=lambda each: (each.tag != exit_.tag, each.trigger > 0, -each.order_id))
    return movable, sum(map(_will_hold, others)) - room


def _cuts(orders: list[Order], excess: int) -> Iterator[tuple[Order, int]]:
    for order in orders:
        if (cut := min(excess, _will_hold(order))) > 0:
            excess -= cut
            yield order, cut


def _can_give_way(state: EngineState, order: Order, exit_: Order) -> bool:
    is_spent = order.state in FINAL or order.exchange_filled >= order.quantity
    return not (is_spent or order.plan_id == exit_.plan_id or steps.is_exiting_at_market(state, order))


def _will_hold(order: Order) -> int:
    """Returns the quantity that the order will hold once its pending changes are confirmed."""
    if order.state not in FINAL and (order.cancel_wanted or order.state is State.CANCEL_PENDING):
        return 0
    if order.state in FINAL or not (order.is_protecting or order.asked_quantity):
        return order.held_quantity
    return max(0, (order.total_quantity if order.is_protecting else order.asked_quantity) - order.filled_quantity)


def _reduce(state: EngineState, router: Router, order: Order, cut: int, reason: str) -> None:
    is_plain = order.variety in (Variety.REGULAR, Variety.AMO) and not order.disclosed
    if order.is_protecting:
        order.total_quantity -= cut
        state.record(order, Event.STOP_CHANGED, order.state, order.code, order.message)
        state.pending_follow_up[order.order_id] = order
    elif cut < _will_hold(order) and is_plain and order.state is State.OPEN and order.code != "MODIFY_FAILED":
        router.modify(order, replace(order, quantity=order.quantity - cut), state.now_us, Lane.EXIT)
    else:
        cancel(state, router, order, reason)
