"""What the RMS refuses, and what it lets through all the same because it only closes a position."""

import pytest

from marketdata.venues import Phase
from orders.model.commands import AUTOMATIC, KillSwitch, Pricing, VenueOrderStatus
from orders.model.states import State
from risk.margin.risk_parameters import unrated
from risk.vocabulary import Access
from tests.rms.desk import CALL, FUTURE, INFY, ON_BSE, Desk


def verdict(desk, *terms):
    order = desk.order(desk.place(*terms))
    return order.code or order.state


def test_charges_are_blocked_with_the_order_stay_for_what_fills_and_are_named_in_a_rejection():
    desk = Desk(charged=True)
    first = desk.open(quantity=50, price=1400)
    assert desk.available == 29_928.97
    message = desk.order(desk.place(quantity=50, price=1400)).message
    assert message == "Insufficient funds: needs ₹70,000 and ₹71.03 in charges, available ₹29,928.97."
    desk.fill(first, 10, 140_000)
    assert desk.available == 29_928.97
    desk.report(first, VenueOrderStatus.CANCELLED)
    desk.restart()
    assert desk.available == 100_000 - 14_000 - 15.03


def test_new_rates_change_what_is_blocked():
    desk = Desk()
    desk.trade("BUY", 10, 1500, "MIS")
    desk.open("BUY", 10, 1400, "MIS")
    desk.configure(INFY, intraday_rate=500_000)
    assert desk.available == 100_000 - 14_500


def test_a_loaded_band_narrows_the_exchanges_and_bounds_a_market_order():
    desk = Desk()
    desk.configure(INFY, band_percent=2)
    assert desk.order(desk.place(price=1530.10)).message.endswith("band of ₹1,470 to ₹1,530.")
    assert desk.order(desk.place(price=Pricing(protection_bp=AUTOMATIC))).price == 153_000


def test_the_largest_order_is_the_freeze_quantity_in_whole_lots():
    desk = Desk(cash=10**7)
    order = desk.order(desk.place("BUY", 1820, 100, "NRML", CALL))
    assert (order.code, order.message[-6:]) == ("FREEZE_QUANTITY", "1,755.")
    refused = desk.modify(desk.open("BUY", 1755, 100, "NRML", CALL), quantity=1820)
    assert refused.numbers == {"quantity": 1820, "limit": 1755}


@pytest.mark.parametrize(
    ("limit", "code", "figures"),
    [
        ({"order_rupees": 15_000}, "ORDER_VALUE_LIMIT", "₹16,500, and the limit is ₹15,000."),
        ({"instrument_exposure_rupees": 45_000}, "INSTRUMENT_EXPOSURE_LIMIT", "₹46,500, and the limit is ₹45,000."),
        ({"client_exposure_rupees": 30_000}, "CLIENT_EXPOSURE_LIMIT", "₹31,500, and the limit is ₹30,000."),
    ],
)
def test_size_limits_count_positions_and_orders_and_spare_an_exit(limit, code, figures):
    desk = Desk()
    desk.trade("BUY", 10, 1500, "MIS", ON_BSE)
    desk.open("BUY", 10, 1500, "CNC")
    desk.configure(**limit)
    order = desk.order(desk.place("BUY", 11, 1500, "MIS"))
    assert (order.code, order.message.endswith(figures)) == (code, True)
    at_the_limit = desk.open("BUY", 10, 1500, "MIS")
    assert desk.modify(at_the_limit, quantity=11).code == code
    desk.configure(**dict.fromkeys(limit, 0))
    assert verdict(desk, "SELL", 10, 1500, "MIS") is State.SENT


def test_a_price_far_through_the_last_trade_is_a_slip_but_a_patient_one_is_not():
    desk = Desk()
    desk.move(1000)
    assert [verdict(desk, "BUY", 1, price) for price in (1250.10, 1250, 100)] == ["FAT_FINGER", "SENT", "SENT"]
    assert verdict(desk, "SELL", 1, 749.90, "MIS") == "FAT_FINGER"


@pytest.mark.parametrize(
    ("restrict", "opening", "closing"),
    [
        (lambda desk: desk.configure(INFY, access=Access.CLOSE_ONLY), "INSTRUMENT_CLOSE_ONLY", "SENT"),
        (lambda desk: desk.configure(INFY, access=Access.BANNED), "INSTRUMENT_BANNED", "INSTRUMENT_BANNED"),
        (lambda desk: desk.configure(segments={"NSE": Access.CLOSE_ONLY}), "SEGMENT_CLOSE_ONLY", "SENT"),
        (lambda desk: desk.configure(segments={"NSE": Access.BANNED}), "SEGMENT_NOT_ENABLED", "SEGMENT_NOT_ENABLED"),
        (lambda desk: desk.configure(broker_collateral_rupees=3300), "BROKER_CLOSE_ONLY", "SENT"),
        (lambda desk: (desk.request(KillSwitch(True)), desk.restart()), "KILL_SWITCH", "SENT"),
        (lambda desk: (desk.terms.update({("NSE", "INFY"): unrated(INFY)}), desk.restart()), "NO_RATES", "SENT"),
    ],
)
def test_restrictions(restrict, opening, closing):
    desk = Desk()
    desk.trade("BUY", 10, 1500, "MIS")
    restrict(desk)
    assert (verdict(desk, "BUY", 1, 1500, "MIS"), verdict(desk, "SELL", 11, 1500, "MIS")) == (opening, opening)
    assert verdict(desk, "SELL", 10, 1500, "MIS") == closing


def test_the_kill_switch_cancels_open_orders_and_can_be_turned_off():
    desk = Desk()
    resting = desk.open()
    desk.request(KillSwitch(True))
    assert desk.order(resting).state is State.CANCEL_PENDING
    desk.request(KillSwitch(False))
    desk.restart()
    assert verdict(desk) is State.SENT


def test_the_brokers_collateral_gives_an_alert_then_close_only_and_reopens_as_margin_is_freed():
    desk = Desk()
    desk.configure(broker_collateral_rupees=20_000)
    desk.open(quantity=10)
    assert desk.notices() == ["BROKER_COLLATERAL_LOW"]
    last = desk.open(quantity=2)
    assert (verdict(desk), desk.notices()[1:]) == ("BROKER_CLOSE_ONLY", ["BROKER_CLOSE_ONLY"])
    desk.report(last, VenueOrderStatus.CANCELLED)
    assert (verdict(desk, "BUY", 1), len(desk.notices())) == (State.SENT, 2)


def test_a_position_taken_on_nse_is_closed_on_bse_while_nse_is_halted():
    desk = Desk(cash=3000)
    desk.trade("BUY", 10, 1500, "MIS")
    desk.venue(Phase.HALTED)
    desk.trade("SELL", 10, 1490, "MIS", ON_BSE)
    desk.move(1000)
    assert (desk.available, desk.notices()) == (2900, [])


def test_holdings_cannot_be_sold_once_on_each_exchange_nor_mtf_shares_sold_short():
    desk = Desk(infy=100)
    desk.open("SELL", 60)
    assert verdict(desk, "SELL", 41, 1500, "CNC", ON_BSE) == "INSUFFICIENT_HOLDINGS"
    desk.trade("BUY", 10, 1500, "MTF")
    assert desk.available == 100_000 - 3750
    assert verdict(desk, "SELL", 11, 1500, "MTF") == "INSUFFICIENT_HOLDINGS"
    desk.configure(INFY, mtf_rate=0)
    assert verdict(desk, "BUY", 1, 1500, "MTF") == "NOT_FOR_MTF"


def test_closing_the_hedge_of_a_spread_needs_funds_but_closing_the_rest_does_not():
    desk = Desk(cash=10**6)
    desk.trade("BUY", 65, 100, "NRML", CALL)
    desk.trade("SELL", 65, 25_000, "NRML", FUTURE)
    desk.post(-desk.portfolio.available_paise)
    assert verdict(desk, "SELL", 65, 100, "NRML", CALL) == "INSUFFICIENT_FUNDS"
    assert verdict(desk, "BUY", 65, 25_000, "NRML", FUTURE) is State.SENT
