"""Parses Kite's order forms strictly. Unknown parameters are ignored, since the official clients send some."""

import re
from collections.abc import Iterable, KeysView, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import TypeVar

from django.conf import settings
from msgspec import inspect

from common.errors import InputError
from common.http.fields import FormField, Shape, fields_of
from common.money import PAISE_PER_RUPEE, to_points
from marketdata.replies import MAX_SYMBOL_LENGTH
from marketdata.venues import VENUES
from orders.api import inputs
from orders.api.inputs import MAX_AMOUNT, MAX_LEGS, MAX_PRICE, MAX_QUANTITY, MAX_TAG_LENGTH, MAX_TTL_MINUTES
from orders.model.commands import AUTOMATIC, REQUEST_SCALE, Convert, Exit, Modify, Place, Pledge, Pricing, Scope
from orders.model.records import RESERVED_KEY_PREFIXES, Validity, Variety
from risk.vocabulary import Product, Side

Choice = TypeVar("Choice")

MAX_KEY_LENGTH = 128
MAX_AUCTION_NUMBER = 10**9

_NUMBER = re.compile(r"[-+]?(\d{1,20}(\.\d{0,24})?|\.\d{1,24})([eE][-+]?\d{1,2})?", re.ASCII)
_EXCHANGES = {venue: venue for venue in VENUES}
_SIDES, _PRODUCTS, _VALIDITIES = dict(Side.__members__), dict(Product.__members__), dict(Validity.__members__)
_VARIETIES = {each.value: each for each in Variety}
_COVER_PRODUCTS = {"MIS": Product.MIS, "CO": Product.MIS}
# Whether it is a market order, and whether it is a stop order.
_ORDER_TYPES = {"LIMIT": (False, False), "MARKET": (True, False), "SL": (False, True), "SL-M": (True, True)}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_ALGO_ID = re.compile(r"[\w-]{0,32}", re.ASCII)
_ICEBERG_FIELDS = ("iceberg_legs", "iceberg_quantity")
_OPTIONS = frozenset(
    ("trigger_price", "disclosed_quantity", "validity_ttl", "autoslice", "auction_number", "reduce_only", "algo_id")
).union(_ICEBERG_FIELDS)
_FILTERS = inputs.Filters.__struct_fields__
_UNREADABLE = "\0"  # no field takes it


class Form:
    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._values = dict(given := [*pairs])
        for name, value in given if len(given) > len(self._values) else ():
            if self._values[name] != value:
                raise _invalid(name[:40], "is given twice, with different values")

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def names(self) -> KeysView[str]:
        return self._values.keys()

    def set(self, name: str, value: str) -> None:
        self._values[name] = value

    def has_any(self, names: frozenset[str]) -> bool:
        return not names.isdisjoint(self._values)

    def required(self, name: str) -> str:
        if name not in self._values:
            raise InputError("MISSING_FIELD", f"`{name}` is required.")
        return self._values[name]

    def choice(self, name: str, choices: Mapping[str, Choice]) -> Choice:
        try:
            return choices[self.required(name)]
        except KeyError:
            raise _invalid(name, f"must be one of {', '.join(choices)}") from None

    def text(self, name: str, max_length: int) -> str:
        return _printable(name, self._values.get(name, ""), max_length)

    def number(self, name: str) -> Decimal:
        """Reads a number, or 0 if it is absent: some clients send 0 for a field that they do not mean to set."""
        return _number(name, self._values.get(name, "0"))

    def whole(self, name: str, least: int, most: int) -> int:
        return _whole(name, self.required(name), least, most)

    def is_set(self, name: str) -> bool:
        """Returns whether a numeric field is present and not 0."""
        return name in self._values and self.number(name) != 0

    def flag(self, name: str) -> bool:
        try:
            return _FLAGS[self._values.get(name, "false").lower()]
        except KeyError:
            raise _invalid(name, "must be true or false") from None

    def read(self, shape: type[Shape]) -> Shape:
        """Reads a type's fields in their order. Placing and modifying are parsed by hand, which is faster."""
        wanted = [each for each in fields_of(shape) if each.spec.required or each.spec.name in self]
        return shape(**{each.spec.name: self._read_field(each) for each in wanted})

    def _read_field(self, field: FormField) -> object:
        name = field.spec.name
        match field.kind:
            case inspect.EnumType(cls=members):
                return self.choice(name, {each.value: each for each in members})
            case inspect.StrType() if "enum" in field.keywords:
                return self.choice(name, {each: each for each in field.keywords["enum"]})
            case inspect.StrType(max_length=int(most)):
                return _printable(name, self.required(name), most)
            case inspect.IntType(ge=int(least), le=int(most)):
                return self.whole(name, least, most)
        raise TypeError(f"A form cannot hold `{name}`, which is {field.kind}.")


def variety(name: str) -> Variety:
    if name not in _VARIETIES:
        raise _invalid("variety", f"must be one of {', '.join(_VARIETIES)}")
    return _VARIETIES[name]


def order(fields: Mapping[str, object]) -> Place:
    """Parses an order to keep for later, from JSON, with `variety` among the fields. Nulls and blanks are absent.

    A market order with no protection gets the automatic one, except in a strict demo: most clients cannot give any.
    """
    form = Form(
        [
            (name, str(value) if isinstance(value, str | int | float | Decimal) else _UNREADABLE)
            for name, value in fields.items()
            if value is not None and value != ""
        ]
    )
    if not form.is_set("market_protection") and not settings.STRICT:
        form.set("market_protection", str(AUTOMATIC))
    return place(form, form.choice("variety", _VARIETIES) if "variety" in form else Variety.REGULAR)


def place(form: Form, variety: Variety = Variety.REGULAR) -> Place:
    form.required("tradingsymbol")
    is_market, is_stop = form.choice("order_type", _ORDER_TYPES)
    placing = Place(
        form.choice("exchange", _EXCHANGES),
        form.text("tradingsymbol", MAX_SYMBOL_LENGTH),
        form.choice("transaction_type", _SIDES),
        form.choice("product", _COVER_PRODUCTS if variety is Variety.COVER else _PRODUCTS),
        form.choice("validity", _VALIDITIES) if "validity" in form else Validity.DAY,
        _quantity(form),
        _market(form) if is_market else Pricing(_price(form, "price")),
        form.text("tag", MAX_TAG_LENGTH),
        variety,
    )
    if is_stop or variety is not Variety.REGULAR or placing.validity is Validity.TTL or form.has_any(_OPTIONS):
        _read_options(form, placing, is_stop=is_stop)
        _check_variety(placing, is_stop=is_stop)
    return placing


def _read_options(form: Form, place: Place, *, is_stop: bool) -> None:
    """Reads the optional fields. One that does not apply is refused: ignoring it would place a different order."""
    if is_stop or place.variety is Variety.COVER:
        place.trigger = _price(form, "trigger_price")
    else:
        _refuse_set(form, ["trigger_price"], "SL, SL-M and cover orders")
    if place.variety is Variety.ICEBERG:
        place.legs = form.whole("iceberg_legs", 2, MAX_LEGS)
        place.leg_quantity = form.whole("iceberg_quantity", 0, MAX_QUANTITY) if "iceberg_quantity" in form else 0
    else:
        _refuse_set(form, _ICEBERG_FIELDS, "the variety iceberg")
    if place.variety is Variety.AUCTION:
        place.auction_number = form.whole("auction_number", 1, MAX_AUCTION_NUMBER)
    else:
        _refuse_set(form, ["auction_number"], "the variety auction")
    # Programs often send a fixed `validity_ttl` whatever the validity, and Kite ignores it.
    if place.validity is Validity.TTL:
        place.ttl_minutes = form.whole("validity_ttl", 1, MAX_TTL_MINUTES)
    place.disclosed = _disclosed(form) or 0
    place.autoslice, place.reduce_only = form.flag("autoslice"), form.flag("reduce_only")
    place.algo_id = form.text("algo_id", MAX_KEY_LENGTH)
    if not _ALGO_ID.fullmatch(place.algo_id):
        raise _invalid("algo_id", "must be at most 32 letters, digits, hyphens and underscores")


def _check_variety(place: Place, *, is_stop: bool) -> None:
    variety = place.variety
    if variety in (Variety.AMO, Variety.AUCTION) and place.validity is not Validity.DAY:
        raise _invalid("validity", f"must be DAY for the variety {variety}")
    if variety not in (Variety.REGULAR, Variety.AMO) and place.autoslice:
        raise _invalid("autoslice", "is only for the varieties regular and amo")
    if variety in (Variety.COVER, Variety.AUCTION) and place.disclosed:
        raise _invalid("disclosed_quantity", f"is not for the variety {variety}")
    if variety is Variety.COVER and is_stop:
        raise _invalid("order_type", "must be LIMIT or MARKET for a cover order")
    if variety is Variety.COVER and place.reduce_only:
        raise _invalid("reduce_only", "is not for a cover order, which opens a position")
    if variety is Variety.AUCTION and (is_stop or not place.pricing.limit):
        raise _invalid("order_type", "must be LIMIT in an auction")
    if variety is Variety.AUCTION and (place.side, place.product) != (Side.SELL, Product.CNC):
        raise _invalid("transaction_type", "must be SELL in an auction, with `product` CNC")


def as_exit(form: Form, place: Place) -> Place | Exit:
    """Turns the order into an exit that replaces its position's stops, if `replace_exits` is set."""
    if not form.flag("replace_exits"):
        return place
    if place.variety is not Variety.REGULAR or place.trigger:
        raise _invalid("replace_exits", "is only for LIMIT and MARKET orders of the variety regular")
    place.reduce_only = True
    return Exit(place)


def scope(form: Form) -> Scope:
    """Parses the filters. An ignored one would cancel or close everything, so unknown or empty fields are refused."""
    for name in form.names() - {*_FILTERS, "idempotency_key"}:
        raise _invalid(name[:40], f"is not a filter. The filters are {', '.join(_FILTERS)}")
    for name in filter(lambda name: name in form and not form.required(name).strip(), _FILTERS):
        raise _invalid(name, "is empty. Leave it out to match everything")
    return Scope(
        form.choice("exchange", _EXCHANGES) if "exchange" in form else "",
        form.text("tradingsymbol", MAX_SYMBOL_LENGTH),
        form.choice("product", _PRODUCTS).value if "product" in form else "",
        form.text("tag", MAX_TAG_LENGTH),
    )


def modify(order_id: int, form: Form) -> Modify:
    """Parses a modify. A price of 0 is no price: the Java client sends 0 for what it does not mean to set."""
    change = Modify(order_id, _quantity(form) if "quantity" in form else None, disclosed=_disclosed(form))
    is_market = False
    if "order_type" in form:
        is_market, change.is_stop = form.choice("order_type", _ORDER_TYPES)
    if is_market:
        change.pricing = _market(form)
    elif form.is_set("price"):
        change.pricing = Pricing(_price(form, "price"))
    if form.is_set("trigger_price"):
        change.trigger = _price(form, "trigger_price")
    if "validity" in form:
        change.validity = form.choice("validity", _VALIDITIES)
    if change == Modify(order_id):
        fields = "`quantity`, `price`, `trigger_price`, `disclosed_quantity`, `order_type` or `validity`"
        raise InputError("MISSING_FIELD", f"Give a new {fields}.")
    return change


def convert(form: Form) -> Convert:
    form.required("tradingsymbol")
    old, new = form.choice("old_product", _PRODUCTS), form.choice("new_product", _PRODUCTS)
    if old is new:
        raise _invalid("new_product", "must differ from `old_product`")
    asked = form.read(inputs.Conversion)
    is_overnight = asked.position_type == "overnight"
    return Convert(asked.exchange, asked.tradingsymbol, asked.transaction_type, is_overnight, asked.quantity, old, new)


def pledge(form: Form, *, releases: bool) -> Pledge:
    form.required("tradingsymbol")
    asked = form.read(inputs.Shares)
    return Pledge(asked.exchange, asked.tradingsymbol, -asked.quantity if releases else asked.quantity)


def amount_paise(form: Form) -> int:
    form.required("amount")
    amount = form.number("amount")
    if not (0 < amount <= MAX_AMOUNT and (paise := to_points(amount, PAISE_PER_RUPEE))):
        raise _invalid("amount", f"must be rupees with at most two decimals, above 0 and at most {MAX_AMOUNT}")
    return paise


def bank_account(form: Form) -> int | None:
    if "bank_account" not in form:
        return None
    if not re.fullmatch(r"[0-9]{1,18}", text := form.required("bank_account")):
        raise _invalid("bank_account", "must be an `id` from /funds/bank-accounts")
    return int(text)


def key(form: Form, header: str) -> str:
    """Returns the client's idempotency key, or an empty string."""
    if not header and "idempotency_key" not in form:
        return ""
    field = form.text("idempotency_key", MAX_KEY_LENGTH)
    if field and header and field != header:
        raise _invalid("idempotency_key", "differs from the `Idempotency-Key` header")
    if (field or header).startswith(RESERVED_KEY_PREFIXES):
        raise _invalid("idempotency_key", f"must not begin with any of {' '.join(RESERVED_KEY_PREFIXES)}")
    return field or _printable("Idempotency-Key", header, MAX_KEY_LENGTH)


def _quantity(form: Form) -> int:
    return form.whole("quantity", 1, MAX_QUANTITY)


def _disclosed(form: Form) -> int | None:
    return form.whole("disclosed_quantity", 0, MAX_QUANTITY) if "disclosed_quantity" in form else None


def _number(name: str, text: str) -> Decimal:
    if not _NUMBER.fullmatch(text):
        raise _invalid(name, "must be a number")
    return Decimal(text)


@lru_cache(maxsize=4096)
def _whole(name: str, text: str, least: int, most: int) -> int:
    number = _number(name, text)
    if not least <= number <= most or number % 1:
        raise _invalid(name, f"must be a whole number from {least} to {most}")
    return int(number)


def _price(form: Form, name: str) -> int:
    return _points(name, form.required(name))


@lru_cache(maxsize=16_384)
def _points(name: str, text: str) -> int:
    price = _number(name, text)
    if not 0 < price <= MAX_PRICE:
        raise _invalid(name, f"must be above 0 and at most {MAX_PRICE}")
    # Programs work prices out in binary floats, and 1500.1 + 0.1 arrives as 1500.1999999999998.
    points = to_points(round(price, 8), REQUEST_SCALE)
    if not points:
        raise InputError("OFF_TICK", f"`{name}` must be a multiple of the tick size.")
    return points


def _market(form: Form) -> Pricing:
    if form.number("price") < 0:
        raise _invalid("price", "must not be negative")
    percent = form.number("market_protection")
    if percent == 0 and settings.REQUIRE_MARKET_PROTECTION:
        raise InputError(
            "MISSING_FIELD",
            "Market orders without market protection are not allowed via API. "
            "Please set `market_protection` or use a Limit order.",
        )
    return protection(percent)


def protection(percent: Decimal) -> Pricing:
    """Parses a market order's `market_protection`."""
    if percent.is_finite() and percent in (0, AUTOMATIC):
        return Pricing(protection_bp=AUTOMATIC)
    if not (percent.is_finite() and 0 < percent <= 100):
        raise _invalid("market_protection", "must be -1, or a percentage above 0 and at most 100")
    return Pricing(protection_bp=max(1, round(percent * 100)))


def _refuse_set(form: Form, names: Iterable[str], what_takes_them: str) -> None:
    for name in filter(form.is_set, names):
        raise _invalid(name, f"is only for {what_takes_them}")


def _printable(name: str, text: str, max_length: int) -> str:
    if len(text) > max_length or not text.isprintable():
        raise _invalid(name, f"must be at most {max_length} printable characters")
    return text


def _invalid(name: str, rule: str) -> InputError:
    return InputError("INVALID_FIELD", f"`{name}` {rule}.")
