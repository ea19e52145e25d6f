"""Orders, trades and baskets."""

from kite.openapi import notation as n
from kite.openapi import terms as t
from kite.openapi.notation import BOOLEAN, DIGITS, INTEGER, NUMBER, TEXT, array, each, note, nullable, operation, record
from orders.api import forms, history_routes
from orders.baskets.services import MAX_ITEMS
from orders.model.records import Validity, Variety

VARIETY, VALIDITY = n.choice(Variety), n.choice(Validity.__members__)
PROTECTION = note(NUMBER | {"minimum": -1, "maximum": 100}, "For MARKET and SL-M: a percentage. 0 or -1 is automatic.")

TERMS = t.LISTING | {"transaction_type": t.SIDE, "quantity": t.QUANTITY, "product": t.PRODUCT}
_PRICING = {
    "price?": note(n.like(t.PRICE, 1500), "For LIMIT and SL."),
    "trigger_price?": note(t.PRICE, "For SL and SL-M."),
    "market_protection?": PROTECTION,
    "disclosed_quantity?": n.whole(0, forms.MAX_QUANTITY),
    "validity?": VALIDITY,
}
_PLACING = {
    **TERMS,
    "order_type": t.ORDER_TYPE,
    **_PRICING,
    "validity_ttl?": note(n.whole(0, forms.MAX_TTL_MINUTES), "Minutes, for the validity TTL."),
    "tag?": t.TAG,
    "algo_id?": n.text(32),
    "reduce_only?": note(BOOLEAN, "The order can never open or reverse a position."),
}
_SLICING = {"autoslice?": note(BOOLEAN, "Cuts a quantity above the freeze limit into at most 10 orders.")}
_REPLACING = (
    "For LIMIT and MARKET. The order is a reduce-only exit that cancels or shrinks the stops and other exits in its "
    "way, but only once it can itself be sent. Until then it is a waiting order."
)
_ICEBERG = {"iceberg_legs": n.whole(2, forms.MAX_LEGS), "iceberg_quantity?": t.QUANTITY}
_AUCTION = {"auction_number": n.like(DIGITS, "1")}
ORDER_FORM = n.named("OrderForm", record(_PLACING, _SLICING, n.optional(_ICEBERG | _AUCTION | {"variety": VARIETY})))

_WAITING = (
    "A stable name for `status_message`. An order that is VALIDATION PENDING with a code, such as WAITING_FOR_LEG, "
    "WAITING_FOR_CANCEL or MARKET_HALTED, is a waiting order: it holds no margin, and is checked when its turn comes."
)
ORDER_FIELDS = {
    **t.INSTRUMENT,
    **each("account_id placed_by", TEXT),
    "order_id": DIGITS,
    **each("exchange_order_id parent_order_id terminal_id status_message status_message_raw", nullable(TEXT)),
    "status": n.like(TEXT, "OPEN"),
    "status_code": note(nullable(TEXT), _WAITING),
    "sequence": note(INTEGER, "Rises by one with each of the account's order updates."),
    "order_timestamp": t.TIME,
    **each("exchange_timestamp exchange_update_timestamp", nullable(t.TIME)),
    "variety": VARIETY,
    "order_type": t.ORDER_TYPE,
    "transaction_type": t.SIDE,
    "product": t.PRODUCT,
    "validity": VALIDITY,
    **each("validity_ttl quantity disclosed_quantity filled_quantity pending_quantity cancelled_quantity", INTEGER),
    **each("price trigger_price average_price market_protection", NUMBER),
    **each("modified reduce_only", BOOLEAN),
    "meta": record({"iceberg?": record(each("leg legs leg_quantity total_quantity remaining_quantity", INTEGER))}),
    **each("tag algo_id", nullable(TEXT)),
    "guid": note(nullable(TEXT), "The idempotency key."),
    "tags?": array(TEXT),
    "auction_number?": DIGITS,
}
_ORDERS = array(n.named("Order", record(ORDER_FIELDS)))
_TRADE = record(
    t.INSTRUMENT,
    each("trade_id order_id exchange_order_id", TEXT),
    each("fill_timestamp exchange_timestamp", t.TIME),
    order_timestamp=TEXT | {"pattern": "^[0-9]{2}:[0-9]{2}:[0-9]{2}$"},
    product=t.PRODUCT,
    transaction_type=t.SIDE,
    quantity=INTEGER,
    average_price=NUMBER,
)
_TRADES = array(n.named("Trade", _TRADE))
POSTBACK = n.named(
    "Postback", record(ORDER_FIELDS, each("user_id checksum", TEXT), each("app_id unfilled_quantity", INTEGER))
)

_ID = {"order_id": n.like(DIGITS, "2701040400000001")}
_SLICE = {"oneOf": [record(_ID), record(error=record(t.FAILURE, code=note(INTEGER, "An HTTP status.")))]}
_PLACED = n.named("Placed", record(_ID, {"children?": note(array(_SLICE), "The slices after the first.")}))
_SWEPT = each("exchange tradingsymbol product", TEXT) | {"order_id": nullable(DIGITS), "quantity": INTEGER}
SWEEP = n.named("Sweep", record(done=array(record(_SWEPT)), not_done=array(record(_SWEPT, t.REASON))))
FILTERS = n.optional(t.LISTING | {"product": t.PRODUCT, "tag": t.TAG | {"minLength": 1}})
FILTERED = "Only what matches every filter is touched. An empty filter, or any other field, is refused."
_PAGING = t.PERIOD | {
    "tag?": t.TAG,
    "limit?": n.whole(1, history_routes.MAX_PAGE),
    "after?": note(DIGITS, "A page's `next`."),
}
_STORED = "A 200 means that the order is stored, and it may yet be REJECTED. A 4xx creates nothing."
_VARIETIES = {
    Variety.REGULAR: ("Place an order", _SLICING | {"replace_exits?": note(BOOLEAN, _REPLACING)}),
    Variety.AMO: ("Place an after-market order", _SLICING),
    Variety.COVER: ("Place a cover order", {"product": n.words("MIS CO"), "trigger_price": note(t.PRICE, "The stop.")}),
    Variety.ICEBERG: ("Place an iceberg order", _ICEBERG),
    Variety.AUCTION: ("Offer shares in an auction", _AUCTION),
}
_NAMED_ORDER = {"variety": VARIETY} | _ID

ORDERS = [
    *(
        operation(f"POST /orders/{variety}", summary, _PLACED, _PLACING | fields, about=_STORED, is_repeatable=True)
        for variety, (summary, fields) in _VARIETIES.items()
    ),
    operation(
        "PUT /orders/{variety}/{order_id}",
        "Modify an order",
        record(_ID),
        _NAMED_ORDER | _PRICING | {"quantity?": note(t.QUANTITY, "The new total."), "order_type?": t.ORDER_TYPE},
        about="A waiting order can be cancelled, but a change to it is refused with ORDER_PLANNED.",
        is_repeatable=True,
    ),
    operation("DELETE /orders/{variety}/{order_id}", "Cancel an order", record(_ID), _NAMED_ORDER, is_repeatable=True),
    operation(
        "POST /orders/cancel-all",
        "Cancel open orders, but not cover orders' stops",
        SWEEP,
        FILTERS,
        about=FILTERED,
        is_repeatable=True,
    ),
    operation("GET /orders", "Today's orders", _ORDERS, {"tag?": t.TAG}),
    operation("GET /orders/updates", "Order updates after a sequence number", _ORDERS, {"since": n.whole(0, 2**53)}),
    operation("GET /orders/{order_id}", "An order's states, oldest first", _ORDERS, _ID),
    operation("GET /orders/{order_id}/trades", "An order's trades", _TRADES, _ID),
    operation("GET /trades", "Today's trades", _TRADES),
    operation("GET /history/orders", "Orders of any day", record(orders=_ORDERS, next=nullable(DIGITS)), _PAGING),
    operation("GET /history/orders/{order_id}", "The states of an order of any day", _ORDERS, _ID),
    operation("GET /history/trades", "Trades of any day", record(trades=_TRADES, next=nullable(DIGITS)), _PAGING),
]

_BASKET = n.named(
    "Basket", record(id=INTEGER, name=TEXT, items=note(array(n.OBJECT), "Order forms, as they were saved."))
)
_BASKET_ID = {"basket_id": t.ID}
ORDER_EXAMPLE = (
    '{"exchange": "NSE", "tradingsymbol": "INFY", "transaction_type": "BUY", "quantity": 1, "product": "CNC", '
    '"order_type": "LIMIT", "price": 1450}'
)
_SAVING = {"name": n.text(40), "items?": n.json_text(array(ORDER_FORM, MAX_ITEMS), f"[{ORDER_EXAMPLE}]")}

BASKETS = [
    operation("GET /baskets", "Saved baskets", array(_BASKET)),
    operation("POST /baskets", "Save a basket", _BASKET, _SAVING),
    operation("GET /baskets/{basket_id}", "A basket", _BASKET, _BASKET_ID),
    operation("PUT /baskets/{basket_id}", "Change a basket", _BASKET, _BASKET_ID | n.optional(_SAVING)),
    operation("DELETE /baskets/{basket_id}", "Delete a basket", n.TRUE, _BASKET_ID),
    operation(
        "POST /baskets/{basket_id}/orders",
        "Place a basket's orders",
        array({"oneOf": [record(_ID), record(error=record(t.FAILURE))]}),
        _BASKET_ID,
        about=(
            "Needs an idempotency key. Each order gets its id at once. The steps are: buy options; buy futures, and "
            "trade shares; sell futures; sell options. An order that must wait for an earlier step to fill is a "
            "waiting order. If that step does not wholly fill, it is cut to match, or cancelled with HEDGE_NOT_PLACED."
        ),
        is_repeatable=True,
    ),
]
