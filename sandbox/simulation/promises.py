"""What each variety of order promises."""

from collections import Counter
from collections.abc import Collection

from common.wire import fix
from orders.records import Order, Variety
from orders.states import FINAL, State
from risk.terms import Product
from sandbox.exchange.core import state as exchange
from sandbox.simulation import require
from sandbox.simulation.venue import MEMBER


def check_legs(orders: Collection[Order], *, exchange_has_lied: bool) -> None:
    """True of every commit, so that no crash can come between a fill and the order that it calls for."""
    for first in orders:
        if first.variety is Variety.ICEBERG and not first.parent_id:
            legs = [first, *_children(first, orders)]
            earned = 1 + sum(leg.state is State.COMPLETE and leg.has_next_leg for leg in legs)
            require(len(legs) == earned, f"The iceberg {first.order_id} has {len(legs)} legs, and has earned {earned}.")
            require(sum(leg.quantity for leg in legs) <= first.total_quantity, "An iceberg is larger than was asked.")
        elif first.is_cover_entry and not exchange_has_lied:
            legs = _children(first, orders)
            covered = sum(_filled(leg) if leg.state in FINAL else leg.total_quantity for leg in legs)
            require(covered == first.filled_quantity, f"Of {first.order_id}, {covered} have a stop, not all filled.")


def check_at_rest(orders: dict[int, Order], state: exchange.State, *, exchange_has_lied: bool) -> None:
    for order in orders.values():
        there = state.find_order(MEMBER, str(order.order_id))
        if order.state is State.OPEN and there is not None:
            is_same = (order.trigger, order.is_waiting) == (there.terms.trigger, there.waiting)
            require(is_same and order.disclosed == there.terms.disclosed, f"Order {order.order_id} differs there.")
            is_awaited = order.exchange_filled >= order.quantity
            require(is_awaited or not order.ttl_minutes, f"Order {order.order_id} has outlived its time.")
            if order.is_protecting:
                require(there.terms.quantity == order.total_quantity, f"The stop {order.order_id} is too small.")
                require(not there.waiting or there.terms.trigger == order.stop, f"The stop {order.order_id} is astray.")
    if not exchange_has_lied:
        _check_only_reduced(orders, state)


def _check_only_reduced(orders: dict[int, Order], state: exchange.State) -> None:
    """In the order in which the exchange made the trades."""
    positions = Counter[tuple[str, Product]]()
    for fill in state.today.fills:
        request = state.today.by_id[fill.order_id].request
        order, sign = orders[int(request.cl_ord_id)], 1 if request.side == fix.Side.BUY else -1
        positions[order.client_id, order.product] += sign * fill.quantity
        has_opened = positions[order.client_id, order.product] * sign > 0
        is_promised = order.reduce_only and order.product is not Product.CNC  # which has holdings to sell as well
        require(not (is_promised and has_opened), f"The reduce-only order {order.order_id} opened a position.")


def _children(first: Order, orders: Collection[Order]) -> list[Order]:
    return [order for order in orders if order.parent_id == first.order_id]


def _filled(order: Order) -> int:
    return max(order.filled_quantity, order.exchange_filled)
