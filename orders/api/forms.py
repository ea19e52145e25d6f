"""Kite's order forms, read strictly. Unknown parameters are ignored, since the official clients send some."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TypeVar

from django.conf import settings

from common.errors import InputError
from common.money import PAISE_PER_RUPEE, to_points
from common.venues import VENUES
from orders.commands import AUTOMATIC, REQUEST_SCALE, Convert, Modify, Place, Pledge, Pricing
from orders.records import OWN_KEY_PREFIX, Validity, Variety
from risk.terms import Product, Side

Choice = TypeVar("Choice")

MAX_QUANTITY = 100_000_000
MAX_PRICE = 10_000_000
MAX_AMOUNT = 10**11
MAX_SYMBOL_LENGTH = 64
MAX_TAG_LENGTH = 20
MAX_KEY_LENGTH = 128

_NUMBER = re.compile(r"[-+]?(\d{1,20}(\.\d{0,24})?|\.\d{1,24})([eE][-+]?\d{1,2})?", re.ASCII)
_EXCHANGES = {venue: venue for venue in VENUES}
_SIDES, _PRODUCTS, _VALIDITIES = dict(Side.__members__), dict(Product.__members__), dict(Validity.__members__)
_VARIETIES = {each.value: each for each in Variety}
_IS_MARKET = {"LIMIT": False, "MARKET": True}
# To ignore one of these would place a different order from the one that was meant.
_UNSUPPORTED = ("trigger_price", "disclosed_quantity", "iceberg_legs", "iceberg_quantity")


class Form:
    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._values: dict[str, str] = {}
        for name, value in pairs:
            if self._values.setdefault(name, value) != value:
                raise _invalid(name[:40], "is given twice, with different values")

    def __contains__(self, name: str) -> bool:
        return name in self._values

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
        """0 if absent: some clients send 0 for a field that they do not mean to set."""
        text = self._values.get(name, "0")
        if not _NUMBER.fullmatch(text):
            raise _invalid(name, "must be a number")
        return Decimal(text)


def variety(name: str) -> Variety:
    if name not in _VARIETIES:
        raise _invalid("variety", f"must be one of {', '.join(_VARIETIES)}")
    return _VARIETIES[name]


def place(form: Form, variety: Variety = Variety.REGULAR) -> Place:
    _refuse_unsupported(form)
    form.required("tradingsymbol")
    return Place(
        form.choice("exchange", _EXCHANGES),
        form.text("tradingsymbol", MAX_SYMBOL_LENGTH),
        form.choice("transaction_type", _SIDES),
        form.choice("product", _PRODUCTS),
        form.choice("validity", _VALIDITIES) if "validity" in form else Validity.DAY,
        _quantity(form),
        _market(form) if form.choice("order_type", _IS_MARKET) else _limit(form),
        form.text("tag", MAX_TAG_LENGTH),
        variety,
    )


def modify(order_id: int, form: Form) -> Modify:
    _refuse_unsupported(form)
    pricing = None
    if "order_type" in form and form.choice("order_type", _IS_MARKET):
        pricing = _market(form)
    elif "price" in form:
        pricing = _limit(form)
    quantity = _quantity(form) if "quantity" in form else None
    if pricing is None and quantity is None:
        raise InputError("MISSING_FIELD", "Give a new `quantity`, `price` or `order_type`.")
    return Modify(order_id, quantity, pricing, form.choice("validity", _VALIDITIES) if "validity" in form else None)


def convert(form: Form) -> Convert:
    form.required("tradingsymbol")
    old, new = form.choice("old_product", _PRODUCTS), form.choice("new_product", _PRODUCTS)
    if old is new:
        raise _invalid("new_product", "must differ from `old_product`")
    return Convert(
        form.choice("exchange", _EXCHANGES),
        form.text("tradingsymbol", MAX_SYMBOL_LENGTH),
        form.choice("transaction_type", _SIDES),
        form.choice("position_type", {"day": False, "overnight": True}),
        _quantity(form),
        old,
        new,
    )


def pledge(form: Form, *, releases: bool) -> Pledge:
    form.required("tradingsymbol")
    exchange, symbol = form.choice("exchange", _EXCHANGES), form.text("tradingsymbol", MAX_SYMBOL_LENGTH)
    return Pledge(exchange, symbol, -_quantity(form) if releases else _quantity(form))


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
    """The client's idempotency key, or an empty string."""
    field = form.text("idempotency_key", MAX_KEY_LENGTH)
    if field and header and field != header:
        raise _invalid("idempotency_key", "differs from the `Idempotency-Key` header")
    if (field or header).startswith(OWN_KEY_PREFIX):
        raise _invalid("idempotency_key", f"must not begin with {OWN_KEY_PREFIX}")
    return field or _printable("Idempotency-Key", header, MAX_KEY_LENGTH)


def _quantity(form: Form) -> int:
    form.required("quantity")
    quantity = form.number("quantity")
    if not 1 <= quantity <= MAX_QUANTITY or quantity % 1:
        raise _invalid("quantity", f"must be a whole number from 1 to {MAX_QUANTITY}")
    return int(quantity)


def _limit(form: Form) -> Pricing:
    form.required("price")
    price = form.number("price")
    if not 0 < price <= MAX_PRICE:
        raise _invalid("price", f"must be above 0 and at most {MAX_PRICE}")
    # Programs work prices out in binary floats, and 1500.1 + 0.1 arrives as 1500.1999999999998.
    limit = to_points(round(price, 8), REQUEST_SCALE)
    if not limit:
        raise InputError("OFF_TICK", "`price` must be a multiple of the tick size.")
    return Pricing(limit=limit)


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
    if percent in (0, AUTOMATIC):
        return Pricing(protection_bp=AUTOMATIC)
    if not 0 < percent <= 100:
        raise _invalid("market_protection", "must be -1, or a percentage above 0 and at most 100")
    return Pricing(protection_bp=max(1, round(percent * 100)))


def _refuse_unsupported(form: Form) -> None:
    for name in _UNSUPPORTED:
        if name in form and form.number(name):
            raise InputError("UNSUPPORTED_FIELD", f"`{name}` is not supported.")


def _printable(name: str, text: str, max_length: int) -> str:
    if len(text) > max_length or not text.isprintable():
        raise _invalid(name, f"must be at most {max_length} printable characters")
    return text


def _invalid(name: str, rule: str) -> InputError:
    return InputError("INVALID_FIELD", f"`{name}` {rule}.")
