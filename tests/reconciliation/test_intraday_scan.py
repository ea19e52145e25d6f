"""The minute's first look, against a made-up exchange that agrees with our rows unless it is told otherwise."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from common.clock import SECOND_US, real_time_us
from marketdata.venue_records import OrderRecord, VenueChanges
from orders.model.numbering import id_before_first
from orders.model.records import Day
from orders.models import DropCopy, Line, Order, OrderEvent, RequestKey, Trade
from orders.tasks import forget_expired_keys
from reconciliation import findings, intraday_scan
from reconciliation.models import Bookmark, Kind
from sandbox.adapter import SimulatedVenue
from tests.backoffice.archive.test_archive import row
from tests.reconciliation.sample_day import DAY
from tests.venues import LINE

TODAY, FIRST = Day(DAY, DAY, 0), id_before_first(DAY) + 1
TERMS = {"client_id": "AB0001", "quantity": 10, "price": 500}
ROWS_READ = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables WHERE relname ~ '^orders_.*_2027'"


class Exchange(SimulatedVenue):
    log: list[OrderRecord]

    def changes(self, after):
        return VenueChanges(self.log[int(after or 0) :], [], str(len(self.log)), is_last=True)

    def orders(self, cl_ord_ids):
        return [each for each in {each.cl_ord_id: each for each in self.log}.values() if each.cl_ord_id in cl_ord_ids]


@pytest.fixture(autouse=True)
def exchange(db, settings, monkeypatch):
    settings.VENUE, settings.FIX_LINES = f"{__name__}.Exchange", [LINE | {"name": "COPY", "is_drop_copy": True}]
    monkeypatch.setattr(Exchange, "log", [], raising=False)
    monkeypatch.setattr(intraday_scan, "PAGE", 10)
    monkeypatch.setattr(intraday_scan, "BUSY_SHARE", 1)
    Line.objects.create(name="COPY", is_level=True, heartbeat_at=timezone.now() + timedelta(hours=1))
    with connection.cursor() as cursor:
        for day in (DAY, DAY + timedelta(days=1)):
            cursor.execute("SELECT orders_make_day_tables(%s)", [day])


def tell(order_id, status="OPEN"):
    Exchange.log.append(OrderRecord(str(order_id), "1", "AB0001", 1, "BUY", 10, 500, 0, status, 1))


def place(numbers):
    for model in (Order, OrderEvent):
        terms = TERMS if model is Order else {}
        model.objects.bulk_create(row(model, order_id=FIRST + n, state="OPEN", **terms) for n in numbers)
    for number in numbers:
        tell(FIRST + number)


def fill(model, number, at, **terms):
    identity = {"trade_date": DAY, "exchange": "NSE", "token": 1, "trade_number": str(number), "side": "BUY"}
    row(model, **identity | TERMS | terms, received_at=at).save(force_insert=True)
    return f"{DAY} NSE 1 {number} BUY"


def ago(seconds):
    return timezone.now() - timedelta(seconds=seconds)


def test_a_minute_reads_what_is_new_and_not_the_whole_day():
    place(range(2000))
    for number in range(500):
        fill(Trade, number, ago(900 - number))
        fill(DropCopy, number, ago(900 - number))
    bookmark = Bookmark()
    assert intraday_scan.suspects(TODAY, bookmark) == set()

    tell(FIRST + 1500, "CANCELLED")
    tell("a stranger's")
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE orders_order, orders_orderevent, orders_trade, orders_dropcopy")
        before = cursor.execute(ROWS_READ).fetchone()[0]
        assert intraday_scan.suspects(TODAY, bookmark) == {str(FIRST + 1500), "a stranger's"}
        assert (list(findings.overdue_findings(TODAY)), findings.recently_denied_orders(TODAY)) == ([], [])
        assert cursor.execute(ROWS_READ).fetchone()[0] - before < 200


def test_an_order_that_the_exchange_never_had_is_found_in_its_turn():
    place(range(70))
    del Exchange.log[60]
    bookmark = Bookmark()
    assert [intraday_scan.suspects(TODAY, bookmark) for _ in range(4)] == [set(), {str(FIRST + 60)}] * 2


def test_the_first_look_of_a_day_doubts_every_order_still_open_from_before():
    place(range(70))
    tomorrow, bookmark = Day(DAY + timedelta(days=1), DAY, 0), Bookmark(trading_date=DAY)
    assert [len(intraday_scan.suspects(tomorrow, bookmark)) for _ in range(2)] == [70, 0]


def test_each_way_in_which_a_trade_and_its_copy_can_differ_is_found_among_many():
    for number in range(35):
        fill(Trade, number, ago(100 - number))
        fill(DropCopy, number, ago(100 - number))
    uncopied, dearer = fill(Trade, 50, ago(85)), fill(Trade, 51, ago(70))
    fill(DropCopy, 51, ago(60), price=505)
    unbooked = fill(DropCopy, 52, ago(99))
    assert intraday_scan.suspects(TODAY, Bookmark()) == {uncopied, dearer, unbooked}
    found = findings.fill_findings([uncopied, dearer, f"{DAY} NSE 1 3 BUY"])
    assert {(each.kind, each.subject) for each in found} == {(Kind.TRADE_DIFFERS, each) for each in (uncopied, dearer)}


def test_trades_wait_while_the_drop_copy_is_down_and_are_not_passed_over():
    bookmark, uncopied = Bookmark(), fill(Trade, 1, ago(10))
    Line.objects.update(is_level=False)
    assert intraday_scan.suspects(TODAY, bookmark) == set()
    assert [each.is_certain for each in findings.fill_findings([uncopied])] == [False]
    Line.objects.update(is_level=True)
    assert intraday_scan.suspects(TODAY, bookmark) == {uncopied}


def test_expired_keys_are_forgotten_from_every_page_and_the_others_kept(monkeypatch):
    monkeypatch.setattr("orders.tasks.PAGES_AT_ONCE", 2)
    RequestKey.objects.bulk_create(row(RequestKey, key=str(n), expires_us=n % 2 * 2**62) for n in range(1000))
    forget_expired_keys()
    assert (RequestKey.objects.count(), RequestKey.objects.filter(expires_us=0).count()) == (500, 0)


def test_doubted_orders_are_found_by_their_index_even_where_a_scan_looks_cheaper():
    place(range(2000))
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE orders_orderevent; SET LOCAL random_page_cost = 1000")
        before = cursor.execute(ROWS_READ).fetchone()[0]
        assert findings.recently_denied_orders(TODAY) == []
        assert cursor.execute(ROWS_READ).fetchone()[0] - before < 10


def test_an_order_goes_unanswered_by_market_time_once_a_sandbox_has_skipped_ahead():
    hour_us, now_us = 3600 * SECOND_US, real_time_us()
    terms = {"order_id": FIRST, "state": "UNKNOWN"}
    row(Order, **terms, **TERMS, requested_us=now_us + hour_us, updated_us=now_us + hour_us).save(force_insert=True)
    row(OrderEvent, **terms, event="UNANSWERED").save(force_insert=True)
    found = [[each.kind for each in findings.overdue_findings(Day(DAY, DAY, hours * hour_us))] for hours in (1, 2)]
    assert found == [[], [Kind.UNANSWERED]]
