"""The order book and the trade book, of every client and every day that is still online."""

from collections.abc import Sequence

from django.db.models import QuerySet

from console.blocks import Tone, Value, badge, client_link, link, money, when
from console.control.roles import ALL_STAFF
from console.desk.dealing import CancelOrder
from console.record_list import RecordList
from console.site import Menu
from marketdata.venues import price_scale
from orders.model.states import FINAL, State
from orders.models import Order, Trade

ORDER_COLUMNS = ("Placed", "Order", "Instrument", "Side", "Product", "Filled", "Of", "Price", "State", "By", "Note", "")
_TONES: dict[str, Tone] = {
    State.COMPLETE: "good",
    State.CANCELLED: "quiet",
    State.REJECTED: "bad",
    State.NOT_PLACED: "bad",
    State.UNKNOWN: "bad",
}


def order_cells(order: Order) -> list[Value]:
    return [
        when(order.placed_us),
        link(order.order_id, "order", order.order_id),
        f"{order.exchange}:{order.symbol}",
        order.side,
        order.product,
        order.filled_quantity,
        order.quantity,
        money(order.price, price_scale(order.token)),
        badge(order.state, _TONES.get(order.state, "warn")),
        order.placed_by,
        order.code,
        None if order.state in FINAL else CancelOrder.button("Cancel", order=order.order_id),
    ]


class Orders(RecordList[Order]):
    name = "orders"
    roles = ALL_STAFF
    menu = Menu("Records", "Orders", "list_alt")
    columns = ("Client", *ORDER_COLUMNS)
    search_fields = ("order_id", "client_id")
    search_hint = "An order id, or a client's id"

    def rows(self) -> QuerySet[Order]:
        return Order.objects.all()

    def cells(self, row: Order) -> Sequence[Value]:
        return [client_link(row.client_id), *order_cells(row)]


class Trades(RecordList[Trade]):
    name = "trades"
    roles = ALL_STAFF
    menu = Menu("Records", "Trades", "swap_horiz")
    columns = ("Client", "Traded", "Trade", "Order", "Instrument", "Side", "Product", "Quantity", "Price")
    ordering = ("-trade_date", "-exchange", "-token", "-trade_number", "-side")
    search_fields = ("client_id",)
    search_hint = "A client's id"

    def rows(self) -> QuerySet[Trade]:
        return Trade.objects.all()

    def cells(self, row: Trade) -> Sequence[Value]:
        return [
            client_link(row.client_id),
            when(row.traded_us),
            row.trade_number,
            link(row.order_id, "order", row.order_id),
            f"{row.exchange}:{row.symbol}",
            row.side,
            row.product,
            row.quantity,
            money(row.price, price_scale(row.token)),
        ]
