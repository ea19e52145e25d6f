"""Invariants of iceberg, cover, stop, TTL and reduce-only orders."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from orders.gateway import fix
from orders.model.records import Order, Variety
from orders.model.states import FINAL, State
from risk.vocabulary import Product
from sandbox.exchange.core import state as exchange
from sandbox.simulation import require
from sandbox.simulation.oracle.facts import Account
from sandbox.simulation.venue import MEMBER


def check_legs(orders: Collection[Order], *, exchange_has_lied: bool) -> None:
    """Checks iceberg legs and stop-losses at every commit, so no crash can separate a fill from its child order."""
    for first in orders:
        if first.variety is Variety.ICEBERG and not first.parent_id:
            legs = [first, *_children(first, orders)]
            earned = 1 + sum(leg.state is State.COMPLETE and leg.has_next_leg for leg in legs)
            require(len(legs) == earned, f"The iceberg {first.order_id} has {len(legs)} legs, and has earned {earned}.")
            require(sum(leg.quantity for leg in legs) <= first.total_quantity, "An iceberg is larger than was asked.")
        elif first.is_cover_entry and not exchange_has_lied:
            legs = _children(first, orders)
            covered = sum(_filled(leg) if leg.state in FINAL else max(leg.total_quantity, _filled(leg)) for leg in legs)
            is_expired = any(leg.code == "EXPIRED" for leg in legs)
            bare, excused = first.filled_quantity - covered, _taken_over(first, orders)
            require(
                bare >= 0 and (is_expired or bare <= excused),
                f"Of {first.order_id}, {covered} have a stop, not all filled.",
            )


def open_order_violations(orders: Collection[Order], state: exchange.State) -> Iterator[str]:
    """Describes each open order whose terms at the exchange are wrong, which none may be once trading is quiet."""
    for order in orders:
        there = state.find_order(MEMBER, str(order.order_id))
        if order.state is not State.OPEN or there is None:
            continue
        terms = there.terms
        if (order.trigger, order.is_waiting, order.disclosed) != (terms.trigger, there.waiting, terms.disclosed):
            yield f"Order {order.order_id} differs there."
        if order.ttl_minutes and order.exchange_filled < order.quantity:
            yield f"Order {order.order_id} has outlived its time."
        if order.is_protecting and terms.quantity != order.total_quantity:
            yield f"The stop {order.order_id} is too small."
        if order.is_protecting and there.waiting and terms.trigger != order.stop:
            yield f"The stop {order.order_id} is astray."


def check_only_reduced(orders: dict[int, Order], state: exchange.State, mornings: Mapping[str, Account]) -> None:
    """Checks that no reduce-only order of these clients opened a position, replaying fills in the exchange's order."""
    positions = Counter[tuple[str, int, str]]()
    for client_id, account in mornings.items():
        positions.update({(client_id, *slot): each.quantity for slot, each in account.positions.items()})
    for fill in state.today.fills:
        request = state.today.by_id[fill.order_id].request
        order, sign = orders[int(request.cl_ord_id)], 1 if request.side == fix.Side.BUY else -1
        positions[key := (order.client_id, order.token, str(order.product))] += sign * fill.quantity
        is_promised = order.reduce_only and order.product is not Product.CNC  # which has holdings to sell as well
        is_broken = is_promised and order.client_id in mornings and positions[key] * sign > 0
        require(not is_broken, f"The reduce-only order {order.order_id} opened a position.")


def _taken_over(entry: Order, orders: Collection[Order]) -> int:
    """The most by which the planner may have shrunk a cover order's stop: the exits planned for its position since."""
    return sum(
        max(order.quantity, order.total_quantity)
        for order in orders
        if order.plan_id and order.reduce_only and order.updated_us >= entry.placed_us
        if (order.token, order.product) == (entry.token, entry.product) and order.side is not entry.side
    )


def _children(first: Order, orders: Collection[Order]) -> list[Order]:
    return [order for order in orders if order.parent_id == first.order_id]


def _filled(order: Order) -> int:
    return max(order.filled_quantity, order.exchange_filled)
