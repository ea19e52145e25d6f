"""Deliveries that must be funded, and shortfalls that must not last."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from marketdata.feed.packets import Quote
from marketdata.venues import Phase
from orders.model.commands import ExitAll, Pledge, VenueOrderStatus
from orders.model.states import State
from risk.carried import Carried, Lot
from risk.vocabulary import Product
from tests.rms.desk import CALL, FUTURE, INFY, STOCK_CALL, STOCK_FUTURE, STOCK_PUT, TODAY, USDINR, Desk
from tests.rms.test_unknowns import TOMORROW, verdict, withdraw

TO_DELIVERY_CUT_OFF_S = 6 * 3600


def opened(desk, day=TODAY):
    for name in ("NSE", "NFO", "CDS"):
        desk.venue(Phase.OPEN, day, name)
    return desk


def carrying(contract, quantity, cash, infy=0, mark=0):
    desk = Desk(cash=cash, infy=infy)
    lot = Lot(
        contract.exchange, contract.symbol, Product.NRML, quantity, abs(quantity) * (mark or 10) * 100, mark * 100
    )
    desk.carried = Carried(TODAY - timedelta(days=3), (lot,))
    desk.restart()
    return opened(desk)


@pytest.mark.parametrize(
    ("side", "contract", "price", "needed"),
    [
        ("BUY", STOCK_CALL, 10, 608_000 * 1.005 + 4000),
        ("SELL", STOCK_PUT, 25, 608_000 * 1.005),
        ("BUY", STOCK_FUTURE, 1500, 600_000 * 1.005),
        ("BUY", STOCK_PUT, 25, 720_000 * 1.005 + 10_000),
        ("SELL", STOCK_CALL, 10, 720_000 * 1.005),
        ("SELL", STOCK_FUTURE, 1500, 720_000 * 1.005),
    ],
)
def test_a_fresh_position_on_its_expiry_day_needs_the_delivery_that_it_may_cause(side, contract, price, needed):
    """A lot is 400 shares at ₹1,500, and the strike ₹1,520. Shares that are lacking count at 120%."""
    desk = Desk(cash=round(needed) - 1)
    assert (verdict(desk, side, 400, price, "NRML", contract), desk.valued.cash) == (
        "INSUFFICIENT_FUNDS",
        desk.balances.cash_paise,
    )
    desk.post(100)
    desk.trade(side, 400, price, "NRML", contract)
    desk.restart()
    assert (desk.valued.cash, verdict(desk, quantity=1), withdraw(desk, 1)) == (0, *["INSUFFICIENT_FUNDS"] * 2)
    assert verdict(desk, "BUY" if side == "SELL" else "SELL", 400, price, "NRML", contract) == ""


def test_shares_that_cover_a_delivery_can_be_neither_sold_nor_pledged():
    desk = Desk(cash=50_000, infy=400)
    desk.trade("SELL", 400, 10, "NRML", STOCK_CALL)
    assert (desk.valued.delivery, verdict(desk, "SELL", 400)) == (0, "INSUFFICIENT_FUNDS")
    assert desk.request(Pledge("NSE", "INFY", 400)).code == "INSUFFICIENT_FUNDS"


def test_a_carried_option_that_comes_into_the_money_unfunded_is_warned_and_then_closed():
    desk = carrying(STOCK_CALL, 400, cash=400_000)
    desk.move(1400)
    assert (desk.valued.delivery, desk.notices(), withdraw(desk, 1)) == (0, [], "")
    desk.move(1530)
    assert (desk.valued.delivery, desk.notices(), withdraw(desk, 1)) == (
        304_000_00,
        ["DELIVERY_UNFUNDED"],
        "INSUFFICIENT_FUNDS",
    )
    desk.wait(TO_DELIVERY_CUT_OFF_S - 10)
    assert desk.live() == []
    desk.wait(10)
    assert (desk.at_exchange(), desk.notices()[-1]) == ([("SELL", STOCK_CALL.symbol, 400)], "DELIVERY_SQUARE_OFF")


@pytest.mark.parametrize(("cash", "price"), [(620_000, 1530), (1000, 1400)])
def test_a_carried_option_that_is_funded_or_far_from_the_money_is_left_alone(cash, price):
    desk = carrying(STOCK_CALL, 400, cash=cash)
    desk.move(price)
    desk.wait(TO_DELIVERY_CUT_OFF_S + 60)
    assert (desk.live(), desk.notices()) == ([], [])


def test_from_the_cut_off_the_cash_for_a_delivery_cannot_be_spent():
    """There may be no time left to close the option."""
    desk = carrying(STOCK_CALL, 400, cash=620_000)
    desk.move(1500)
    assert desk.valued.cash == 620_000_00
    desk.wait(TO_DELIVERY_CUT_OFF_S)
    for _ in range(2):
        assert desk.valued.cash == (620_000 - 611_040) * 100
        assert desk.order(desk.place("BUY", 10, 1500)).code == "INSUFFICIENT_FUNDS"
        desk.restart()


def test_from_the_close_a_delivery_counts_against_funds_until_it_is_booked():
    desk = carrying(STOCK_FUTURE, 800, cash=1_300_000, mark=1500)
    assert desk.valued.cash == (1_300_000 - 240_000) * 100
    desk.venue(Phase.CLOSED, name="NFO")
    for _ in range(2):
        assert (desk.valued.cash, withdraw(desk, 94_000.01)) == (94_000_00, "INSUFFICIENT_FUNDS")
        desk.restart()
    opened(desk, TOMORROW)
    overdue = replace(desk.terms["NFO", STOCK_FUTURE.symbol].delivery, days_left=-1)
    desk.configure(STOCK_FUTURE, has_expired=True, delivery=overdue)
    assert [verdict(desk, quantity=1), withdraw(desk, 1)] == ["EXPIRY_NOT_SETTLED"] * 2


@pytest.mark.parametrize(("high", "due"), [(1519, 0), (1521, 608_000 * 1.005)])
def test_after_the_close_an_option_counts_if_the_days_range_could_settle_it_in_the_money(high, due):
    desk = carrying(STOCK_CALL, 400, cash=10**6)
    desk.quotes[INFY.token] = Quote(INFY.token, 0, 150_000, 150_000, low=149_000, high=high * 100)
    desk.venue(Phase.CLOSED, name="NFO")
    assert desk.valued.delivery == round(due * 100)


def test_intraday_shares_left_open_count_as_a_purchase_from_the_close():
    desk = Desk(cash=160_000)
    desk.trade("BUY", 100, 1500, "MIS")
    desk.venue(Phase.CLOSED)
    assert desk.valued.cash == 9250_00
    opened(desk, TOMORROW)
    assert desk.valued.cash == 9250_00
    desk.restart()
    assert desk.valued.cash == 9250_00


@pytest.mark.parametrize(("first", "second", "due"), [("BUY", "SELL", 150_750), ("SELL", "BUY", 180_750)])
def test_yesterdays_intraday_shares_are_a_delivery_that_no_trade_today_can_undo(first, second, due):
    """The end of day is late, and will book each day by itself."""
    desk = Desk(cash=10**6)
    desk.trade(first, 100, 1500, "MIS")
    opened(desk, TOMORROW).trade(second, 100, 1500, "MIS")
    for _ in range(2):
        assert desk.valued.cash == (10**6 - due - 30_000) * 100
        desk.restart()


def test_a_contract_that_has_expired_is_not_sent_to_the_exchange_and_holds_up_no_other_exit():
    desk = carrying(CALL, -65, cash=10**6)
    desk.trade("BUY", 65, 25_000, "NRML", FUTURE)
    desk.configure(CALL, has_expired=True)
    assert sorted(part.code for part in desk.request(ExitAll()).parts) == ["", "EXPIRY_NOT_SETTLED"]
    assert desk.at_exchange() == [("SELL", FUTURE.symbol, 65)]


def test_a_square_off_leaves_out_a_contract_that_has_expired():
    desk = carrying(CALL, 65, cash=10**6)
    desk.trade("BUY", 65, 25_000, "NRML", FUTURE)
    desk.configure(CALL, has_expired=True)
    desk.move(12_000, FUTURE)
    assert [(each.side, each.symbol) for each in desk.live()] == [("SELL", FUTURE.symbol)]


def short_of_margin():
    desk = opened(Desk(cash=10**6))
    desk.trade("BUY", 65, 25_000, "NRML", FUTURE)
    desk.trade("BUY", 1, 90, "NRML", USDINR)
    desk.move(9000, USDINR)
    desk.leave_free(0)
    desk.move(24_990, FUTURE)
    return desk


def test_a_shortfall_that_outlasts_its_notice_closes_just_enough_whoever_owns_the_account():
    desk = short_of_margin()
    desk.wait(14 * 60)
    desk.restart()
    opened(desk).wait(50)
    assert (desk.notices(), desk.live()) == (["MARGIN_SHORTFALL"], [])
    desk.wait(10)
    assert (desk.notices()[-1], desk.at_exchange()) == ("SHORTFALL_SQUARE_OFF", [("SELL", FUTURE.symbol, 65)])
    desk.fill_all()
    desk.wait(60)
    assert (desk.positions(), desk.live()) == ({USDINR.symbol: 1}, [])


def test_a_shortfall_that_is_made_good_starts_the_time_afresh():
    desk = short_of_margin()
    desk.wait(10 * 60)
    desk.move(25_000, FUTURE)
    desk.move(24_990, FUTURE)
    desk.wait(14 * 60)
    assert desk.live() == []


def test_a_shortfall_left_overnight_is_squared_off_at_the_open():
    desk = short_of_margin()
    for name in ("NFO", "CDS"):
        desk.venue(Phase.CLOSED, name=name)
    desk.wait(24 * 3600)
    assert desk.live() == []
    opened(desk, TOMORROW).wait(1)
    assert desk.at_exchange() == [("SELL", FUTURE.symbol, 65)]


def test_orders_that_would_add_to_it_are_cancelled_before_any_position_is_closed():
    desk = opened(Desk(cash=10**6))
    desk.trade("BUY", 65, 25_000, "NRML", FUTURE)
    order_id = desk.open()
    desk.leave_free(0)
    desk.move(24_990, FUTURE)
    desk.wait(15 * 60)
    desk.report(order_id, VenueOrderStatus.CANCELLED, request=1)
    desk.wait(60)
    assert (desk.order(order_id).state, desk.order(order_id).code, desk.live()) == (State.CANCELLED, "SQUARE_OFF", [])


def test_money_that_is_asked_for_and_not_paid_yet_saves_a_position():
    desk = opened(Desk(cash=10**6))
    desk.trade("BUY", 65, 25_000, "NRML", FUTURE)
    withdraw(desk, desk.available)
    desk.move(24_990, FUTURE)
    desk.wait(3600)
    assert (desk.notices(), desk.live()) == (["MARGIN_SHORTFALL"], [])


def test_a_shortfall_that_a_carried_options_delivery_margin_causes_closes_that_option():
    desk = carrying(STOCK_CALL, 400, cash=20_000)
    desk.configure(STOCK_CALL, delivery=replace(desk.terms["NFO", STOCK_CALL.symbol].delivery, days_left=1))
    desk.move(1400)
    desk.trade("BUY", 1, 90, "NRML", USDINR)
    desk.move(9000, USDINR)
    desk.move(1530)
    desk.wait(16 * 60)
    assert desk.at_exchange() == [("SELL", STOCK_CALL.symbol, 400)], desk.valued.cash


def test_what_is_bought_again_on_the_expiry_day_is_fresh():
    desk = carrying(STOCK_CALL, 8000, cash=100_000)
    desk.trade("SELL", 8000, 10, "NRML", STOCK_CALL)
    assert verdict(desk, "BUY", 8000, 10, "NRML", STOCK_CALL) == "INSUFFICIENT_FUNDS"
