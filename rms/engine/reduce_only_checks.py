"""Ensures that a reduce-only order, or a cover order's stop leg, never opens or reverses a position.

Cancelling such an order once the position has gone would be too late, since it could fill first. So while one is live,
all the orders on its side together may not exceed the position. They can then fill in any order.
"""

from common.money import grouped
from orders.model.account import Account
from orders.model.records import Order
from orders.model.varieties import opposite
from risk.margin.risk_parameters import RiskParameters
from risk.vocabulary import Product, RiskRejection, Side
from rms.engine.engine_state import EngineState


def order_rejection(
    state: EngineState, account: Account, params: RiskParameters, order: Order, *, is_exit: bool
) -> RiskRejection | None:
    portfolio, product = account.portfolio, order.product
    if order.is_cover_entry and portfolio.closable(params, product, opposite(order.side)) < 0:
        message = f"A cover order cannot be placed against an opposite {product} position or order in {order.symbol}."
        return RiskRejection("COVER_OPPOSED", message)
    if any(each.is_square_off and each.crosses(order) for each in account.reduce_only_orders.values()):
        return RiskRejection("SQUARING_OFF", f"It would trade with the broker's square-off of {order.symbol}.")
    if is_exit:
        return None
    if order.reduce_only:
        free = max(0, portfolio.closable(params, product, order.side)) + order.held_quantity
        wanted = order.quantity - order.filled_quantity
        return RiskRejection(
            "REDUCE_ONLY",
            f"A reduce-only order for {grouped(wanted)} would open a position: "
            f"{grouped(free)} can be closed, after your other open orders.",
            {"required": wanted, "available": free},
        )
    return excess_rejection(state, account, params, product, order.side)


def excess_rejection(
    state: EngineState, account: Account, params: RiskParameters, product: Product, side: Side
) -> RiskRejection | None:
    """Rejects a change that would take more from a position than its reduce-only and cover orders leave."""
    for guard in account.reduce_only_orders.values():
        its, its_side = state.params[guard.exchange, guard.symbol], guard.side
        if guard.is_cover_entry:
            its_side = opposite(its_side)
        if (its_side, guard.product, its.isin or its.name) == (side, product, params.isin or params.name):
            kind = "cover" if guard.stop or guard.is_protecting else "reduce-only"
            return RiskRejection(
                "POSITION_RESERVED",
                f"With this, the {kind} order {guard.order_id} could open a position. Cancel that order first.",
                {"order_id": str(guard.order_id)},
            )
    return None
