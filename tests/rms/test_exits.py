"""Reduce-only orders, cancel all and exit all."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from marketdata.venues import Phase
from orders.model.commands import CancelAll, Convert, ExitAll, Request, VenueOrderStatus
from orders.model.states import FINAL, State
from risk.vocabulary import Product, Side
from tests.rms.desk import CLIENT, FUTURE, ON_BSE, Desk


def sell(desk, quantity, **more):
    order_id = desk.place("SELL", quantity, product="MIS", **more)
    if desk.order(order_id).state is State.SENT:
        desk.report(order_id)
    return desk.order(order_id)


def test_reduce_only_orders_share_the_position_with_all_other_orders():
    desk = Desk()
    assert sell(desk, 1, reduce_only=True).code == "REDUCE_ONLY"
    desk.trade("BUY", 10, product="MIS")
    plain, guarded = sell(desk, 3), sell(desk, 6, reduce_only=True)
    assert "1 can be closed" in sell(desk, 2, reduce_only=True).message
    assert desk.modify(guarded.order_id, quantity=8).code == "REDUCE_ONLY"
    desk.restart()
    assert desk.modify(plain.order_id, quantity=5).code == "POSITION_RESERVED"
    assert sell(desk, 2, contract=ON_BSE).code == "POSITION_RESERVED"
    desk.report(guarded.order_id, VenueOrderStatus.CANCELLED)
    assert sell(desk, 20).state is State.OPEN


def test_a_conversion_cannot_cancel_out_the_position_under_a_reduce_only_order():
    desk = Desk(cash=1_000_000)
    desk.trade("BUY", 65, 25_000, "NRML", FUTURE)
    desk.trade("SELL", 65, 25_000, "MIS", FUTURE)
    desk.open("SELL", 65, 25_100, "NRML", FUTURE, reduce_only=True)
    convert = Convert("NFO", FUTURE.symbol, Side.SELL, False, 65, Product.MIS, Product.NRML)
    assert desk.request(convert).code == "POSITION_RESERVED"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["BUY", "SELL", "fill", "fill"]), st.integers(1, 9), st.booleans())))
def test_no_fill_of_a_reduce_only_order_opens_a_position(steps):
    desk, position = Desk(cash=1_000_000), 5
    desk.trade("BUY", position, product="MIS")
    for step, number, flag in steps:
        live = [each for each in {e.order_id: e for e in desk.events}.values() if each.state not in FINAL]
        if step != "fill":
            desk.open(step, number, product="MIS", reduce_only=flag)
        elif live:
            order = live[number % len(live)]
            quantity = order.held_quantity if flag else 1
            desk.fill(order.order_id, quantity, 150_000)
            before, position = position, position + (quantity if order.side is Side.BUY else -quantity)
            assert not order.reduce_only or (abs(position) < abs(before) and position * before >= 0)


def test_cancel_all_spares_a_cover_orders_stop_and_a_retry_spares_later_orders():
    desk = Desk()
    entry, resting = desk.place(product="MIS", variety="co", trigger=1450), desk.open()
    desk.fill(entry, 10, 150_000)
    done = desk.request(CancelAll(), key="once")
    assert [(part.order_id, part.code) for part in done.parts] == [(resting, ""), (resting + 1, "STOP_LEG")]
    later = desk.open()
    desk.restart()
    assert (desk.request(CancelAll(), key="once"), desk.order(later).state) == (done, State.OPEN)


def outcomes(done):
    return [(part.symbol, part.product, part.quantity, part.code) for part in done.parts]


def test_exit_all_closes_positions_in_slices_and_leaves_holdings():
    desk = Desk(cash=20_000_000, infy=100)
    desk.trade("BUY", 10)
    for quantity in (1755, 65):
        desk.trade("SELL", quantity, 25_000, "NRML", FUTURE)
    desk.move(25_000, FUTURE)
    closes = [("INFY", "CNC", 10, ""), (FUTURE.symbol, "NRML", 1755, ""), (FUTURE.symbol, "NRML", 65, "")]
    assert outcomes(desk.request(ExitAll())) == closes
    assert [each.side for each in desk.sent[-3:]] == ["SELL", "BUY", "BUY"]


def test_exit_all_says_what_it_could_not_close():
    desk = Desk(cash=1_000_000)
    del desk.quotes[FUTURE.token]
    desk.trade("BUY", 10, product="MIS")
    desk.trade("BUY", 65, 25_000, "NRML", FUTURE)
    desk.venue(Phase.HALTED)
    done = desk.request(ExitAll())
    assert outcomes(done) == [("INFY", "MIS", 10, "MARKET_HALTED"), (FUTURE.symbol, "NRML", 65, "NO_PRICE")]


def test_exit_all_waits_a_moment_for_cancels_and_never_sells_what_an_order_still_could():
    desk = Desk()
    desk.trade("BUY", 10, product="MIS")
    desk.cancel((target := sell(desk, 4)).order_id)
    request = Request(CLIENT, 1, False, "out", 60, desk.now_us, ExitAll())
    assert desk.apply(request).code == "ORDER_IN_TRANSIT"
    desk.wait(2)
    (part,) = desk.apply(request).parts
    assert (part.quantity, desk.order(part.order_id).code) == (10, "WAITING_FOR_CANCEL")
    assert outcomes(desk.apply(replace(request, key="again"))) == [("INFY", "MIS", 10, "ORDERS_OPEN")]
    desk.fill(target.order_id, 4, 150_000)
    assert (desk.order(part.order_id).state, desk.sent[-1].quantity) == (State.SENT, 6)


def test_exit_all_closes_a_cover_position_by_its_own_leg():
    desk = Desk()
    entry = desk.place(product="MIS", variety="co", trigger=1450)
    desk.fill(entry, 10, 150_000)
    leg = desk.confirm(entry + 1).order_id
    assert [part.order_id for part in desk.request(ExitAll()).parts] == [leg]
    assert (desk.sent[-1].verb.name, desk.sent[-1].trigger) == ("REPLACE", 0)
