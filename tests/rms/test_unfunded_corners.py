"""Sequences that the simulation found, each cut down to its cause."""

import pytest
from msgspec.structs import replace

from marketdata.feed.packets import Quote
from marketdata.venues import Phase
from orders.model.commands import Pledge
from risk.carried import Carried, Lot
from risk.margin.risk_parameters import unrated
from risk.vocabulary import Product
from tests.rms.desk import CALL, FUTURE, STOCK_FUTURE, STOCK_PUT, TODAY, Desk
from tests.rms.test_shortfalls import carrying, opened
from tests.rms.test_unknowns import TOMORROW, withdraw


def test_a_shortfall_is_squared_off_in_an_account_that_has_closed_another_position():
    desk = opened(Desk(cash=10**6))
    desk.trade("BUY", 10, 1500, "MIS")
    desk.trade("SELL", 10, 1500, "MIS")
    desk.trade("BUY", 65, 25_000, "MIS", FUTURE)
    desk.leave_free(0)
    desk.move(24_990, FUTURE)
    desk.configure(FUTURE, freeze_quantity=1300)  # new rates, which drop what is kept of a closed position
    desk.wait(16 * 60)
    assert desk.at_exchange() == [("SELL", FUTURE.symbol, 65)]


def test_collateral_pays_nothing_of_the_premium_of_an_option_that_has_lost_its_rates():
    desk = opened(Desk(cash=10_000, infy=100))
    desk.request(Pledge("NSE", "INFY", 100))
    desk.trade("BUY", 65, 100, "NRML", CALL)
    desk.terms["NFO", CALL.symbol] = unrated(CALL)
    desk.restart()
    assert desk.valued.cash == 3500_00


def test_on_the_eve_of_a_split_the_shares_old_price_takes_no_put_out_of_the_money():
    """A put at 1,520 has become one at 304, and the share's last price is still 1,500."""
    desk, name = Desk(cash=10**6), ("NFO", STOCK_PUT.symbol)
    terms = desk.terms[name]
    delivery = replace(terms.delivery, days_left=1, long_margin=76 * 10**6, is_rebased=True)
    desk.terms[name] = replace(terms, contract=replace(STOCK_PUT, strike=304_00), delivery=delivery)
    desk.carried = Carried(TODAY, (Lot(*name, Product.NRML, 2000, 10_000_00, 0, True, 5_00),))
    desk.restart()
    assert desk.valued.delivery == 2000 * 76_00


def test_a_dearer_price_needs_funds_for_its_charges_even_if_it_needs_no_margin():
    desk = opened(Desk(cash=10**6, charged=True))
    order_id = desk.open("BUY", 65, 25_000, "NRML", FUTURE)
    desk.leave_free(0)
    assert desk.modify(order_id, price=25_500).code == "INSUFFICIENT_FUNDS"
    assert desk.modify(order_id, price=24_500).order_id == order_id


@pytest.mark.parametrize("restarts", [False, True])
def test_an_intraday_future_left_open_is_nrml_next_morning_before_the_end_of_day_has_run(restarts):
    desk = opened(Desk(cash=10**6))
    desk.trade("BUY", 130, 25_000, "MIS", FUTURE)
    desk.venue(Phase.CLOSED, name="NFO")
    margin = desk.valued.margin
    opened(desk, TOMORROW)
    if restarts:
        desk.restart()
    held = {key[2]: each.carried_quantity for key, each in desk.portfolio.positions.items() if each.quantity}
    assert (held, desk.valued.margin) == ({Product.NRML: 130}, margin)


def test_an_intraday_hedge_offsets_no_delivery_since_the_cut_off_will_take_it_away():
    """The put would leave 400 shares to be found at 120% of ₹1,500, and the future brings them in for less."""
    desk = opened(Desk(cash=10**6))
    desk.trade("BUY", 400, 1500, "MIS", STOCK_FUTURE)
    desk.trade("BUY", 400, 25, "NRML", STOCK_PUT)
    hedged = desk.valued.cash
    desk.trade("SELL", 400, 1500, "MIS", STOCK_FUTURE)
    assert hedged == desk.valued.cash == (10**6 - 10_000 - 723_600) * 100


def test_no_money_leaves_on_yesterdays_close_once_the_feed_shows_a_new_day_that_no_line_has_announced():
    desk = Desk(cash=10**6)
    desk.carried = Carried(TODAY, (Lot("NFO", FUTURE.symbol, Product.NRML, 65, 65 * 25_000_00, 25_000_00),))
    desk.restart()
    assert withdraw(desk, 1) == ""
    desk.line(False)
    desk.wait(24 * 3600)
    desk.quotes[FUTURE.token] = Quote(FUTURE.token, desk.now_us, 25_000_00, 23_000_00, last_trade_us=desk.now_us)
    assert withdraw(desk, 1) == "NO_RATES"


def test_a_bought_options_delivery_margin_stays_after_the_close_even_if_its_delivery_is_covered():
    desk = carrying(STOCK_PUT, 400, cash=10**6, infy=400)
    desk.venue(Phase.CLOSED, name="NFO")
    assert desk.valued.delivery == 304_000_00


def test_holdings_that_must_meet_an_intraday_short_tonight_cannot_be_offered_for_tomorrow():
    desk = Desk(cash=40_000, infy=100)
    desk.trade("SELL", 100, 1500, "MIS")
    desk.venue(Phase.CLOSED)
    assert desk.order(desk.place("SELL", 100, variety="amo")).code == "INSUFFICIENT_FUNDS"
