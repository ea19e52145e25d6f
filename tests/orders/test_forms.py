import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.errors import InputError
from orders.api import forms
from orders.model.commands import AUTOMATIC, Modify, Pricing

GOOD = {
    "exchange": "NSE",
    "tradingsymbol": "INFY",
    "transaction_type": "BUY",
    "product": "CNC",
    "order_type": "LIMIT",
    "quantity": "10",
    "price": "1500.10",
}


def place(**changes):
    return forms.place(forms.Form((name, value) for name, value in (GOOD | changes).items() if value))


@pytest.mark.parametrize("field", ["quantity", "price"])
@pytest.mark.parametrize("value", ["", "NaN", "inf", "-1", "0", "1e30", "9" * 5000, "1_0", "१०", "1,500", "0x10", " 1"])
def test_a_bad_number_is_refused_by_name(field, value):
    with pytest.raises(InputError, match=f"`{field}`"):
        place(**{field: value})


@pytest.mark.parametrize(
    "changes",
    [
        {"quantity": "1.5"},
        {"price": "1500.00001"},
        {"exchange": "NYSE"},
        {"tradingsymbol": "IN\0FY"},
        {"transaction_type": "HOLD"},
        {"order_type": "STOP"},
        {"product": ""},
        {"validity": "GTC"},
        {"tag": "x" * 21},
        {"market_protection": "101", "order_type": "MARKET"},
        {"market_protection": "-2", "order_type": "MARKET"},
    ],
)
def test_any_other_bad_field_is_refused_by_name(changes):
    with pytest.raises(InputError, match=f"`{next(iter(changes))}`"):
        place(**changes)


@pytest.mark.parametrize("price", ["1500.2", "1500.2000", "1.5002e3", repr(1500.1 + 0.1)])
def test_a_price_is_the_same_however_a_client_writes_it(price):
    assert place(price=price, quantity="10.000000", trigger_price="0.0", variety="regular") == place(price="1500.20")


@pytest.mark.parametrize(
    ("given", "protection_bp"), [("", AUTOMATIC), ("0.0", AUTOMATIC), ("-1", AUTOMATIC), ("2.5", 250)]
)
def test_a_market_order_is_always_protected(given, protection_bp):
    assert place(order_type="MARKET", market_protection=given).pricing == Pricing(protection_bp=protection_bp)


def test_an_operator_can_insist_on_protection_as_kite_does(settings):
    settings.REQUIRE_MARKET_PROTECTION = True
    with pytest.raises(InputError, match="without market protection"):
        place(order_type="MARKET")


def test_a_field_given_twice_is_ambiguous():
    with pytest.raises(InputError, match="`quantity` is given twice"):
        forms.Form([("quantity", "1"), ("quantity", "100")])


def test_a_modify_changes_only_what_is_given():
    assert forms.modify(7, forms.Form([("quantity", "5"), ("order_type", "LIMIT")])) == Modify(7, 5, is_stop=False)
    with pytest.raises(InputError, match="`quantity`"):
        forms.modify(7, forms.Form([("exchange", "NSE")]))


@pytest.mark.parametrize(
    ("field", "changes"),
    [
        ("trigger_price", {"trigger_price": 1400}),
        ("trigger_price", {"order_type": "SL-M"}),
        ("trigger_price", {"variety": "co", "product": "MIS"}),
        ("product", {"variety": "co", "trigger_price": 1400}),
        ("order_type", {"variety": "co", "product": "CO", "order_type": "SL", "trigger_price": 1400}),
        ("validity_ttl", {"validity": "TTL", "validity_ttl": 0}),
        ("validity", {"variety": "amo", "validity": "IOC"}),
        ("iceberg_legs", {"variety": "iceberg", "iceberg_legs": 51}),
        ("iceberg_legs", {"iceberg_legs": 5}),
        ("autoslice", {"autoslice": "maybe"}),
        ("auction_number", {"variety": "auction", "transaction_type": "SELL"}),
        ("transaction_type", {"variety": "auction", "auction_number": "22"}),
        ("algo_id", {"algo_id": "A=1"}),
        ("tag", {"tag": ["one"]}),
        ("quantity", {"quantity": True}),
        ("price", {"price": float("nan")}),
    ],
)
def test_a_field_that_is_missing_or_does_not_belong_is_refused_by_name(field, changes):
    with pytest.raises(InputError, match=f"`{field}`"):
        forms.order(GOOD | changes)


def test_the_blanks_and_zeros_that_the_official_clients_add_change_nothing(settings):
    extras = {"variety": "", "tag": None, "meta": {}, "tags": [], "autoslice": False, "market_protection": 0.0}
    extras |= dict.fromkeys(("trigger_price", "disclosed_quantity", "iceberg_legs", "validity_ttl"), 0)
    assert forms.order(GOOD | extras | {"quantity": 10.0, "price": 1500.1}) == place()
    zeros = [("price", "0.0"), ("trigger_price", "0.0"), ("market_protection", "0.0"), ("product", "CNC")]
    assert forms.modify(7, forms.Form([("quantity", "5"), *zeros])) == Modify(7, 5)
    settings.REQUIRE_MARKET_PROTECTION = True
    assert forms.order(GOOD | {"order_type": "MARKET"}).pricing == Pricing(protection_bp=AUTOMATIC)


OPTIONS = ["tag", "validity", "market_protection", "disclosed_quantity", "trigger_price", "algo_id", "reduce_only"]


@given(st.sampled_from([*GOOD, *OPTIONS]), st.text() | st.floats().map(repr))
def test_whatever_is_typed_gives_a_sound_order_or_a_refusal(field, value):
    try:
        order = place(**{field: value})
    except InputError:
        return
    assert 1 <= order.quantity <= forms.MAX_QUANTITY
    assert 0 < order.pricing.limit <= forms.MAX_PRICE * 10_000
