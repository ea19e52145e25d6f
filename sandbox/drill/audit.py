"""Compares what the clients were told with what the exchange's journal says happened."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from marketdata.venue_records import OrderRecord, VenueRecords
from sandbox.drill.load_clients import IN_DOUBT, ClientRequest

logger = logging.getLogger(__name__)

_STOPPED = ("REJECTED", "CANCELLED")


class Audit(NamedTuple):
    orders: int
    lost: int  # an id was returned, and the order has vanished or is not what the client is told it is
    duplicated: int  # a tap made more than one order, or made an order or a modify that its client was told it had not
    unanswered: int
    overspent: int


def audit(
    taps: Sequence[ClientRequest],
    books: Mapping[str, Mapping[str, Any]],
    journal: VenueRecords,
    cash_paise: Mapping[str, int],
) -> Audit:
    """Counts lost and duplicated orders, unanswered requests and overspent accounts.

    `books` has every order that the clients can see, by id. `cash_paise` has the cash of the clients who only buy.
    """
    placements = [tap for tap in taps if tap.places]
    returned = {order_id: tap for tap in placements for order_id in tap.order_ids}
    at_exchange = {order.cl_ord_id: order for order in journal.orders}
    filled, spent = Counter[str](), Counter[str]()
    for trade in journal.trades:
        filled[trade.cl_ord_id] += trade.quantity
        spent[trade.client] += trade.quantity * trade.price

    parents = {order_id for order_id, tap in returned.items() if tap.variety != "regular"}
    legs = {order_id: shown for order_id, shown in books.items() if shown["parent_order_id"] in parents}
    lost = 0
    for order_id in [*returned, *legs]:
        shown, there, tap = books.get(order_id), at_exchange.get(order_id), returned.get(order_id)
        if not _is_shown_truly(shown, there, tap, filled[order_id]):
            logger.warning("Order %s is shown as %s, and the exchange has %s", order_id, shown, there)
            lost += 1

    duplicated = sum(len(tap.order_ids) - 1 for tap in placements if tap.order_ids)
    duplicated += sum(order.received - 1 for order in journal.orders)
    duplicated += len((at_exchange.keys() | books.keys()) - returned.keys() - legs.keys())
    allowed = {(order_id, tap.quantity) for order_id, tap in returned.items()}
    allowed |= {(tap.modifies, tap.quantity) for tap in taps if tap.order_ids or not IN_DOUBT.isdisjoint(tap.statuses)}
    plain = (returned.keys() - parents) & at_exchange.keys()
    duplicated += sum((order_id, at_exchange[order_id].quantity) not in allowed for order_id in plain)

    families = {order_id: [books[order_id]] for order_id in parents & books.keys()}
    for leg in legs.values():
        families.get(leg["parent_order_id"], []).append(leg)
    for order_id, family in families.items():
        if surplus := _surplus(returned[order_id], *family):
            logger.warning("The legs of order %s are out by %d: %s", order_id, surplus, family)
            lost, duplicated = lost + (surplus < 0), duplicated + (surplus > 0)

    for order in journal.orders:
        if order.status == "OPEN":
            spent[order.client] += (order.quantity - order.filled) * order.price
    overspent = sum(spent[client_id] > cash for client_id, cash in cash_paise.items())
    return Audit(len(returned), lost, duplicated, sum(not tap.answered_at for tap in taps), overspent)


def _is_shown_truly(
    shown: Mapping[str, Any] | None, there: OrderRecord | None, tap: ClientRequest | None, filled: int
) -> bool:
    if shown is None or (tap and shown["guid"] != tap.key) or shown["filled_quantity"] != filled:
        return False
    if there is None:
        return shown["status"] in _STOPPED and not shown["exchange_order_id"]
    status = "TRIGGER PENDING" if there.is_waiting and there.status == "OPEN" else there.status
    return (shown["status"], shown["quantity"]) == (status, there.quantity)


def _surplus(tap: ClientRequest, first: Mapping[str, Any], *legs: Mapping[str, Any]) -> int:
    """The legs' excess quantity. A stop must equal its entry's fills, and an iceberg's legs must sum to its total."""
    traded: int = sum(leg["filled_quantity" if leg["status"] in _STOPPED else "quantity"] for leg in legs)
    if tap.variety == "co":
        return traded - int(first["filled_quantity"])
    surplus = traded + int(first["quantity"]) - tap.quantity
    return surplus if all(each["status"] == "COMPLETE" for each in (first, *legs)) else max(0, surplus)
