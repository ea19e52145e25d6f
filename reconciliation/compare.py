"""Compares our orders and trades with the exchange's, and with each other. Each difference is one sentence."""

from collections import Counter
from collections.abc import Collection, Iterator

from marketdata.venue_records import OrderRecord, TradeRecord
from orders.model.records import Order, Trade
from orders.model.states import FINAL, KITE_STATUS, UNSENT, State


def order_differences(ours: Collection[Order], theirs: Collection[OrderRecord]) -> Iterator[str]:
    unmatched = {record.cl_ord_id: record for record in theirs}
    for order in ours:
        record = unmatched.pop(str(order.order_id), None)
        if record is None:
            if order.exchange_order_id or order.state not in FINAL | UNSENT:
                yield f"Order {order.order_id} is {order.state} here, and unknown to the exchange."
            continue
        if record.received > 1:
            yield f"Order {order.order_id} reached the exchange {record.received} times."
        here = [order.client_id, order.token, str(order.side), KITE_STATUS[order.state], order.filled_quantity]
        there = [record.client, record.token, record.side, record.status, record.filled]
        if order.state is not State.REJECTED:
            here += order.quantity, order.price
            there += record.quantity, record.price
        if here != there:
            yield f"Order {order.order_id} is {here} here, and {there} at the exchange."
    for cl_ord_id in unmatched:
        yield f"Order {cl_ord_id} is at the exchange, and unknown here."


def trade_differences(ours: Collection[Trade], theirs: Collection[TradeRecord]) -> Iterator[str]:
    here = Counter(
        (t.trade_number, t.token, str(t.side), str(t.order_id), t.client_id, t.quantity, t.price) for t in ours
    )
    there = Counter((t.trade_number, t.token, str(t.side), t.cl_ord_id, t.client, t.quantity, t.price) for t in theirs)
    for trade in here - there:
        yield f"Trade {trade} is booked here, and not at the exchange."
    for trade in there - here:
        yield f"Trade {trade} is at the exchange, and not booked here."


def hold_differences(orders: Collection[Order], trades: Collection[Trade]) -> Iterator[str]:
    quantities, points = Counter[int](), Counter[int]()
    for trade in trades:
        quantities[trade.order_id] += trade.quantity
        points[trade.order_id] += trade.quantity * trade.price
    for order in orders:
        if (order.filled_quantity, order.filled_points) != (quantities[order.order_id], points[order.order_id]):
            yield f"Order {order.order_id} shows {order.filled_quantity} filled, which its trades do not add up to."
        if order.state in FINAL and order.held_quantity:
            yield f"Order {order.order_id} is {order.state}, and still holds margin for {order.held_quantity}."
        elif (order.held_quantity, order.held_price) != order.hold_needed():
            yield f"Order {order.order_id} holds margin for {order.held_quantity} at {order.held_price}, wrongly."
