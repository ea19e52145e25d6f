"""What the clients were told, against what the exchange's journal says happened."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from common.wire.records import Records
from sandbox.drill.crowd import Tap


class Audit(NamedTuple):
    orders: int
    lost: int  # an id was returned, and the order has vanished or is not what the client is told it is
    duplicated: int  # a tap made more than one order, or an order that its client was told it had not made
    unanswered: int
    overspent: int


def audit(
    taps: Sequence[Tap], books: Mapping[str, Mapping[str, Any]], journal: Records, cash_paise: Mapping[str, int]
) -> Audit:
    """`books` has every order that the clients can see, by id. `cash_paise` names the clients who only buy."""
    placements = [tap for tap in taps if not tap.cancels]
    returned = {order_id: tap for tap in placements for order_id in tap.order_ids}
    at_exchange = {order.cl_ord_id: order for order in journal.orders}
    filled, spent = Counter[str](), Counter[str]()
    for trade in journal.trades:
        filled[trade.cl_ord_id] += trade.quantity
        spent[trade.client] += trade.quantity * trade.price

    lost = 0
    for order_id, tap in returned.items():
        shown, there = books.get(order_id), at_exchange.get(order_id)
        if shown is None or shown["guid"] != tap.key or shown["filled_quantity"] != filled[order_id]:
            lost += 1
        elif there is None:
            lost += shown["status"] not in ("REJECTED", "CANCELLED") or bool(shown["exchange_order_id"])
        else:
            lost += shown["status"] != there.status

    duplicated = sum(len(tap.order_ids) - 1 for tap in placements if tap.order_ids)
    duplicated += sum(order.received - 1 for order in journal.orders)
    duplicated += len((at_exchange.keys() | books.keys()) - returned.keys())

    for order in journal.orders:
        if order.status == "OPEN":
            spent[order.client] += (order.quantity - order.filled) * order.price
    overspent = sum(spent[client_id] > cash for client_id, cash in cash_paise.items())
    return Audit(len(returned), lost, duplicated, sum(not tap.answered_at for tap in taps), overspent)
