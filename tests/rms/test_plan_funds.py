"""A closing order goes without funds only while the rest of its plan will free them."""

import pytest
from msgspec.structs import replace

from marketdata.venues import Phase
from orders.model.commands import Basket, Exit, VenueOrderStatus
from orders.model.states import State
from risk.margin.account import Margins
from tests.rms import desk as desks
from tests.rms.desk import (
    CALL,
    FAR_CALL,
    FAR_FUTURE,
    FUTURE,
    MARKET,
    STOCK_CALL,
    Desk,
)
from tests.rms.test_plans import CALENDAR, CALL_SPREAD, TO_DERIVATIVES_CUT_OFF_S, basket, exit_all, holding
from tests.rms.test_shortfalls import opened
from tests.rms.test_unknowns import TOMORROW, verdict


def send(desk, *tickets, key="b"):
    done = desk.request(Basket(tickets), key=f"basket:{key}:all")
    return [part.order_id or part.code for part in done.parts] if hasattr(done, "parts") else done.code


def exit_(desk, *terms, **more):
    return desk.request(Exit(desk.ticket(*terms, reduce_only=True, **more)))


def test_two_exits_cannot_spend_the_same_free_cash():
    """Each lot of hedge that is sold needs ₹12,350, and there is enough for one order."""
    desk = holding(CALL_SPREAD, free=13_000)
    for _ in range(10):
        exit_(desk, "SELL", 65, MARKET, "NRML", FAR_CALL)
    desk.fill_all()
    assert desk.valued.cash >= 0, desk.positions()


def test_a_hedge_that_has_lost_its_value_does_not_give_its_premium_back():
    desk = opened(Desk(cash=10**8))
    desk.trade("BUY", 650, 300, "NRML", FAR_CALL)
    desk.trade("SELL", 650, 100, "NRML", CALL)
    desk.move(5, FAR_CALL)
    desk.leave_free(0)
    assert verdict(desk, "SELL", 650, MARKET, "NRML", FAR_CALL) == "INSUFFICIENT_FUNDS"
    exit_(desk, "SELL", 650, MARKET, "NRML", FAR_CALL)
    desk.fill_all()
    assert desk.valued.cash >= 0, desk.positions()


@pytest.mark.parametrize("restarts", [False, True])
def test_a_spared_leg_that_fills_before_its_cancel_is_not_left_alone_with_a_quarter_hours_grace(restarts):
    desk = holding(CALENDAR)
    first, second = basket(desk, ("BUY", 65, FAR_FUTURE, 24_000), ("SELL", 65, FUTURE, None))
    desk.report(first)
    desk.modify(first, price=23_990)
    desk.confirm(first)
    if restarts:
        desk.restart()
        opened(desk)
    desk.cancel(second)
    assert desk.order(first).cancel_reason == "PAIR_LOST"
    desk.fill(first, 65, desk.order(first).price)
    desk.wait(60)
    assert desk.at_exchange() == [("SELL", FUTURE.symbol, 65)]


def test_a_target_in_a_basket_does_not_take_away_the_grace():
    desk = holding({FUTURE: 65}, free=10**6)
    share, target = send(desk, desk.ticket(quantity=1), desk.ticket("SELL", 65, 26_000, "NRML", FUTURE))
    desk.fill(share, 1, 1500_00)
    desk.report(target)
    desk.leave_free(0)
    desk.move(24_999, FUTURE)
    assert desk.notices() == ["MARGIN_SHORTFALL"]


def test_a_hedge_is_not_sold_on_the_strength_of_an_unrelated_order_that_may_never_fill():
    desk = holding(CALL_SPREAD, free=10**6)
    desk.trade("BUY", 1000, 1500, "MIS")
    desk.leave_free(0)
    shares, hedge = send(desk, desk.ticket("SELL", 1000, 1500, "MIS"), desk.ticket("SELL", 650, 100, "NRML", FAR_CALL))
    assert (desk.order(shares).state, desk.order(hedge).code) == (State.SENT, "INSUFFICIENT_FUNDS")


def test_the_broker_does_not_break_a_futures_spread_whose_second_leg_it_cannot_send():
    desk = holding(CALENDAR, product="MIS")
    desk.quotes[FUTURE.token] = replace(desk.quotes[FUTURE.token], is_halted=True)
    desk.wait(TO_DERIVATIVES_CUT_OFF_S)
    desk.fill_all()
    assert desk.valued.cash >= 0, desk.positions()


def test_exit_all_closes_a_covered_call_on_its_expiry_day():
    desk = opened(Desk(cash=10**6))
    desk.trade("BUY", 400, 1500)
    desk.trade("SELL", 400, 10, "NRML", STOCK_CALL)
    desk.leave_free(0)
    codes = exit_all(desk)
    for _ in range(2):
        desk.fill_all()
    assert desk.positions() == {}, codes


def test_closing_a_wide_position_costs_no_more_than_its_legs(monkeypatch):
    def copied_legs(pairs):
        desk = opened(Desk(cash=10**9, max_in_flight=10**6))
        for number in range(2 * pairs):
            call = replace(CALL, token=10**6 + 256 * number + 2, symbol=f"NIFTY27JAN{20_000 + 50 * number}CE")
            desk.terms["NFO", call.symbol] = replace(desk.terms["NFO", CALL.symbol], contract=call)
            desk.quotes[call.token] = replace(desk.quotes[CALL.token], token=call.token)
            monkeypatch.setitem(desks.CONTRACTS, ("NFO", call.symbol), call)
            desk.engine.state.params.update(desk.terms)
            desk.engine.state.contracts.update(desks.CONTRACTS)
            desk.trade("SELL" if number % 2 else "BUY", 65, 100, "MIS", call)
        desk.wait(TO_DERIVATIVES_CUT_OFF_S)
        calls, real = [], Margins._take
        with monkeypatch.context() as patch:
            patch.setattr(Margins, "_take", lambda *args: calls.append(0) or real(*args))
            desk.fill_all()
        return len(calls)

    assert copied_legs(100) <= 12 * max(20, copied_legs(10))


def test_a_spreads_second_leg_that_rests_at_the_last_price_is_given_seconds_and_not_minutes():
    desk = holding(CALENDAR)
    first, second = basket(desk, ("BUY", 65, FAR_FUTURE, None), ("SELL", 65, FUTURE, None))
    desk.fill(first, 65, 25_000_00)
    desk.report(second)
    desk.wait(1)
    assert desk.notices() == []
    desk.wait(5)
    assert (desk.notices()[-1], desk.order(second).cancel_reason) == ("SHORTFALL_SQUARE_OFF", "SQUARE_OFF")


def test_a_client_who_cancels_a_spreads_second_exit_once_the_first_has_filled_is_squared_off_at_once():
    desk = holding(CALENDAR)
    first, second = basket(desk, ("BUY", 65, FAR_FUTURE, None), ("SELL", 65, FUTURE, None))
    desk.fill(first, 65, 25_000_00)
    desk.report(second)
    desk.cancel(second)
    desk.report(second, VenueOrderStatus.CANCELLED, request=1)
    desk.wait(1)
    assert [order.is_square_off for order in desk.live()] == [True]


def test_an_after_market_basket_closes_a_spread_with_no_funds():
    desk = holding(CALENDAR)
    desk.venue(Phase.CLOSED, name="NFO")
    legs = (("BUY", FAR_FUTURE), ("SELL", FUTURE))
    send(desk, *(desk.ticket(side, 65, MARKET, "NRML", each, "amo") for side, each in legs))
    opened(desk, TOMORROW).wait(2)
    for _ in legs:
        desk.fill_all()
    assert desk.positions() == {}
