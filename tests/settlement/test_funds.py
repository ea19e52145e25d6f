"""What can be spent and withdrawn around a close."""

import pytest
from msgspec.structs import replace

from orders.model.records import Conversion
from risk.models import RiskArray, SpanUnderlying
from risk.vocabulary import Product
from tests.settlement.books import CALL, MONDAY, THURSDAY, TUESDAY, all_at


def value_call_at(rupees, since):
    named = {"exchange": "NSE", "underlying": "INFY", "since": since}
    SpanUnderlying.objects.create(price=1500, short_minimum=5, **named)
    figures = {"price": rupees, "delta": 1, "value_factor": 1, "losses": [10, -10] * 8}
    RiskArray.objects.create(expiry=THURSDAY, kind="CE", strike=1400, **figures, **named)


def carry_call(books, quantity, overnight):
    """Traded at 100."""
    value_call_at(100, MONDAY), value_call_at(overnight, TUESDAY)
    books.trade(quantity, 100, CALL)
    books.close()


def open_profit(portfolio, rupees):
    return portfolio.value(all_at(rupees)).open_profit / 100


@pytest.mark.parametrize("overnight", [20, 100, 160])
def test_a_carried_short_option_takes_its_present_value_from_the_funds_once(books, overnight):
    carry_call(books, -400, overnight)
    portfolio = books.portfolio()
    parts = portfolio.margins.breakdown()
    risk_paise = 400 * 1000 + parts.exposure + parts.additional
    for last in (overnight, overnight + 30):
        available = portfolio.value(all_at(last)).cash
        assert available == portfolio.assets.balances.cash_paise - risk_paise - 400 * last * 100
    assert portfolio.capital_paise() == portfolio.assets.balances.cash_paise - 400 * overnight * 100


def test_a_carried_bought_option_offsets_only_what_it_has_gained_since_span_valued_it(books):
    carry_call(books, 400, 160)
    assert [open_profit(books.portfolio(), last) for last in (50, 160, 170)] == [0, 0, 4000]


def test_a_carried_option_keeps_its_basis_through_trades_conversions_and_new_rates(books):
    carry_call(books, -800, 20)
    books.write(books.fill(-800, 40, CALL), books.fill(800, 50, CALL))
    assert open_profit(books.portfolio(), 50) == -400 * 30 - 400 * 10
    books.adjust(Conversion(*CALL, Product.NRML, Product.MIS, -400, True, 0))
    portfolio = books.portfolio()
    assert open_profit(portfolio, 50) == -400 * 30 - 400 * 10
    old = next(portfolio.margins.legs()).params
    new = {CALL: replace(old, risk=replace(old.risk, option_value=45_000_000))}
    portfolio.reprice(new, new)
    assert open_profit(portfolio, 50) == -400 * 5 - 400 * 10


@pytest.mark.parametrize(("quantity", "kept"), [(100, 150_750), (-150, 90_375 + 30_000)])
def test_what_open_intraday_shares_would_need_as_a_delivery_cannot_be_withdrawn(books, quantity, kept):
    """The client holds 100, so a sale of 150 keeps the margin on those and 120% of the other 50."""
    books.trade(quantity, 1500, product="MIS")
    assert books.funds() == (-abs(quantity) * 300, -kept)
