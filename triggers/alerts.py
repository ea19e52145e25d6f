"""Parses Kite's alert forms, and formats alerts and their history as Kite does."""

from typing import Any

import msgspec
from django.db.models import Count

from common.clock import timestamp_text
from common.money import decimal_text
from marketdata.feed.packets import Quote
from marketdata.models import Instrument
from marketdata.venues import is_index, price_scale
from orders.api.forms import Form
from triggers import parsing
from triggers.models import ALERTS, Firing, Kind, Status, Trigger
from triggers.parsing import TriggerRequest, invalid
from triggers.trigger_index import COMPARISONS

ATTRIBUTE = "LastTradedPrice"
MAX_NAME_LENGTH = 100
MAX_BASKET = 20
WEIGHT = 10_000

# For each comparison with a constant: the trigger field that it sets, and what it adds to the constant.
_THRESHOLDS = {">=": ("above", 0), ">": ("above", 1), "<=": ("below", 0), "<": ("below", -1), "==": ("exactly", 0)}
_NAMES = ("exchange", "tradingsymbol", "instrument_token")
_BRACKET = {"squareoff": 0, "stoploss": 0, "trailing_stoploss": 0}
_NO_TIME = "0001-01-01 00:00:00"


class _Item(msgspec.Struct):
    exchange: str
    tradingsymbol: str
    params: dict[str, Any]


class _Basket(msgspec.Struct):
    items: list[_Item]


def read(form: Form) -> TriggerRequest:
    form.required("name")
    kind, name = form.choice("type", {each.value: each for each in ALERTS}), form.text("name", MAX_NAME_LENGTH)
    left, operator = _side(form, "lhs_"), form.choice("operator", {each: each for each in COMPARISONS})
    asked = TriggerRequest(kind, left, f"{_formula(left)} {operator} ", operator=operator, name=name)
    if form.choice("rhs_type", {"constant": False, "instrument": True}):
        asked.other = _side(form, "rhs_")
        if asked.other == left:
            raise invalid("rhs_tradingsymbol", "must differ from `lhs_tradingsymbol`")
        asked.condition += _formula(asked.other)
    else:
        constant, (threshold, step) = parsing.price(form, "rhs_constant", left.token), _THRESHOLDS[operator]
        setattr(asked, threshold, constant + step)
        asked.condition += decimal_text(constant, price_scale(left.token))
    if kind is Kind.ATO:
        items = parsing.json_field(form, "basket", _Basket).items
        if not 1 <= len(items) <= MAX_BASKET:
            raise invalid("basket", f"must hold from 1 to {MAX_BASKET} `items`")
        given = {}
        for number, item in enumerate(items):
            with parsing.within(where := f"`basket` item {number}"):
                given[where] = _order(item)
        for order, traded in parsing.orders(given):
            asked.orders.append(order)
            asked.basket.append(traded.pk)
    return asked


def _side(form: Form, prefix: str) -> Instrument:
    form.choice(f"{prefix}attribute", {ATTRIBUTE: True})
    return parsing.named_in(form, prefix)


def _order(item: _Item) -> dict[str, Any]:
    params = item.params
    # To ignore one of these would leave a position without the protection that was meant.
    for name in (*_BRACKET, "gtt"):
        value = params.get(name)
        if any(value.values()) if isinstance(value, dict) else value:
            raise invalid(name, "is not supported in an alert's order")
    tags = params.get("tags") or [params.get("tag")]
    if not isinstance(tags, list) or len(tags) > 1:
        raise invalid("tags", "must be a list of at most one tag")
    return params | {"exchange": item.exchange, "tradingsymbol": item.tradingsymbol, "tag": tags[0]}


def _exchange(instrument: Instrument) -> str:
    return parsing.INDICES if is_index(instrument.token) else instrument.exchange


def _formula(instrument: Instrument) -> str:
    return f'{ATTRIBUTE}("{_exchange(instrument)}:{instrument.symbol}")'


def write(alerts: list[Trigger], *, with_basket: bool = True) -> list[dict[str, Any]]:
    firings = Firing.objects.filter(trigger__in=[alert.pk for alert in alerts])
    counts = dict(firings.values_list("trigger").annotate(Count("id")))
    return [_written(alert, counts.get(alert.pk, 0), with_basket) for alert in alerts]


def _written(alert: Trigger, count: int, with_basket: bool) -> dict[str, Any]:
    other, (threshold, step) = alert.other, _THRESHOLDS[alert.operator]
    written = {
        "type": alert.kind,
        "user_id": alert.client_id,
        "uuid": str(alert.uuid),
        "name": alert.name,
        "status": {Status.ACTIVE: "enabled", Status.DELETED: "deleted"}.get(Status(alert.status), "disabled"),
        "disabled_reason": alert.reason,
        "lhs_attribute": ATTRIBUTE,
        "lhs_exchange": _exchange(alert.instrument),
        "lhs_tradingsymbol": alert.instrument.symbol,
        "operator": alert.operator,
        "rhs_type": "instrument" if other else "constant",
        "rhs_attribute": ATTRIBUTE if other else "",
        "rhs_exchange": _exchange(other) if other else "",
        "rhs_tradingsymbol": other.symbol if other else "",
        "rhs_constant": 0 if other else (getattr(alert, threshold) - step) / price_scale(alert.token),
        "alert_count": count,
        "created_at": timestamp_text(alert.created_us),
        "updated_at": timestamp_text(alert.updated_us),
    }
    if with_basket and alert.orders:
        written["basket"] = {"items": [_item(number, order) for number, order in enumerate(alert.orders, 1)]}
    return written


def _item(number: int, order: dict[str, Any]) -> dict[str, Any]:
    params = {name: value for name, value in order.items() if name not in (*_NAMES, "tag")}
    params |= _BRACKET | {"gtt": {"target": 0, "stoploss": 0}, "tags": [order["tag"]] if "tag" in order else []}
    return {"id": number, **{name: order[name] for name in _NAMES}, "weight": WEIGHT, "params": params}


def write_firing(alert: Trigger, firing: Firing) -> dict[str, Any]:
    orders = [
        {name: order[name] for name in ("exchange", "tradingsymbol", "transaction_type", "quantity")} | outcome
        for order, outcome in zip(firing.orders, firing.outcomes, strict=True)
    ]
    return {
        "uuid": str(alert.uuid),
        "type": firing.kind,
        "meta": [_moment(firing)],
        "condition": firing.condition,
        "created_at": timestamp_text(firing.at_us),
        "order_meta": orders or None,
    }


def _moment(firing: Firing) -> dict[str, Any]:
    token = firing.instrument.token
    quote, scale = msgspec.convert(firing.quote, Quote | None) or Quote(token, 0, 0, 0), price_scale(token)
    ohlc = {"open": quote.open, "high": quote.high, "low": quote.low, "close": quote.previous_close}
    return {
        "instrument_token": token,
        "tradingsymbol": firing.instrument.symbol,
        "timestamp": timestamp_text(firing.at_us),
        "last_price": firing.price / scale,
        "ohlc": {name: points / scale for name, points in ohlc.items()},
        "net_change": (firing.price - quote.previous_close) / scale if quote.previous_close else 0,
        "exchange": _exchange(firing.instrument),
        "last_trade_time": timestamp_text(quote.last_trade_us) if quote.last_trade_us else _NO_TIME,
        "last_quantity": quote.last_quantity,
        "buy_quantity": quote.buy_quantity,
        "sell_quantity": quote.sell_quantity,
        "volume": quote.volume,
        "volume_tick": 0,
        "average_price": quote.average_price / scale,
        "oi": quote.open_interest,
        "oi_day_high": quote.open_interest_high,
        "oi_day_low": quote.open_interest_low,
        "lower_circuit_limit": quote.lower_band / scale,
        "upper_circuit_limit": quote.upper_band / scale,
    }
