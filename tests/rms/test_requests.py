from datetime import timedelta

import pytest

from common.clock import SECOND_US
from marketdata.venues import Phase
from orders.model.commands import AUTOMATIC, Done, Pricing, VenueOrderStatus
from orders.model.numbering import date_of
from orders.model.states import State
from tests.rms.desk import CALL, CLIENT, INFY, NIFTY, TODAY, USDINR, Desk


def test_two_orders_cannot_spend_the_same_rupee():
    desk = Desk(cash=100_000)
    first, second = desk.place(quantity=50, price=1400), desk.place(quantity=50, price=1400)
    assert desk.order(first).state is State.SENT
    refused = desk.order(second)
    assert (refused.state, refused.code) == (State.REJECTED, "INSUFFICIENT_FUNDS")
    assert refused.message == "Insufficient funds: needs ₹70,000, available ₹30,000."
    assert (desk.available, desk.verbs()) == (30_000, ["NEW"])


def test_the_last_paisa_can_be_spent_but_no_more():
    desk = Desk(cash=15_000)
    assert desk.order(desk.place(price=1500.10)).state is State.REJECTED
    assert desk.order(desk.place(price=1500)).state is State.SENT
    assert desk.available == 0


def test_a_key_makes_one_order_even_across_a_restart_and_a_new_day():
    desk = Desk()
    first = desk.request(desk.ticket(), key="tap")
    desk.restart()
    desk.venue(Phase.OPEN, TODAY + timedelta(days=1))
    assert desk.request(desk.ticket(), key="tap") == first
    assert desk.request(desk.ticket(quantity=11), key="tap").code == "KEY_REUSED"
    assert desk.verbs() == ["NEW"]


def test_a_key_is_free_again_once_it_has_expired():
    desk = Desk()
    first = desk.request(desk.ticket(), key="tap")
    desk.wait(61)
    assert desk.request(desk.ticket(), key="tap").order_id == first.order_id + 1


@pytest.mark.parametrize(
    ("terms", "code"),
    [
        ({"price": 1500.05}, "OFF_TICK"),
        ({"price": 1500.001}, "OFF_TICK"),
        ({"contract": CALL, "product": "NRML", "quantity": 64}, "OFF_LOT"),
        ({"contract": CALL, "product": "CNC", "quantity": 65}, "INVALID_FIELD"),
        ({"product": "NRML"}, "INVALID_FIELD"),
        ({"contract": NIFTY}, "NOT_TRADABLE"),
        ({"contract": CALL, "product": "MIS", "quantity": 65, "price": Pricing(protection_bp=AUTOMATIC)}, "NO_PRICE"),
    ],
)
def test_a_malformed_order_creates_nothing(terms, code):
    desk = Desk()
    del desk.quotes[CALL.token]
    assert desk.place(**terms).code == code
    assert (desk.events, desk.keys, desk.sent) == ([], [], [])


def test_a_price_outside_the_band_is_rejected_with_the_band():
    desk = Desk()
    order = desk.order(desk.place(price=1349.90))
    assert order.code == "PRICE_OUT_OF_BAND"
    assert order.message == "The price ₹1,349.90 is outside today's band of ₹1,350 to ₹1,650."
    assert desk.order(desk.place(price=1350)).state is State.SENT


@pytest.mark.parametrize(("phase", "code"), [(Phase.CLOSED, "MARKET_CLOSED"), (Phase.HALTED, "MARKET_HALTED")])
def test_a_shut_market_stops_new_orders_but_not_cancels(phase, code):
    desk = Desk()
    resting = desk.open()
    desk.venue(phase)
    assert desk.order(desk.place()).code == code
    assert desk.cancel(resting) == Done(resting)


@pytest.mark.parametrize(
    ("side", "protection_bp", "limit", "blocked"),
    [("BUY", AUTOMATIC, 154_500, 3090), ("SELL", 200, 147_000, 3060), ("BUY", 5000, 165_000, 3300)],
)
def test_a_market_order_is_collared_and_its_hold_covers_the_whole_collar(side, protection_bp, limit, blocked):
    desk = Desk()
    desk.place(side, price=Pricing(protection_bp=protection_bp), product="MIS")
    assert (desk.sent[0].price, desk.available) == (limit, 100_000 - blocked)


def test_a_short_sale_below_the_best_bid_is_held_at_the_bid():
    desk = Desk()
    desk.quotes[INFY.token].bids = ((160_000, 50, 1),)
    desk.place("SELL", price=1400, product="MIS")
    assert desk.available == 100_000 - 3200


def test_only_shares_that_are_held_and_not_already_offered_can_be_sold_for_delivery():
    desk = Desk(infy=100)
    desk.trade("BUY", 10)
    desk.open("SELL", 60)
    assert desk.order(desk.place("SELL", 51)).message == "Insufficient holdings of INFY: needs 51, available 50."
    assert desk.order(desk.place("SELL", 50)).state is State.SENT


def test_an_exit_passes_when_the_account_is_in_deficit_but_only_once():
    desk = Desk(cash=6000)
    desk.trade("BUY", 20, 1500, "MIS")
    desk.trade("SELL", 10, 1350, "MIS")
    desk.trade("BUY", 5, 1500, "MIS")
    desk.trade("SELL", 1, 1350, "MIS")
    desk.balances.cash_paise = 0
    assert desk.order(desk.place("SELL", 14, 1500, "MIS")).state is State.SENT
    assert desk.order(desk.place("SELL", 1, 1500, "MIS")).code == "INSUFFICIENT_FUNDS"


def test_derivatives_block_premium_or_span_and_exposure():
    desk = Desk(cash=1_000_000)
    desk.place("BUY", 65, 100, "NRML", CALL)
    assert desk.available == 1_000_000 - 6500
    desk.place("SELL", 65, 120, "MIS", CALL)
    assert desk.available == 1_000_000 - 6500 - 65 * (90 + 100 + 500)
    desk.place("BUY", 2, 88.0025, "NRML", USDINR)
    assert desk.available == 1_000_000 - 6500 - 65 * (90 + 100 + 500) - 2 * (1500 + 900)


def test_raising_blocks_before_the_modify_leaves_and_lowering_frees_only_on_confirmation():
    desk = Desk()
    order_id = desk.open(quantity=10, price=1500)
    desk.modify(order_id, quantity=20, price=1400)
    assert desk.available == 100_000 - 20 * 1500
    desk.report(order_id, request=1, quantity=20, price=140_000)
    assert desk.available == 100_000 - 20 * 1400
    desk.modify(order_id, quantity=5)
    assert desk.available == 100_000 - 20 * 1400
    desk.report(order_id, request=2, quantity=5)
    assert (desk.available, desk.order(order_id).state) == (100_000 - 5 * 1400, State.OPEN)


def test_a_modify_that_cannot_be_afforded_leaves_the_order_alone():
    desk = Desk(cash=20_000)
    order_id = desk.open()
    before = desk.order(order_id)
    assert desk.modify(order_id, quantity=20).message == "Insufficient funds: needs ₹15,000, available ₹5,000."
    assert desk.order(order_id) is before


def test_a_second_modify_is_refused_until_the_first_is_answered():
    desk = Desk()
    order_id = desk.open()
    desk.modify(order_id, price=1501)
    assert desk.modify(order_id, price=1502).code == "ORDER_IN_TRANSIT"


def test_the_new_total_must_exceed_what_has_filled():
    desk = Desk()
    order_id = desk.open()
    desk.fill(order_id, 4, 150_000)
    assert desk.modify(order_id, quantity=4).code == "INVALID_FIELD"


def test_the_26th_modify_is_refused_and_the_order_can_still_be_cancelled():
    desk = Desk()
    order_id = desk.open()
    for number in range(1, 26):
        desk.modify(order_id, price=1500 + number)
        desk.report(order_id, request=number, price=150_000 + 100 * number)
    assert desk.modify(order_id, price=1400).code == "TOO_MANY_MODIFICATIONS"
    assert (desk.order(order_id).price, desk.cancel(order_id)) == (152_500, Done(order_id))


def test_a_cancel_waits_for_the_acknowledgement_and_survives_a_restart():
    desk = Desk()
    order_id = desk.place()
    desk.cancel(order_id)
    desk.restart()
    desk.report(order_id)
    assert (desk.verbs(), desk.order(order_id).state) == (["NEW", "CANCEL"], State.CANCEL_PENDING)
    desk.report(order_id, VenueOrderStatus.CANCELLED, request=1)
    assert (desk.available, desk.order(order_id).message) == (100_000, "")
    assert desk.cancel(order_id).code == "ORDER_CLOSED"


def test_an_order_waits_for_a_line_and_is_given_up_at_its_deadline():
    desk = Desk()
    desk.line(False)
    late, cancelled = desk.place(), desk.place()
    desk.cancel(cancelled)
    desk.wait(1.5)
    in_time = desk.place()
    desk.wait(1)
    desk.line(True)
    assert [desk.order(each).state for each in (late, cancelled, in_time)] == ["REJECTED", "CANCELLED", "SENT"]
    assert desk.order(late).code == "NOT_SENT"
    assert ([each.order_id for each in desk.sent], desk.available) == ([in_time], 85_000)


def test_a_full_line_serves_cancels_then_exits_then_modifies_then_new_orders():
    desk = Desk(infy=10, max_in_flight=1)
    to_modify, to_cancel, blocker = desk.open(), desk.open(), desk.place()
    new = desk.place()
    desk.modify(to_modify, price=1499)
    leaving = desk.place("SELL")
    desk.cancel(to_cancel)
    desk.sent.clear()
    desk.report(blocker)
    desk.report(to_cancel, VenueOrderStatus.CANCELLED, request=1)
    desk.report(leaving)
    desk.report(to_modify, request=1, price=149_900)
    assert [each.order_id for each in desk.sent] == [to_cancel, leaving, to_modify, new]


def test_a_new_day_numbers_orders_afresh_and_keeps_unposted_trades():
    desk = Desk()
    desk.trade("BUY", 10)
    tomorrow = TODAY + timedelta(days=1)
    desk.venue(Phase.OPEN, tomorrow)
    assert date_of(desk.place(quantity=1)) == tomorrow
    assert desk.available == 100_000 - 16_500


def test_a_key_leaves_memory_when_it_expires_and_no_sooner():
    desk = Desk()
    first = desk.request(desk.ticket(quantity=1), key="k")
    keys = desk.engine.state.accounts[CLIENT].keys
    desk.wait(59)
    assert (desk.request(desk.ticket(quantity=1), key="k"), [*keys]) == (first, ["k"])
    desk.now_us += 2 * SECOND_US
    second = desk.request(desk.ticket(quantity=1), key="k")
    desk.wait(1)
    assert desk.request(desk.ticket(quantity=1), key="k") == second != first
    desk.wait(60)
    assert not keys
