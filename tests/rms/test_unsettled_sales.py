"""The proceeds of shares that have yet to be delivered (T1) cannot be used on the day of their sale."""

from datetime import timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from marketdata.venues import Phase
from orders.api import calculators
from orders.model.commands import Convert, Pledge
from orders.model.states import State
from risk.carried import Carried, Due
from risk.vocabulary import Product, Side
from tests.orders.test_calculators import trial
from tests.rms.desk import INFY, ISIN, ON_BSE, TODAY, Desk
from tests.rms.test_unknowns import verdict

TOMORROW = TODAY + timedelta(days=1)


def holder(settled=0, t1=10, cash=0):
    desk = Desk(cash=cash, infy=settled + t1)
    desk.carried = Carried(TODAY - timedelta(days=3), dues=(Due(TODAY, 0, 0, {ISIN: t1}),))
    desk.restart()
    desk.venue(Phase.OPEN)
    return desk


def funds(desk):
    """Available and withdrawable, which a restart must not change."""

    def figures():
        return desk.available, desk.portfolio.spare_paise(desk.engine.state.prices) / 100

    before = figures()
    assert desk.portfolio.copy().available_paise == desk.portfolio.available_paise
    desk.restart()
    desk.venue(Phase.OPEN, desk.day.trading_date)
    assert figures() == before
    return before


@pytest.mark.parametrize("contract", [INFY, ON_BSE])
def test_ten_thousand_bought_on_monday_and_sold_on_tuesday_frees_nothing_until_wednesday(contract):
    desk = holder()
    desk.trade("SELL", 10, 1400, contract=contract)
    assert funds(desk) == (0, 0)
    assert verdict(desk, "BUY", 1, 1500, "MIS") == verdict(desk, "BUY", 10, 1400) == "INSUFFICIENT_FUNDS"
    desk.venue(Phase.OPEN, TOMORROW)
    assert funds(desk) == (14_000, 0)


def test_settled_shares_are_sold_first_at_their_own_price():
    desk = holder(settled=6)
    desk.trade("SELL", 4, 1600)
    desk.trade("SELL", 5, 1500)
    desk.trade("SELL", 7, 1400)
    assert funds(desk) == (4 * 1600 + 2 * 1500, 0)


def test_pledged_shares_are_not_the_settled_ones_that_a_sale_takes():
    desk = holder(settled=6)
    desk.request(Pledge("NSE", "INFY", 4))
    desk.trade("SELL", 12)
    assert funds(desk) == (2 * 1500, 0)


def test_buying_them_back_ends_the_delivery_and_leaves_only_the_loss():
    desk = holder(cash=20_000)
    desk.trade("SELL", 10, 1400)
    desk.trade("BUY", 10, 1450)
    assert funds(desk) == (19_500, 19_500)


def test_a_short_sale_that_is_converted_to_a_delivery_gives_no_credit_either():
    desk = holder(cash=5000)
    desk.trade("SELL", 10, 1500, "MIS")
    desk.request(Convert("NSE", "INFY", Side.SELL, False, 10, Product.MIS, Product.CNC))
    assert funds(desk) == (5000, 5000)
    desk.request(Convert("NSE", "INFY", Side.SELL, False, 10, Product.CNC, Product.MIS))
    assert funds(desk)[0] == 2000


@pytest.mark.parametrize("price", [1400, 1600])
def test_a_late_end_of_day_makes_no_difference(price):
    desk = Desk(cash=15_000)
    desk.trade("BUY", 10, 1500)
    desk.venue(Phase.OPEN, TOMORROW)
    desk.trade("SELL", 10, price)
    assert (funds(desk), desk.portfolio.usage().realised) == ((0, 0), 0)


def test_shares_whose_settlement_day_has_passed_give_credit_though_it_is_not_closed():
    desk = holder()
    desk.venue(Phase.OPEN, TOMORROW)
    desk.trade("SELL", 10)
    assert funds(desk) == (15_000, 0)


def test_the_basket_calculator_counts_no_credit_for_them():
    desk = holder(settled=3)
    portfolio, prices = desk.portfolio.copy(), desk.engine.state.prices
    calculators._fill_in_steps(portfolio, prices, [trial(desk, "SELL", 13, 1500, "CNC", INFY)])
    assert portfolio.value(prices).cash == 3 * 150_000


@given(st.integers(0, 20), st.lists(st.tuples(st.integers(1, 8), st.integers(1400, 1600)), max_size=5))
def test_the_credit_is_the_price_of_the_first_shares_sold_up_to_the_settled_quantity(settled, sales):
    desk = holder(settled, t1=40)
    for quantity, price in sales:
        desk.trade("SELL", quantity, price)
    each_share = [price for quantity, price in sales for _ in range(quantity)]
    assert funds(desk) == (sum(each_share[:settled]), 0)


@pytest.mark.parametrize("is_filled", [True, False])
@pytest.mark.parametrize(("sold", "left"), [(2, 3), (5, 0), (8, 0)])
def test_settled_shares_are_sold_first_so_only_the_rest_of_them_can_be_pledged(sold, left, is_filled):
    desk = holder(settled=5, t1=10, cash=1000)
    (desk.trade if is_filled else desk.open)("SELL", sold, 1500)
    assert desk.portfolio.pledgeable(desk.engine.state.params["NSE", "INFY"]) == left
    assert desk.request(Pledge("NSE", "INFY", left + 1)).code == "INSUFFICIENT_HOLDINGS"


_PRODUCTS = st.sampled_from([Product.CNC, Product.CNC, Product.MIS, Product.MTF])
_STEPS = st.tuples(
    st.sampled_from(["fill", "fill", "rest", "convert"]),
    st.sampled_from([Side.SELL, Side.SELL, Side.BUY]),
    st.integers(1, 10),
    _PRODUCTS,
    _PRODUCTS,
    st.sampled_from([INFY, ON_BSE]),
)


@given(st.integers(0, 10), st.integers(0, 10), st.integers(0, 10), st.lists(_STEPS, max_size=8))
@example(4, 5, 0, [("fill", Side.SELL, 9, Product.CNC, Product.CNC, INFY)])
def test_with_a_late_end_of_day_nothing_done_today_adds_to_what_can_be_withdrawn(settled, bought, funded, steps):
    desk = Desk(cash=10**6, infy=settled)
    for quantity, product in ((bought, "CNC"), (funded, "MTF")):
        if quantity:
            desk.trade("BUY", quantity, 1500, product)
    for name in ("NSE", "BSE"):
        desk.venue(Phase.OPEN, TOMORROW, name=name)
    prices = desk.engine.state.prices
    at_open = desk.portfolio.spare_paise(prices)
    for what, side, quantity, product, other, contract in steps:
        if what == "convert":
            desk.request(Convert(contract.exchange, "INFY", side, side is Side.BUY, quantity, product, other))
        else:
            placed = desk.place(side, quantity, 1500, product, contract)
            if what == "fill" and isinstance(placed, int) and desk.order(placed).state is State.SENT:
                desk.fill(placed, quantity, 1500_00)
        assert desk.portfolio.spare_paise(prices) <= at_open
