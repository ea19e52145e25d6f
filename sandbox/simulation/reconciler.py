"""Sends the RMS what `reconciliation.intraday` would."""

from collections.abc import Callable

from orders.gateway import fix, messages
from orders.model.commands import Recheck
from orders.model.states import FINAL, State
from sandbox.exchange.control.views import member_records
from sandbox.simulation.database import Database
from sandbox.simulation.venue import MEMBER, Venue

AT_REST = FINAL | {State.OPEN, State.AMO_QUEUED, State.PLANNED}


def reconcile(database: Database, venue: Venue, send: Callable[[object], object]) -> bool:
    """Sends missed fills and rechecks to the RMS. Returns whether any difference remains."""
    booked = {(trade.trade_number, trade.side) for trade in database.trades}
    missed = [each for each in database.copies if (each.trade_number, each.side) not in booked]
    for each in missed:
        report = messages.to_report("drop copy", fix.decode(each.message))
        report.is_correction = True
        send(report)

    theirs = member_records(venue.state, MEMBER, open_only=True).orders
    there = {int(each.cl_ord_id): (each.quantity, each.price, each.filled, each.is_waiting) for each in theirs}
    is_unsettled = bool(missed or venue.delivery.unacknowledged or venue.delivery.held())
    for order in database.orders.values():
        terms = (order.quantity, order.price, order.exchange_filled, order.is_waiting)
        here = terms if order.state is State.OPEN else None
        if order.state not in AT_REST:
            is_unsettled = True
        elif here != there.get(order.order_id) or (
            order.state is State.NOT_PLACED and venue.state.find_order(MEMBER, str(order.order_id))
        ):
            send(Recheck(order.client_id, order.order_id))
            is_unsettled = True
    return is_unsettled
