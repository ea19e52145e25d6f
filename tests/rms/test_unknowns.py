"""What the broker does not know is never counted as zero."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from funds.bank_files import held_back
from marketdata.corporate_actions import Rebase
from marketdata.venues import Phase
from orders.model.commands import Authorise, Convert, ExitAll, FundsQuery, Pledge, Withdraw
from orders.model.states import State
from risk.carried import Carried, Lot
from risk.limits import Profile
from risk.unbooked_actions import UnbookedAction
from risk.vocabulary import Product, Side
from rms.engine.engine_state import EngineConfig
from tests.rms.desk import CALL, CLIENT, FUTURE, INFY, ISIN, MARKET, TODAY, Desk

TOMORROW = TODAY + timedelta(days=1)


def verdict(desk, *terms, **more):
    placed = desk.place(*terms, **more)
    return desk.order(placed).code if isinstance(placed, int) else placed.code


def withdraw(desk, rupees):
    return getattr(desk.request(Withdraw(round(rupees * 100), 1)), "code", "")


def with_a_future():
    desk = Desk(cash=10**7, infy=100)
    desk.trade("BUY", 130, 25_000, "NRML", FUTURE)
    return desk


def lose_price(desk):
    del desk.quotes[FUTURE.token]
    desk.restart()


@pytest.mark.parametrize(
    ("blind", "code"),
    [
        (lambda desk: desk.silence_feed(10), "PRICES_STALE"),
        (lose_price, "PRICE_UNKNOWN"),
        (lambda desk: desk.configure(FUTURE, refusal="It has no margin rates later than yesterday's."), "NO_RATES"),
    ],
)
def test_an_account_that_cannot_be_valued_can_only_reduce_its_risk_however_rich(blind, code):
    desk = with_a_future()
    desk.trade("BUY", 10, product="CNC")
    desk.request(Pledge("NSE", "INFY", 50))
    desk.wait(1)
    blind(desk)
    to_intraday = Convert("NSE", "INFY", Side.BUY, False, 10, Product.CNC, Product.MIS)
    asked = [verdict(desk), verdict(desk, "BUY", 65, 25_000, "NRML", FUTURE), withdraw(desk, 1)]
    asked += [desk.request(each).code for each in (to_intraday, Pledge("NSE", "INFY", -50))]
    assert (asked, desk.apply(FundsQuery(CLIENT)).close_only.code) == ([code] * 5, code)
    assert [verdict(desk, "SELL", 10), verdict(desk, "SELL", 65, MARKET, "NRML", FUTURE)] == ["", ""]
    assert [part.code for part in desk.request(ExitAll()).parts if part.symbol == FUTURE.symbol] == ["", ""]


def test_a_short_silence_or_a_quiet_instrument_stops_nothing_and_a_long_one_ends_with_the_next_price():
    desk = with_a_future()
    desk.wait(3600)
    desk.silence_feed(9.9)
    assert withdraw(desk, 1) == ""
    desk.silence_feed(10)
    assert (withdraw(desk, 1), set(desk.engine.conditions())) == ("PRICES_STALE", {"PRICES_STALE"})
    desk.move(1500)
    assert (withdraw(desk, 1), desk.engine.conditions()) == ("", {})


def test_without_prices_a_client_with_nothing_on_margin_can_still_do_what_needs_none():
    desk = Desk()
    desk.trade("BUY", 65, 100, "NRML", CALL)
    desk.silence_feed(10)
    asked = [verdict(desk), withdraw(desk, 1), verdict(desk, price=MARKET), verdict(desk, product="MIS")]
    assert asked == ["", "", "PRICES_STALE", "PRICES_STALE"]


def test_a_loss_once_seen_is_remembered_across_a_restart_with_no_feed():
    desk = with_a_future()
    desk.move(23_500, FUTURE)
    lose_price(desk)
    assert desk.valued.open_profit == -130 * 1500 * 100


def test_old_rates_stop_margin_trades_and_pledges_but_not_a_purchase_paid_in_full():
    desk = Desk(infy=10)
    desk.configure(INFY, refusal="INFY has no margin rates later than 2027-01-01.", rates_date=TODAY)
    assert [verdict(desk, product="MIS"), verdict(desk), withdraw(desk, 1)] == ["NO_RATES", "", ""]
    desk.request(Pledge("NSE", "INFY", 10))
    assert withdraw(desk, 1) == "NO_RATES"


def test_a_broker_that_has_not_said_what_collateral_it_has_opens_nothing():
    desk = Desk(infy=10)
    desk.setup = EngineConfig(needs_collateral=True)
    desk.restart()
    assert [verdict(desk), verdict(desk, "SELL")] == ["BROKER_CLOSE_ONLY", ""]
    assert desk.engine.conditions() == {"BROKER_CLOSE_ONLY": "`broker_collateral_rupees` is not set."}
    desk.configure(broker_collateral_rupees=10**7)
    assert verdict(desk) == ""


def reach_ex_date(desk, old, new, price):
    """With no end of day."""
    desk.venue(Phase.CLOSED)
    desk.wait(24 * 3600)
    desk.venue(Phase.OPEN, TOMORROW)
    desk.actions = [UnbookedAction("INFY", ISIN, TOMORROW, TODAY, Rebase(old, new), {}, "INFY has a split")]
    desk.configure()
    desk.move(price)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(("old", "new", "held"), [(10, 1, 12), (1, 5, 600)])
def test_on_an_ex_date_holdings_are_counted_in_the_new_shares_before_the_books_have_them(old, new, held, restarts):
    desk = Desk(infy=100)
    desk.trade("BUY", 20)
    reach_ex_date(desk, old, new, price := 1500 * old / new)
    desk.trade("SELL", 2, price)
    if restarts:
        desk.restart()
    desk.post(100)
    asked = [verdict(desk, "SELL", held - 1, price), verdict(desk, "SELL", held - 2, price)]
    assert asked == ["INSUFFICIENT_HOLDINGS", ""]
    assert [verdict(desk, "BUY", 1, price), withdraw(desk, 1)] == ["CORPORATE_ACTION_PENDING"] * 2


def test_on_an_ex_date_a_funded_position_keeps_its_true_loss_and_is_squared_off_in_the_new_shares():
    desk = Desk(cash=40_000)
    desk.trade("BUY", 100, 1500, "MTF")
    reach_ex_date(desk, 1, 5, 296)
    assert (desk.valued.open_profit, desk.notices()) == (-2000_00, [])
    desk.move(230)
    assert desk.at_exchange() == [("SELL", "INFY", 500)]


@pytest.mark.parametrize(("price", "notices"), [(300, []), (220, ["LOSS_SQUARE_OFF"])])
def test_an_ex_dates_price_that_comes_before_the_new_day_is_no_loss(price, notices):
    desk = Desk(cash=40_000)
    desk.trade("BUY", 100, 1500, "MTF")
    desk.venue(Phase.CLOSED)
    desk.wait(24 * 3600)
    desk.move(300)
    assert desk.notices() == []
    desk.actions = [UnbookedAction("INFY", ISIN, TOMORROW, TODAY, Rebase(1, 5), {}, "INFY has a split")]
    desk.venue(Phase.OPEN, TOMORROW)
    desk.configure()
    desk.move(price)
    assert desk.notices()[-1:] == notices


def test_an_account_that_the_action_does_not_touch_trades_on():
    desk = Desk()
    reach_ex_date(desk, 1, 5, 300)
    desk.trade("BUY", 100, 300, "MIS")
    desk.restart()
    assert (desk.positions(), verdict(desk, "BUY", 1, 300)) == ({"INFY": 100}, "")


def test_an_after_market_order_from_before_an_ex_date_never_leaves():
    desk = Desk(infy=100)
    desk.venue(Phase.CLOSED)
    order_id = desk.place("SELL", 100, MARKET, variety="amo")
    reach_ex_date(desk, 1, 5, 300)
    desk.wait(2)
    assert (desk.order(order_id).state, desk.order(order_id).code, desk.sent) == (
        State.CANCELLED,
        "CORPORATE_ACTION",
        [],
    )


def test_on_the_eve_of_a_split_a_funded_position_is_valued_at_its_adjusted_close():
    desk = Desk(cash=10**6)
    desk.carried = Carried(TODAY, (Lot("NSE", "INFY", Product.MTF, 5000, 1_500_000_00, 0, True, 272_00),))
    desk.restart()
    assert (desk.valued.open_profit, desk.valued.close_only) == (-140_000_00, None)
    desk.carried = replace(desk.carried, lots=(replace(desk.carried.lots[0], close=0),))
    desk.restart()
    assert withdraw(desk, 1) == "PRICE_UNKNOWN"


def test_an_after_market_sale_needs_the_new_days_authorisation():
    desk = Desk(infy=10)
    desk.profile = Profile(desk.profile.plan, needs_authorisation=True)
    desk.restart()
    desk.venue(Phase.CLOSED)
    desk.request(Authorise({ISIN: 10}))
    order_id = desk.place("SELL", variety="amo")
    desk.venue(Phase.OPEN, TOMORROW)
    desk.wait(2)
    assert (desk.order(order_id).code, desk.sent) == ("NEEDS_AUTHORISATION", [])


def test_a_payout_is_held_back_by_what_has_been_lost_since_it_was_asked_for():
    desk = with_a_future()
    desk.leave_free(100_000)
    for rupees in (30_000, 60_000, 10_000):
        withdraw(desk, rupees)
    desk.move(24_500, FUTURE)
    answer = desk.apply(FundsQuery(CLIENT))
    _, second, third = answer.withdrawals
    assert {reference: why.message for reference, why in held_back(answer.withdrawals, answer).items()} == {
        second: "It is for ₹60,000, and only ₹5,000 can be withdrawn now.",
        third: "It is for ₹10,000, and only ₹5,000 can be withdrawn now.",
    }


@pytest.mark.parametrize("doubt", ["PRICES_STALE", "PRICE_UNKNOWN"])
def test_a_resting_order_that_would_open_a_position_cannot_be_moved_towards_the_market(doubt):
    desk = Desk(cash=10**7)
    desk.trade("BUY", 100, 1500, "MIS")
    sale, purchase = (desk.open(side, 65, price, "NRML", FUTURE) for side, price in (("SELL", 26_000), ("BUY", 24_000)))
    if doubt == "PRICES_STALE":
        desk.silence_feed(11)
    else:
        del desk.quotes[INFY.token]
        desk.restart()
    assert desk.modify(sale, price=25_000).code == doubt
    assert desk.modify(purchase, price=23_900).order_id == purchase
