"""GTTs, alerts and notifications."""

from kite.openapi import notation as n
from kite.openapi import terms as t
from kite.openapi.notation import BOOLEAN, INTEGER, NUMBER, TEXT, array, each, like, note, nullable, operation, record
from kite.openapi.trading import ORDER_EXAMPLE, ORDER_FORM, PROTECTION, TERMS
from notifications.models import Category
from triggers import alerts, api, models
from triggers.trigger_index import COMPARISONS

_STAMPS = {"user_id": TEXT} | each("created_at updated_at", t.TIME)
_OUTCOME = {"status": n.words("pending success failed")} | each("order_id rejection_reason", TEXT)

_LEG = TERMS | {"order_type": n.words("LIMIT MARKET"), "price": NUMBER}
_LEG_OPTIONS = {"market_protection?": PROTECTION, "tag?": t.TAG, "reduce_only?": BOOLEAN}
_CONDITION = t.LISTING | {"trigger_values": array(NUMBER, 2), "last_price": NUMBER}
_RESULT = record(
    _LEG, each("account_id validity meta", TEXT), timestamp=t.TIME, triggered_at=NUMBER, order_result=record(_OUTCOME)
)
_GTT = n.named(
    "Gtt",
    record(
        _STAMPS,
        id=t.ID,
        parent_trigger=n.NULL,
        type=n.choice(models.GTTS),
        status=n.choice(models.Status),
        expires_at=t.TIME,
        condition=record(_CONDITION, t.INSTRUMENT),
        orders=array(record(_LEG, _LEG_OPTIONS, result=nullable(_RESULT))),
        meta=record({"reason?": note(TEXT, "Why the broker ended it.")}),
    ),
)
_GTT_FORM = {
    "type": n.choice(models.GTTS),
    "condition": n.json_text(
        record(_CONDITION), '{"exchange": "NSE", "tradingsymbol": "INFY", "trigger_values": [1450], "last_price": 1500}'
    ),
    "orders": n.json_text(array(record(_LEG, _LEG_OPTIONS), 2), f"[{ORDER_EXAMPLE}]"),
}
_GTT_ID = {"trigger_id": t.ID}

GTTS = [
    operation("GET /gtt/triggers", "Active GTTs, and those that ended in the last 7 days", array(_GTT)),
    operation("POST /gtt/triggers", "Place a GTT", record(_GTT_ID), _GTT_FORM, is_repeatable=True),
    operation("GET /gtt/triggers/{trigger_id}", "A GTT", _GTT, _GTT_ID),
    operation("PUT /gtt/triggers/{trigger_id}", "Replace a GTT's terms", record(_GTT_ID), _GTT_ID | _GTT_FORM),
    operation("DELETE /gtt/triggers/{trigger_id}", "Delete a GTT", record(_GTT_ID), _GTT_ID),
]


def _side(side: str) -> dict[str, n.Schema]:
    exchange = note(like(TEXT, "NSE"), "An exchange, or INDICES.")
    fields = {"exchange": exchange, "tradingsymbol": t.SYMBOL, "attribute": n.words(alerts.ATTRIBUTE)}
    return {f"{side}_{name}": schema for name, schema in fields.items()}


_COMPARISON = {
    "name": n.text(alerts.MAX_NAME_LENGTH),
    "type": n.choice(models.ALERTS),
    **_side("lhs"),
    "operator": n.choice(COMPARISONS),
    "rhs_type": n.words("constant instrument"),
}
_ALERT_FORM = {
    **_COMPARISON,
    **n.optional(_side("rhs")),
    "rhs_constant?": like(t.PRICE, 1600),
    "basket?": n.json_text(
        record(items=array(record(t.LISTING, params=ORDER_FORM), alerts.MAX_BASKET)),
        f'{{"items": [{{"exchange": "NSE", "tradingsymbol": "INFY", "params": {ORDER_EXAMPLE}}}]}}',
    ),
}
_ITEM = record(t.INSTRUMENT, each("id weight", INTEGER), params=note(n.OBJECT, "The order's other fields."))
_ALERT_STATUS = n.words("enabled disabled deleted")
_ALERT_ID = {"uuid": like(n.UUID, "6f1f3b0e-5a52-4c0e-9d0b-2f6f1f6f7a10")}
_ALERT = n.named(
    "Alert",
    record(
        _ALERT_ID | _STAMPS | _COMPARISON | dict.fromkeys(_side("rhs"), TEXT),
        {"basket?": record(items=array(_ITEM))},
        status=_ALERT_STATUS,
        disabled_reason=TEXT,
        rhs_constant=NUMBER,
        alert_count=INTEGER,
    ),
)
_MOMENT = t.INSTRUMENT | t.TRADING_DAY | each("timestamp last_trade_time", t.TIME)
_PLACED = record(t.LISTING, _OUTCOME, transaction_type=t.SIDE, quantity=INTEGER)
_FIRING = record(
    _ALERT_ID,
    each("type condition", TEXT),
    meta=array(record(_MOMENT, each("last_price net_change", NUMBER), ohlc=t.OHLC, volume_tick=INTEGER)),
    created_at=t.TIME,
    order_meta=nullable(array(_PLACED)),
)
_PAGING = {"status?": _ALERT_STATUS, "page?": n.whole(1, api.MAX_PAGE), "page_size?": n.whole(1, api.MAX_PAGE_SIZE)}
_AGAIN = {"status?": note(n.words("enabled"), "Needed to set a fired `ato` alert again.")}

ALERTS = [
    operation("GET /alerts", "Alerts, newest first", array(_ALERT), _PAGING),
    operation("POST /alerts", "Set an alert", _ALERT, _ALERT_FORM, is_repeatable=True),
    operation("DELETE /alerts", "Delete all of these alerts, or none", n.NULL, {"uuid": array(_ALERT_ID["uuid"])}),
    operation("GET /alerts/{uuid}", "An alert", _ALERT, _ALERT_ID),
    operation(
        "PUT /alerts/{uuid}", "Replace an alert's terms, and enable it", _ALERT, _ALERT_ID | _ALERT_FORM | _AGAIN
    ),
    operation("GET /alerts/{uuid}/history", "An alert's firings", array(_FIRING), _ALERT_ID),
]

_CATEGORY, _CHANNELS, _NUMBER = n.choice(Category), each("socket email", BOOLEAN), n.whole(1, 2**53)
_NOTIFICATION = record(
    each("code title body", TEXT), id=INTEGER, category=_CATEGORY, data=n.OBJECT, created_at=t.TIME, read=BOOLEAN
)
_PREFERENCES = n.named("Preferences", n.keyed(record(_CHANNELS)) | {"propertyNames": _CATEGORY})

NOTIFICATIONS = [
    operation(
        "GET /notifications",
        "Notifications, newest first",
        array(_NOTIFICATION),
        {"before?": _NUMBER, "limit?": n.whole(1, 500)},
    ),
    operation("POST /notifications/read", "Mark them as read", record(read=INTEGER), {"up_to": _NUMBER}),
    operation("GET /notifications/preferences", "How each category is delivered", _PREFERENCES),
    operation(
        "PUT /notifications/preferences",
        "Choose how a category is delivered",
        _PREFERENCES,
        {"category": _CATEGORY} | n.optional(_CHANNELS),
    ),
]
