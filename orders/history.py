"""Reads a client's orders and trades of any day from Postgres."""

from collections.abc import Collection
from datetime import date, timedelta
from typing import NamedTuple

from orders import models, queries, selectors
from orders.model.numbering import id_before_first
from orders.model.records import Order, Trade
from risk.positions import PositionKey
from risk.vocabulary import Product


class Search(NamedTuple):
    """A history query. It returns one row more than `limit` if there is one, to show that another page follows."""

    client_id: str
    first: date
    last: date
    tag: str  # empty for any
    before: int  # an order's id, or a trade's sequence number
    limit: int


def orders(search: Search) -> list[Order]:
    ids = id_before_first(search.first), min(search.before - 1, id_before_first(search.last + timedelta(days=1)))
    rows = models.Order.objects.filter(client_id=search.client_id, order_id__range=ids)
    if search.tag:
        rows = rows.filter(tag=search.tag)
    return selectors.records(Order, rows.order_by("-order_id")[: search.limit + 1])


def trades(search: Search) -> list[Trade]:
    days = search.first, search.last
    rows = models.Trade.objects.filter(client_id=search.client_id, trade_date__range=days, seq__lt=search.before)
    if search.tag:
        tagged = models.Order.objects.filter(client_id=search.client_id, tag=search.tag)
        rows = rows.filter(order_id__in=tagged.values("order_id"))
    return selectors.records(Trade, rows.order_by("-seq")[: search.limit + 1])


def events(client_id: str, order_id: int) -> list[Order]:
    """Returns an order's events, or none unless the order is this client's."""
    with selectors.snapshot():
        return selectors.events_of(
            [each for each in selectors.orders_with_ids([order_id]) if each.client_id == client_id]
        )


def placed_on(day: date, client_ids: Collection[str]) -> dict[str, dict[int, int]]:
    """Counts the orders that each client has itself placed through each app."""
    placed: dict[str, dict[int, int]] = {}
    for client_id, app_id, count in queries.orders_by_app(client_ids, day):
        placed.setdefault(client_id, {})[app_id] = count
    return placed


def tagged_on(day: date, client_ids: Collection[str]) -> dict[str, dict[tuple[str, PositionKey], int]]:
    """Returns the net quantity that each client's orders of the day have filled under each tag."""
    tagged: dict[str, dict[tuple[str, PositionKey], int]] = {}
    for client_id, tag, exchange, symbol, product, quantity in queries.net_fills_by_tag(client_ids, day):
        tagged.setdefault(client_id, {})[tag, (exchange, symbol, Product(product))] = quantity
    return tagged
