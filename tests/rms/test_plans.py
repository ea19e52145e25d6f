"""Square-offs, exits and baskets: what goes first, what waits, and what is never left without its hedge or its stop."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from marketdata.venues import Phase
from orders.model.commands import Basket, CancelAll, Exit, ExitAll, KillSwitch, ReportType, Scope, VenueOrderStatus
from orders.model.states import UNSENT, State
from risk.margin.risk_parameters import Delivery
from tests.rms.desk import CALL, FAR_CALL, FAR_FUTURE, FAR_PUT, FUTURE, INFY, ISIN, MARKET, PUT, RUPEES, TERMS, Desk

TO_DERIVATIVES_CUT_OFF_S = (6 * 60 + 25) * 60
CALL_SPREAD = {FAR_CALL: 650, CALL: -650}
CONDOR = {FAR_CALL: 65, FAR_PUT: 65, CALL: -65, PUT: -65}
CALENDAR = {FUTURE: 65, FAR_FUTURE: -65}


def holding(legs, free=0, product="NRML"):
    desk = Desk(cash=10**8)
    desk.venue(Phase.OPEN, name="NFO")
    for contract, quantity in legs.items():
        desk.trade("BUY" if quantity > 0 else "SELL", abs(quantity), RUPEES[contract], product, contract)
    desk.leave_free(free)
    return desk


def restart(desk):
    desk.restart()
    for name in ("NSE", "NFO"):
        desk.venue(Phase.OPEN, name=name)
    desk.wait(0.3)


def exit_all(desk, **filters):
    """Both halves, as the API sends them."""
    cancelled = desk.request(CancelAll(Scope(**filters), True))
    for order in desk.live():
        if order.state is State.CANCEL_PENDING:
            desk.report(order.order_id, VenueOrderStatus.CANCELLED, request=order.request)
    return [part.code for part in cancelled.parts], [
        part.code for part in desk.request(ExitAll(Scope(**filters))).parts
    ]


def basket(desk, *legs):
    places = (desk.ticket(side, n, price or RUPEES[each], "NRML", each) for side, n, each, price in legs)
    return [part.order_id or part.code for part in desk.request(Basket(tuple(places)), key="basket:x:0").parts]


def test_the_cut_off_sells_a_hedge_only_once_its_short_is_closed_whoever_owns_the_account():
    desk = holding(CALL_SPREAD, free=5000, product="MIS")
    desk.wait(TO_DERIVATIVES_CUT_OFF_S)
    for _ in range(2):
        assert desk.at_exchange() == [("BUY", CALL.symbol, 650)]
        restart(desk)
    desk.fill_all()
    assert desk.at_exchange() == [("SELL", FAR_CALL.symbol, 650)]
    desk.fill_all()
    assert (desk.positions(), desk.notices()) == ({}, ["INTRADAY_SQUARE_OFF"])


def test_a_square_off_whose_short_only_partly_fills_sells_as_much_of_the_hedge_and_tries_again():
    desk = holding(CALL_SPREAD, free=10**6, product="MIS")
    desk.wait(TO_DERIVATIVES_CUT_OFF_S)
    short, _ = desk.live()
    desk.fill(short.order_id, 260, 10_000)
    desk.move(120, CALL)
    desk.report(short.order_id, VenueOrderStatus.CANCELLED, request=1)
    assert desk.at_exchange() == [("SELL", FAR_CALL.symbol, 260)]
    desk.fill_all()
    desk.wait(3)
    assert (desk.positions(), desk.at_exchange()) == (
        {FAR_CALL.symbol: 390, CALL.symbol: -390},
        [("BUY", CALL.symbol, 390)],
    )


@pytest.mark.parametrize(
    ("legs", "steps"),
    [
        (CONDOR, [[CALL, PUT], [FAR_CALL, FAR_PUT]]),
        (CALENDAR, [[FAR_FUTURE], [FUTURE]]),
        (CALL_SPREAD, [[CALL], [FAR_CALL]]),
    ],
)
@pytest.mark.parametrize("by_basket", [False, True])
def test_a_whole_spread_is_closed_with_no_spare_cash(legs, steps, by_basket):
    desk = holding(legs)
    if by_basket:
        basket(desk, *(("SELL" if n > 0 else "BUY", abs(n), each, None) for each, n in legs.items()))
    else:
        assert exit_all(desk) == ([], [""] * len(legs))
    for step in steps:
        desk.wait(1)
        assert [symbol for _, symbol, _ in desk.at_exchange()] == [each.symbol for each in step]
        desk.fill_all()
    desk.wait(1)
    assert (desk.positions(), desk.live(), desk.notices()) == ({}, [], [])


@pytest.mark.parametrize("contract", CALENDAR)
def test_one_leg_of_a_spread_still_needs_the_margin_of_the_other(contract):
    desk = holding(CALENDAR)
    assert (exit_all(desk, symbol=contract.symbol), desk.at_exchange()) == (([], ["INSUFFICIENT_FUNDS"]), [])


def test_a_second_leg_that_cannot_fill_is_no_excuse_for_the_first():
    desk = holding(CALENDAR)
    orders = basket(desk, ("BUY", 65, FAR_FUTURE, None), ("SELL", 65, FUTURE, 26_000))
    assert [desk.order(each).code for each in orders] == ["INSUFFICIENT_FUNDS", "HEDGE_NOT_PLACED"]


def test_a_client_who_cancels_the_second_leg_of_a_spread_is_squared_off_at_once():
    desk = holding(CALENDAR)
    exit_all(desk)
    desk.fill_all()
    (sale,) = desk.live()
    desk.report(sale.order_id)
    desk.cancel(sale.order_id)
    desk.report(sale.order_id, VenueOrderStatus.CANCELLED, request=1)
    desk.wait(0.1)
    assert [(each.tag, each.side, each.quantity) for each in desk.live()] == [("square-off", "SELL", 65)]


def test_cancelling_a_spreads_second_leg_while_it_waits_cancels_the_first_too():
    desk = holding(CALENDAR)
    first, second = basket(desk, ("BUY", 65, FAR_FUTURE, 24_000), ("SELL", 65, FUTURE, None))
    desk.report(first)
    desk.cancel(second)
    desk.report(first, VenueOrderStatus.CANCELLED, request=1)
    desk.wait(1)
    assert (desk.order(first).code, desk.live(), desk.notices()) == ("PAIR_LOST", [], [])


def test_a_hedge_is_kept_if_its_short_cannot_be_closed():
    desk = holding(CALL_SPREAD, free=10**7)
    desk.quotes[CALL.token] = replace(desk.quotes[CALL.token], is_halted=True)
    assert (exit_all(desk), desk.live()) == (([], ["MARKET_HALTED", "HEDGE_KEPT"]), [])


def test_a_baskets_short_waits_until_its_hedge_has_filled_and_then_needs_only_the_spreads_margin():
    desk = holding({}, free=41_000)
    short, hedge = basket(desk, ("SELL", 65, CALL, None), ("BUY", 65, FAR_CALL, None))
    desk.report(hedge)
    restart(desk)
    desk.wait(60)
    assert (desk.order(short).code, desk.at_exchange()) == ("WAITING_FOR_LEG", [("BUY", FAR_CALL.symbol, 65)])
    assert desk.modify(short, price=101).code == "ORDER_PLANNED"
    desk.fill_all()
    assert desk.at_exchange() == [("SELL", CALL.symbol, 65)]


@pytest.mark.parametrize(("filled", "sold"), [(0, 0), (65, 130), (130, 260)])
def test_a_hedge_that_ends_short_cuts_what_waits_for_it_in_proportion(filled, sold):
    desk = holding({}, free=10**7)
    hedge, short = basket(desk, ("BUY", 195, FAR_CALL, None), ("SELL", 390, CALL, None))
    desk.report(hedge)
    assert desk.modify(hedge, quantity=65).code == "ORDER_PLANNED"
    if filled:
        desk.fill(hedge, filled, 10_000)
    desk.report(hedge, VenueOrderStatus.EXPIRED)
    assert desk.at_exchange() == ([("SELL", CALL.symbol, sold)] if sold else [])
    assert desk.order(short).code == ("" if sold else "HEDGE_NOT_PLACED")


def test_a_basket_whose_hedge_is_malformed_or_rejected_sends_nothing_else():
    desk = holding({}, free=10**7)
    assert basket(desk, ("BUY", 64, FAR_CALL, None), ("SELL", 65, CALL, None)) == ["OFF_LOT", "HEDGE_NOT_PLACED"]
    desk = holding({}, free=0)
    orders = basket(desk, ("BUY", 65, FAR_CALL, None), ("SELL", 65, CALL, None))
    assert ([desk.order(each).code for each in orders], desk.sent) == (["INSUFFICIENT_FUNDS", "HEDGE_NOT_PLACED"], [])


def test_a_short_waits_out_a_halt_and_expires_at_the_close():
    desk = holding({}, free=10**7)
    _, short = basket(desk, ("BUY", 65, FAR_CALL, None), ("SELL", 65, CALL, None))
    desk.venue(Phase.HALTED, name="NFO")
    desk.fill_all()
    assert desk.order(short).code == "MARKET_HALTED"
    desk.venue(Phase.CLOSED, name="NFO")
    desk.wait(0.1)
    assert (desk.order(short).state, desk.order(short).code) == (State.CANCELLED, "EXPIRED")


def with_stop(quantity=10, stop=10, **more):
    desk = Desk()
    desk.trade("BUY", quantity, product="MIS", **more)
    return desk, desk.open("SELL", stop, 1440, "MIS", trigger=1450, **more)


@pytest.mark.parametrize("phase", [Phase.HALTED, Phase.CLOSED])
def test_exit_all_cancels_nothing_where_no_exit_can_be_sent(phase):
    desk, stop = with_stop()
    desk.venue(phase)
    other = desk.place(variety="amo") if phase is Phase.CLOSED else stop
    cancelled, exited = exit_all(desk)
    assert ({*cancelled, *exited}, [each.order_id for each in desk.live()]) == (
        {f"MARKET_{phase}"},
        sorted({stop, other}),
    )
    assert desk.order(stop).state is State.OPEN


def test_the_stop_of_a_hedge_stays_until_the_hedges_own_turn():
    desk = holding(CALL_SPREAD, free=10**6)
    stop = desk.open("SELL", 650, 45, "NRML", FAR_CALL, trigger=50)
    assert (exit_all(desk), desk.order(stop).state) == ((["STOP_KEPT"], ["", ""]), State.OPEN)
    desk.fill(desk.live()[1].order_id, 650, 10_000)
    assert desk.order(stop).state is State.CANCEL_PENDING


@pytest.mark.parametrize("is_cover", [False, True])
def test_an_exit_takes_the_place_of_the_stop_that_protects_its_position(is_cover):
    if is_cover:
        desk = Desk()
        desk.fill(entry := desk.place(product="MIS", variety="co", trigger=1450), 10, 150_000)
        stop = desk.confirm(entry + 1).order_id
    else:
        desk, stop = with_stop()
    exit_ = desk.request(Exit(desk.ticket("SELL", 10, MARKET, "MIS", reduce_only=True))).order_id
    assert (desk.order(stop).state, desk.order(exit_).code) == (State.CANCEL_PENDING, "WAITING_FOR_CANCEL")
    restart(desk)
    desk.report(stop, VenueOrderStatus.CANCELLED, request=1)
    assert (desk.at_exchange(), desk.order(exit_).state) == ([("SELL", "INFY", 10)], State.SENT)


def test_a_part_exit_leaves_the_rest_with_its_stop():
    desk, stop = with_stop()
    desk.request(Exit(desk.ticket("SELL", 4, MARKET, "MIS", reduce_only=True)))
    assert (desk.confirm(stop).status, desk.at_exchange()) == (
        "TRIGGER PENDING",
        [("SELL", "INFY", 6), ("SELL", "INFY", 4)],
    )


def test_an_exit_that_would_be_rejected_or_is_too_large_costs_no_stop():
    desk, stop = with_stop()
    assert desk.request(Exit(desk.ticket("SELL", 11, MARKET, "MIS", reduce_only=True))).code == "REDUCE_ONLY"
    (part,) = desk.request(Exit(desk.ticket("SELL", 10, 1000, "MIS", reduce_only=True))).parts
    assert (part.code, desk.order(stop).state) == ("PRICE_OUT_OF_BAND", State.OPEN)


def test_an_exit_is_not_sent_if_the_stop_fills_first():
    desk, stop = with_stop()
    exit_ = desk.request(Exit(desk.ticket("SELL", 10, MARKET, "MIS", reduce_only=True))).order_id
    desk.fill(stop, 10, 144_500)
    assert (desk.order(exit_).code, desk.positions(), desk.live()) == ("POSITION_CLOSED", {}, [])


def test_a_stop_whose_modify_is_refused_is_cancelled_for_the_exit():
    desk, stop = with_stop()
    desk.request(Exit(desk.ticket("SELL", 4, MARKET, "MIS", reduce_only=True)))
    desk.report(stop, news=ReportType.REQUEST_REFUSED, request=1)
    assert desk.order(stop).state is State.CANCEL_PENDING


def test_a_tag_names_its_orders_and_what_they_have_filled():
    desk, stop = with_stop(tag="one")
    desk.trade("BUY", 7, product="MIS", tag="two")
    ones, twos = (desk.open("BUY", 1, 1400, "MIS", tag=tag) for tag in ("one", "two"))
    exit_all(desk, tag="one")
    while pending := [each for each in desk.live() if each.state in (State.MODIFY_PENDING, State.CANCEL_PENDING)]:
        if pending[0].state is State.MODIFY_PENDING:
            desk.confirm(stop)
        else:
            desk.report(stop, VenueOrderStatus.CANCELLED, request=pending[0].request)
    assert (desk.order(ones).state, desk.at_exchange()) == (State.CANCELLED, [("BUY", "INFY", 1), ("SELL", "INFY", 10)])
    desk.fill(desk.live()[-1].order_id, 10, 150_000)
    assert (exit_all(desk, tag="one"), desk.positions(), desk.order(twos).state) == (([], []), {"INFY": 7}, State.OPEN)


def test_the_kill_switch_leaves_a_stop_as_far_as_it_guards_a_position():
    desk, stop = with_stop(stop=25)
    opening, entry = desk.open("BUY", 15, 1400, "MIS"), desk.open("BUY", 1, 1560, "MIS", trigger=1550)
    desk.request(KillSwitch(True))
    for order_id in (opening, entry):
        desk.report(order_id, VenueOrderStatus.CANCELLED, request=1)
        assert desk.order(order_id).message == "Cancelled because your kill switch was turned on."
    assert (desk.confirm(stop).status, desk.at_exchange()) == ("TRIGGER PENDING", [("SELL", INFY.symbol, 10)])


LEGS = st.fixed_dictionaries({each: st.integers(1, 4) for each in (CALL, PUT)})
MOVES = st.lists(st.tuples(st.sampled_from(["fill", "fill", "lot", "end", "restart", "again"]), st.integers(0, 3)))


@settings(max_examples=150)
@given(LEGS, MOVES, st.booleans())
def test_no_short_is_ever_without_its_hedge_however_the_orders_fill(lots, moves, by_broker):
    hedges = {CALL: FAR_CALL, PUT: FAR_PUT}
    legs = {hedges[each]: 65 * n for each, n in lots.items()} | {each: -65 * n for each, n in lots.items()}
    desk = holding(legs, product="MIS")
    desk.wait(TO_DERIVATIVES_CUT_OFF_S) if by_broker else exit_all(desk)
    for move, number in moves:
        sent = [each for each in desk.live() if each.state not in UNSENT]
        if move == "restart":
            restart(desk)
        elif move == "again":
            desk.wait(70) if by_broker else exit_all(desk)
        elif sent and (order := sent[number % len(sent)]) and move == "end":
            desk.report(order.order_id, VenueOrderStatus.CANCELLED, request=order.request)
        elif sent:
            desk.fill(order.order_id, order.held_quantity if move == "fill" else 65, 10_000)
        held = desk.positions()
        for short, hedge in hedges.items():
            selling = sum(each.held_quantity for each in desk.live() if each.symbol == hedge.symbol)
            assert 0 <= -held.get(short.symbol, 0) <= held.get(hedge.symbol, 0) - selling


def test_an_after_market_order_is_cancelled_before_a_position_is_closed_for_its_sake():
    desk = holding({FUTURE: 65}, free=10**6)
    desk.venue(Phase.CLOSED)
    desk.place(variety="amo")
    desk.leave_free(0)
    desk.move(24_990, FUTURE)
    desk.wait(16 * 60)
    assert desk.at_exchange() == []


@pytest.mark.parametrize("days_to_delivery", [None, 4, 1])
def test_a_hedge_is_not_sold_on_the_strength_of_another_options_sale_which_may_not_fill(days_to_delivery, monkeypatch):
    for call in (CALL, FAR_CALL) if days_to_delivery else ():
        name, delivery = (call.exchange, call.symbol), Delivery(("NSE", "INFY"), INFY.token, ISIN, days_to_delivery, 0)
        monkeypatch.setitem(TERMS, name, replace(TERMS[name], delivery=delivery))
    desk = holding({FAR_CALL: 65}, free=10**7)
    desk.trade("BUY", 1755, 100, "MIS", CALL)
    desk.open("SELL", 65, 100, "NRML", CALL)
    desk.leave_free(0)
    parts = desk.request(ExitAll()).parts
    assert sorted(part.code for part in parts) == ["", "INSUFFICIENT_FUNDS"]
    assert ("SELL", FAR_CALL.symbol, 65) not in desk.at_exchange()
