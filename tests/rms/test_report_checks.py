"""A report that does not fit its order is kept, and its account can only close positions."""

import random
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from marketdata.venues import Phase
from orders.model.commands import Dispute, Disputed, Fill, FundsQuery, Report, ReportType, VenueOrderStatus
from orders.model.disputed import DisputeStatus
from orders.model.records import DisputedReport
from orders.model.states import State
from risk.vocabulary import Side
from tests.rms.desk import CLIENT, INFY, ON_BSE, TODAY, Desk


def fill_of(order_id, /, number="T1", size=10, points=150_000, day=TODAY, **fields):
    report = Report(ReportType.FILL, "A", CLIENT, order_id, 0, VenueOrderStatus.LIVE, "77", 10, 150_000, size)
    return replace(report, **{"token": INFY.token, "side": Side.BUY, "fill": Fill(day, number, size, points)} | fields)


def kinds(desk):
    return [row.kind for row in desk.rows_of(DisputedReport)]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"side": Side.SELL}, "It is a SELL"),
        ({"token": ON_BSE.token}, "It is for instrument"),
        ({"quantity": 12}, "a quantity of 12"),
        ({"quantity": 12, "request": 1}, "a quantity of 12"),
        ({"price": 190_000, "request": 7}, "answers request 7"),
        ({"size": 11, "filled": 10}, "would come to 11"),
        ({"filled": 11}, "counts 11 filled"),
        ({"points": 0}, "No trade can be"),
        ({"points": 2**62}, "No trade can be"),
        ({"day": TODAY - timedelta(1)}, "is dated"),
        ({"day": TODAY.replace(year=2127)}, "is dated"),
        ({"order_id": 7}, "has no order 7"),
    ],
)
def test_a_fill_that_does_not_fit_is_kept_once_and_books_nothing(wrong, cause):
    desk = Desk()
    order_id = desk.open()
    desk.apply(report := fill_of(order_id, **wrong))
    desk.apply(replace(report, line="drop copy", is_correction=True))
    (kept,) = desk.rows_of(DisputedReport)
    assert cause in kept.cause
    assert (desk.trades, desk.order(order_id).state, desk.available) == ([], State.OPEN, 85_000)


def test_the_account_can_only_close_until_the_dispute_is_resolved():
    desk = Desk(infy=5)
    desk.apply(report := fill_of(order_id := desk.open(), side=Side.SELL))
    assert desk.order(desk.place(quantity=1)).code == "REPORT_DISPUTED"
    assert desk.apply(FundsQuery(CLIENT)).close_only.code == "REPORT_DISPUTED"
    assert "REPORT_DISPUTED" in desk.engine.conditions()
    assert desk.order(desk.place("SELL", 5)).state is State.SENT
    desk.apply(fill_of(order_id))
    assert desk.order(order_id).state is State.COMPLETE

    desk.engine.restate(desk.stored())  # as read before the dispute was committed
    assert desk.order(desk.place(quantity=1)).code == "REPORT_DISPUTED"
    (kept,) = desk.rows_of(DisputedReport)
    desk.engine.disputes.follow({CLIENT: {kept.digest: DisputeStatus(kept.kind, is_open=False)}})
    desk.apply(report)
    assert desk.order(desk.place(quantity=1)).state is State.SENT


def test_an_order_that_was_never_sent_cannot_fill():
    desk = Desk()
    rejected = desk.place(quantity=1000)
    desk.venue(Phase.CLOSED)
    queued = desk.place(variety="amo")
    desk.report(queued, VenueOrderStatus.REJECTED, ReportType.NO_SUCH_ORDER)
    assert kinds(desk) == []
    desk.apply(fill_of(queued))
    desk.apply(fill_of(rejected, "T2", quantity=1000))
    assert (kinds(desk), desk.trades, desk.order(queued).state) == (["MISMATCH"] * 2, [], State.AMO_QUEUED)


def test_one_trade_cannot_fill_two_orders_of_a_client():
    desk = Desk()
    first, second = desk.open(), desk.open()
    desk.apply(fill_of(first))
    desk.apply(fill_of(second))
    assert (kinds(desk), desk.order(second).exchange_filled) == (["MISMATCH"], 0)


def test_a_modify_is_accepted_only_for_the_quantity_that_was_asked():
    desk = Desk()
    desk.modify(order_id := desk.open(), quantity=20)
    desk.apply(fill_of(order_id, size=15, quantity=10))
    desk.confirm(order_id, quantity=30)
    assert (kinds(desk), desk.order(order_id).quantity) == (["MISMATCH"] * 2, 10)


@given(st.lists(st.integers(6, 30), min_size=1, max_size=4), st.integers())
def test_true_reports_around_modifies_are_never_disputed(quantities, seed):
    desk, chance = Desk(), random.Random(seed)
    order_id = desk.open()
    reports = [fill_of(order_id, "0", 1)]
    for request, quantity in enumerate(quantities, 1):
        desk.modify(order_id, quantity=quantity, price=1500 - request)
        terms = {"request": request, "quantity": quantity, "price": 150_000 - 100 * request}
        fill = fill_of(order_id, str(request), 1, filled=request + 1, **terms)
        newest = [replace(fill, news=ReportType.UPDATE, fill=None, filled=request), fill]
        reports += newest
        for each in [*chance.sample(reports, 2), chance.choice(newest), *chance.sample(reports, 2)]:
            desk.apply(each)
    for each in chance.sample(reports, len(reports)):
        desk.apply(each)
    order = desk.order(order_id)
    assert (kinds(desk), order.quantity, order.filled_quantity) == ([], quantities[-1], len(quantities) + 1)


def test_copies_of_a_message_from_the_gateway_are_kept_once():
    desk = Desk()
    for envelope in ("34=7|56=KITE-A1", "34=7|43=Y|56=KITE-A1", "34=90|56=KITE-COPY|797=Y"):
        desk.apply(Disputed("", 0, Dispute.UNREADABLE, "It has no side.", f"35=8|{envelope}|17=E1|58=\0"))
    desk.apply(Disputed("", 0, Dispute.UNREADABLE, "It has no side.", "35=8|34=8|17=E2"))
    assert kinds(desk) == ["UNREADABLE"] * 2
    assert desk.order(desk.place()).state is State.SENT
