"""The races that a real exchange produces."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orders.model.commands import Fill, Report, ReportType, VenueOrderStatus
from orders.model.states import Event, IllegalTransitionError, State
from tests.rms.desk import CLIENT, TODAY, Desk


def test_the_hold_falls_in_step_with_fills_and_is_freed_by_the_cancel():
    desk = Desk()
    order_id = desk.open(quantity=10, price=1500)
    desk.fill(order_id, 4, 149_000)
    assert desk.available == 100_000 - 4 * 1490 - 6 * 1500
    desk.cancel(order_id)
    desk.report(order_id, VenueOrderStatus.CANCELLED, request=1)
    assert desk.available == 100_000 - 4 * 1490


def test_a_rejection_frees_the_hold_and_says_who_refused():
    desk = Desk()
    order_id = desk.place()
    desk.report(order_id, VenueOrderStatus.REJECTED, text="The instrument is halted.")
    assert (desk.order(order_id).message, desk.available) == (
        "Rejected by the exchange: The instrument is halted.",
        100_000,
    )


def test_a_fill_before_its_acknowledgement_is_booked_once():
    desk = Desk()
    order_id = desk.place()
    fill = desk.fill(order_id, 10, 150_000)
    desk.report(order_id, filled=0)
    desk.apply(fill)
    desk.restart()
    desk.apply(fill)
    assert (desk.order(order_id).state, len(desk.trades), desk.available) == (State.COMPLETE, 1, 85_000)


def test_a_fill_that_beats_the_cancel_just_completes_the_order():
    desk = Desk()
    order_id = desk.open()
    desk.cancel(order_id)
    desk.fill(order_id, 10, 150_000)
    desk.report(order_id, VenueOrderStatus.FILLED, ReportType.REQUEST_REFUSED, request=1, text="Too late.")
    assert (desk.order(order_id).state, desk.order(order_id).message) == (State.COMPLETE, "")


def test_a_final_report_frees_only_what_did_not_fill():
    desk = Desk()
    order_id = desk.open()
    desk.report(order_id, VenueOrderStatus.CANCELLED, filled=3)
    assert desk.available == 100_000 - 3 * 1500
    desk.fill(order_id, 3, 149_000, filled=3)
    assert (desk.order(order_id).state, desk.available) == (State.CANCELLED, 100_000 - 3 * 1490)


def test_an_order_that_expired_is_complete_once_its_missed_fills_come_to_all_of_it():
    desk = Desk()
    order_id = desk.open()
    desk.report(order_id, VenueOrderStatus.EXPIRED)
    desk.fill(order_id, 10, 150_000)
    assert (desk.order(order_id).state, desk.order(order_id).message, desk.available) == (State.COMPLETE, "", 85_000)


def test_silence_makes_an_order_unknown_and_it_is_asked_about_but_never_resent():
    desk = Desk()
    order_id = desk.place()
    desk.wait(1.9)
    assert desk.order(order_id).state is State.SENT
    desk.wait(0.2)
    desk.wait(2.1)
    desk.restart()
    desk.wait(0.1)
    assert (desk.order(order_id).state, desk.available) == (State.UNKNOWN, 85_000)
    assert desk.verbs() == ["NEW", "ASK", "ASK", "ASK"]
    desk.report(order_id, news=ReportType.STATUS, question=0)
    assert (desk.order(order_id).state, desk.order(order_id).message) == (State.OPEN, "")


def test_no_such_order_is_proof_only_on_the_orders_own_line():
    desk = Desk()
    order_id = desk.place()
    desk.report(order_id, VenueOrderStatus.REJECTED, ReportType.NO_SUCH_ORDER, question=0, line="B")
    assert desk.order(order_id).state is State.SENT
    desk.report(order_id, VenueOrderStatus.REJECTED, ReportType.NO_SUCH_ORDER, question=0)
    assert (desk.order(order_id).state, desk.available) == (State.NOT_PLACED, 100_000)


def test_an_order_that_surfaces_regains_its_hold_and_is_cancelled():
    desk = Desk()
    order_id = desk.place()
    desk.report(order_id, VenueOrderStatus.REJECTED, ReportType.NO_SUCH_ORDER, question=0)
    desk.fill(order_id, 4, 150_000)
    assert (desk.order(order_id).state, desk.available) == (State.CANCEL_PENDING, 85_000)
    assert desk.verbs() == ["NEW", "CANCEL"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"news": ReportType.REQUEST_REFUSED, "request": 1, "text": "Too fast."}, "The exchange refused it: Too fast."),
        ({"news": ReportType.STATUS, "question": 1}, "It never reached the exchange."),
    ],
)
def test_a_modify_that_fails_says_so_and_gives_back_its_margin(answer, cause):
    desk = Desk()
    order_id = desk.open()
    desk.modify(order_id, quantity=20)
    desk.report(order_id, **answer)
    order = desk.order(order_id)
    assert (order.state, order.quantity, desk.available) == (State.OPEN, 10, 85_000)
    assert order.message == f"The modify had no effect. {cause}"


def test_the_answer_to_an_earlier_question_does_not_fail_a_later_modify():
    desk = Desk()
    order_id = desk.open()
    desk.modify(order_id, quantity=20)
    desk.report(order_id, news=ReportType.STATUS, question=0)
    assert desk.order(order_id).state is State.MODIFY_PENDING


def test_a_cancel_that_never_arrived_is_sent_again_under_a_new_number():
    desk = Desk()
    order_id = desk.open()
    desk.cancel(order_id)
    desk.report(order_id, news=ReportType.STATUS, question=1)
    assert [(each.verb.name, each.request) for each in desk.sent] == [("NEW", 0), ("CANCEL", 1), ("CANCEL", 2)]


def test_an_illegal_move_stops_the_work():
    desk = Desk()
    order_id = desk.place(price=1000)
    state = desk.engine.state
    with pytest.raises(IllegalTransitionError):
        state.record(state.accounts[CLIENT].orders[order_id], Event.ACCEPTED, State.OPEN)


@given(st.lists(st.integers(1, 5), max_size=4), st.booleans(), st.integers())
def test_reports_in_any_order_and_repeated_leave_the_same_result(fills, is_cancelled, seed):
    desk = Desk()
    quantity = sum(fills) + 1
    order_id = desk.place(quantity=quantity)
    fills += [] if is_cancelled else [1]

    def report(news, standing, filled, fill=None):
        return Report(news, "A", CLIENT, order_id, 0, standing, "77", quantity, 150_000, filled, fill=fill)

    reports, filled = [report(ReportType.UPDATE, VenueOrderStatus.LIVE, 0)], 0
    for number, size in enumerate(fills):
        filled += size
        standing = VenueOrderStatus.FILLED if filled == quantity else VenueOrderStatus.LIVE
        reports.append(report(ReportType.FILL, standing, filled, Fill(TODAY, str(number), size, 149_000)))
    reports += [report(ReportType.UPDATE, VenueOrderStatus.CANCELLED, filled)] * is_cancelled

    chance = random.Random(seed)
    for each in chance.sample(reports * 2, 2 * len(reports)):
        desk.apply(each)
        assert desk.available <= 100_000 - filled * 1490
        if chance.random() < 0.2:
            desk.restart()
    order = desk.order(order_id)
    assert (order.state, order.filled_quantity) == (State.CANCELLED if is_cancelled else State.COMPLETE, filled)
    assert (desk.available, len(desk.trades)) == (100_000 - filled * 1490, len(fills))
    assert [event.seq for event in desk.events] == list(range(1, len(desk.events) + 1))
