"""A broker whose books are older than its trading."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from common.clock import SECOND_US, midnight_us
from marketdata.venue_records import OrderRecord
from marketdata.venues import Phase
from orders.model.commands import (
    BY_BROKER,
    Adoption,
    CancelAll,
    Done,
    Fill,
    FundsQuery,
    Recover,
    Report,
    ReportType,
    Scope,
    VenueOrderStatus,
)
from orders.model.numbering import SERIALS, date_of, id_before_first, is_id_of, last_id_by_clock, partition_of
from orders.model.records import DisputedReport, Restore, RestoreStatus
from orders.model.states import State
from reconciliation.orphans import OurRecords, compare_orders
from risk.vocabulary import Product, Side
from rms.engine.recovering import FIRST_NEW_REQUEST
from tests.rms.desk import CLIENT, INFY, TODAY, Desk

PARTITION = partition_of(CLIENT)
FIRST = id_before_first(TODAY, PARTITION)
DAY_S = 86_400


def restored(desk):
    desk.restart()
    desk.engine.restoring.follow(RestoreStatus(is_halted=True, opened=0))
    desk.sent.clear()
    desk.venue(Phase.OPEN)
    return desk


def reopen(desk):
    desk.engine.restoring.follow(RestoreStatus(is_halted=False, opened=1))
    desk.wait(2)


def record(order_id, standing=VenueOrderStatus.LIVE, quantity=10, fills=(), side=Side.BUY, product=None, **adoption):
    report = Report(ReportType.UPDATE, "", CLIENT, order_id, 0, standing, "77", quantity, 150_000, sum(fills))
    report.token, report.side = INFY.token, side
    trades = tuple(Fill(TODAY, f"{order_id}-{number}", size, 150_000) for number, size in enumerate(fills))
    chosen = product and Adoption("NSE", "INFY", Product(product), BY_BROKER, **adoption)
    return Recover(CLIENT, order_id, report, trades, chosen)


def requests(desk):
    return [verb for verb in desk.verbs() if verb not in ("ASK", "RECHECK")]


@given(
    st.integers(0, 4000 * DAY_S),
    st.lists(st.tuples(st.integers(1, DAY_S // 2), st.integers(0, 50), st.integers(0, 9)), min_size=2, max_size=9),
)
def test_no_id_is_used_twice_whichever_backup_each_owner_starts_from(start_s, spells):
    """The date stays the same for up to four and a half real days, which need not be near it."""
    now_s, backups, used = midnight_us(TODAY) // SECOND_US - 2000 * DAY_S + start_s, [FIRST], set()
    for lasts_s, orders, backup in spells:
        stored = backups[backup % len(backups)]
        last_id = last_id_by_clock(TODAY, PARTITION, stored, now_s * SECOND_US)
        ids = range(last_id + 1, last_id + 1 + orders)
        assert last_id >= stored
        assert not used.intersection(ids)
        assert all(is_id_of(each, CLIENT) and date_of(each) == TODAY for each in ids)
        used.update(ids)
        backups.append(max(ids, default=stored))
        now_s += lasts_s


def test_restarts_for_weeks_on_one_date_never_run_out_of_ids():
    last_id = FIRST
    for hour in range(24 * 60):
        last_id = last_id_by_clock(TODAY, PARTITION, last_id, midnight_us(TODAY) + hour * 3600 * SECOND_US) + 10
    assert last_id < FIRST + SERIALS - 9_000_000


def test_a_date_that_begins_again_after_a_restore_has_new_ids():
    first, second = Desk(), Desk()
    second.now_us += 5 * SECOND_US
    for desk in (first, second):
        desk.venue(Phase.OPEN, TODAY + timedelta(1))
    assert first.place() < second.place()


def test_a_halted_broker_only_cancels_and_only_an_opening_lifts_the_halt():
    desk = Desk(infy=5)
    order_id = desk.open()
    restored(desk).engine.restoring.follow(RestoreStatus(is_halted=False, opened=0))
    assert (desk.place("SELL", 5).code, desk.apply(FundsQuery(CLIENT)).close_only.code) == ("RESTORING",) * 2
    desk.cancel(order_id)
    reopen(desk)
    desk.place("SELL", 5)
    assert requests(desk) == ["CANCEL", "NEW"]
    assert desk.apply(record(order_id)).code == "NOT_RESTORED"


def test_an_orphan_is_adopted_once_with_its_fills_and_its_margin():
    desk = restored(Desk())
    orphan = record(FIRST + 90_000_001, fills=(1, 3), product="MIS")
    assert [desk.apply(orphan) for _ in range(2)] == [Done(orphan.order_id)] * 2
    order = desk.order(orphan.order_id)
    assert (order.state, order.product, order.filled_quantity, len(desk.trades)) == (State.OPEN, "MIS", 4, 2)
    assert (desk.available, requests(desk)) == (97_000, [])
    reopen(desk)
    assert desk.place() > orphan.order_id


def test_a_cancelled_orphan_gets_a_request_number_that_cannot_have_been_used():
    desk = restored(Desk())
    desk.apply(record(FIRST + 1, product="CNC", is_to_cancel=True))
    assert [(each.verb.name, each.request) for each in desk.sent] == [("CANCEL", 1001)]


@pytest.mark.parametrize("wrong", [{"order_id": 5}, {"order_id": FIRST + SERIALS + 1}, {"product": "NRML"}])
def test_what_cannot_be_an_order_of_the_client_is_not_adopted(wrong):
    desk = restored(Desk())
    assert desk.apply(record(**{"order_id": FIRST + 1, "product": "CNC"} | wrong)).code == "NOT_ADOPTED"
    assert desk.events == []


def test_a_record_of_another_side_is_not_booked_to_our_order():
    desk = Desk()
    order_id = desk.open()
    assert restored(desk).apply(record(order_id, fills=(10,), side=Side.SELL)).code == "ORDER_DIFFERS"
    assert desk.trades == []


def test_after_market_orders_are_never_sent_from_a_backup():
    desk = Desk()
    desk.venue(Phase.CLOSED)
    filled, resting, unknown = (desk.place(variety="amo") for _ in range(3))
    restored(desk).wait(2)
    desk.apply(record(filled, VenueOrderStatus.FILLED, fills=(4, 6)))
    desk.apply(record(resting, quantity=12))
    desk.apply(Recover(CLIENT, unknown, None))
    reopen(desk)
    assert [desk.order(each).state for each in (filled, resting, unknown)] == ["COMPLETE", "OPEN", "CANCELLED"]
    assert (requests(desk), desk.available) == ([], 100_000 - 22 * 1500)


def test_what_waited_for_a_line_is_not_sent_and_is_booked_if_it_had_gone():
    desk = Desk()
    modified = desk.open()
    desk.line(False)
    desk.modify(modified, quantity=20)
    queued = desk.place()
    desk.line = lambda _: None
    restored(desk)
    del desk.line
    desk.line(True)
    assert (desk.order(queued).code, desk.order(modified).state, requests(desk)) == ("RESTORED", State.OPEN, [])
    desk.apply(record(queued, VenueOrderStatus.FILLED, fills=(10,)))
    desk.report(modified, request=2, quantity=25)
    assert (desk.order(queued).state, desk.order(modified).quantity) == (State.COMPLETE, 25)
    assert (requests(desk), desk.rows_of(DisputedReport)) == ([], [])


@pytest.mark.parametrize(
    "terms", [{"variety": "iceberg", "legs": 2, "quantity": 20}, {"variety": "co", "product": "MIS", "trigger": 1490}]
)
def test_a_fill_that_is_learnt_makes_no_leg_because_that_may_be_at_the_exchange(terms):
    desk = Desk()
    order_id = desk.open(**terms)
    restored(desk).apply(record(order_id, VenueOrderStatus.FILLED, fills=(10,)))
    reopen(desk)
    assert (desk.children(order_id), requests(desk), desk.notices()) == ([], [], ["RESTORED"])


def test_only_a_report_on_a_request_that_the_books_lack_gives_a_restore_away():
    desk = Desk()
    known = desk.open()
    desk.restart()
    desk.engine.restoring.start_ids(desk.now_us + 60 * SECOND_US)
    desk.engine.state.accounts[CLIENT].orders.pop(since := desk.open())
    report = record(known).report

    for order_id in (known, known - 1, since, 12345):
        desk.engine.restoring.examine(replace(report, order_id=order_id))
    desk.engine.restoring.examine(replace(report, order_id=known + 1, news=ReportType.NO_SUCH_ORDER))
    assert desk.engine.state.halt is None
    desk.engine.restoring.examine(replace(report, order_id=known + 1))
    assert (desk.place().code, len(desk.rows_of(Restore))) == ("RESTORING", 1)


def test_exit_all_cancels_nothing_while_no_exit_can_follow():
    desk = Desk()
    desk.open()
    assert restored(desk).request(CancelAll(Scope(), True)).code == "RESTORING"
    assert desk.sent == []


def test_a_stop_leg_that_a_replayed_fill_called_for_before_the_halt_is_not_sent():
    """The broker that was lost had sent one, which is now an orphan."""
    desk = Desk()
    entry = desk.open("BUY", 10, 1500, "MIS", variety="co", trigger=1450)
    desk.restart()
    desk.engine.restoring.start_ids(desk.now_us + 60 * SECOND_US)
    desk.line(False)
    desk.fill(entry, 10, 1500_00)
    desk.engine.restoring.follow(RestoreStatus(is_halted=True, opened=0))
    desk.line(True)
    reopen(desk)
    assert ([leg.code for leg in desk.children(entry)], desk.notices()) == (["RESTORED"], ["RESTORED"])


def test_a_line_that_replays_only_after_the_opening_does_not_halt_the_broker_again():
    desk = restored(Desk())
    desk.engine.restoring.start_ids(desk.now_us + 60 * SECOND_US)
    desk.apply(orphan := record(FIRST + 1, VenueOrderStatus.FILLED, fills=(10,), product="CNC"))
    reopen(desk)
    desk.engine.restoring.examine(replace(orphan.report, request=1))
    assert desk.engine.state.halt is None


@pytest.mark.parametrize("trigger_in_backup", [None, 1505, 1510])
def test_a_stop_takes_its_trigger_from_the_exchanges_record_and_needs_no_later_answer(trigger_in_backup):
    desk = Desk()
    order_id = desk.open("BUY", 10, 1520, trigger=trigger_in_backup) if trigger_in_backup else FIRST + 1
    found = record(order_id, product=None if trigger_in_backup else "CNC")
    found.report.price, found.report.trigger, found.is_waiting = 1520_00, 1510_00, True
    assert restored(desk).apply(found) == Done(order_id)
    order = desk.order(order_id)
    assert (order.state, order.trigger, order.is_waiting) == (State.OPEN, 1510_00, True)


def test_a_sell_stop_whose_trigger_was_raised_after_the_backup_differs_and_is_held_at_the_new_trigger():
    desk = Desk()
    order_id = desk.open("SELL", 10, 1400, "MIS", trigger=1490)
    order = replace(restored(desk).order(order_id), request=FIRST_NEW_REQUEST)
    theirs = OrderRecord(str(order_id), "77", CLIENT, INFY.token, "SELL", 10, 1400_00, 0, "OPEN", 1, True, 1495_00)
    found = compare_orders(TODAY, OurRecords([CLIENT], [order], [], {}), {order_id: theirs}, [])
    assert (len(found.differences), desk.apply(*found.recoveries)) == (1, Done(order_id))
    assert (desk.order(order_id).trigger, desk.order(order_id).held_price) == (1495_00, 1495_00)
