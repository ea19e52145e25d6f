"""Restarts, crashes and the standby."""

import socket

import pytest

from marketdata.feed.packets import Snapshot
from sandbox.exchange import journal
from sandbox.exchange.books import book_as_of
from sandbox.exchange.client import ExchangeError
from tests.sandbox.exchange.harness import PATIENCE_S, pick
from tests.support import eventually


def test_a_restart_resumes_time_orders_and_sequences_and_repeats_nothing(new_exchange):
    exchange = new_exchange().start()
    member = exchange.member().log_on()
    order = member.rest()
    stopped_us = exchange.market.skip_to("11:00")["market_time_us"]
    exchange.stop()
    assert member.next()["35"] == "5"
    exchange.start()
    assert stopped_us <= exchange.market.status()["market_time_us"] < stopped_us + 600 * 10**6
    assert member.come_back() == []
    assert exchange.recover(Snapshot())[0].run == 2
    exchange.market.fill(order[11])
    assert pick(member.drain(), 11, 39) == [(order[11], "2")]


def test_a_report_that_a_crash_kept_from_leaving_is_sent_afterwards(new_exchange):
    exchange = new_exchange().start()
    member = exchange.member().log_on()
    exchange.market.fault("slow_ack", seconds=3600)
    order = member.place()
    assert member.drain() == []
    exchange.market.fill(order[11], 3)
    exchange.kill()
    exchange.start()
    assert pick(member.come_back(), 150, 97) == [("0", "Y"), ("F", "Y")]


def test_a_kill_under_load_loses_nothing_that_was_reported_and_reports_all_that_was_kept(new_exchange):
    exchange = new_exchange().start()
    member = exchange.member().log_on()
    for number in range(1500):
        member.place("12"[number % 2], client=f"C{number % 2}")
    heard = [member.next() for _ in range(100)]
    exchange.kill()
    exchange.start()
    heard += member.come_back()
    records = exchange.market.records()
    assert {report["11"] for report in heard} == {order.cl_ord_id for order in records.orders}
    assert {(each["527"], each["11"]) for each in heard if "527" in each} == {
        (trade.trade_number, trade.cl_ord_id) for trade in records.trades
    }


def test_a_standby_follows_and_takes_over(new_exchange):
    exchange = new_exchange().start()
    assert exchange.spawn().wait(PATIENCE_S) == 1
    assert "Another exchange is using" in exchange.log()
    standby = exchange.spawn("--standby")
    eventually(lambda: "Following the journal" in exchange.log())
    member = exchange.member().log_on()
    order = member.rest()
    exchange.kill()
    exchange.process = standby
    eventually(exchange.answers)
    member.come_back()
    member.cancel(order)
    assert pick(member.drain(), 150) == [("4",)]


def test_a_book_can_be_seen_as_of_any_sequence_number(exchange, member, market):
    order = member.rest()
    before = market.book("NSE:INFY")
    market.fill(order[11], 4)
    assert book_as_of(exchange.folder, "NSE:INFY", before["seq"]) == before
    assert book_as_of(exchange.folder, "NSE:INFY")["bids"][0]["quantity"] == 6
    with pytest.raises(ExchangeError, match="ends at sequence number"):
        book_as_of(exchange.folder, "NSE:INFY", 10**9)


def test_still_may_differ_between_starts(new_exchange):
    exchange = new_exchange(still=False).start()
    exchange.market.skip_to("15:20")
    assert exchange.market.book("NSE:INFY")["bids"]
    for still, phase in ((True, "OPEN"), (False, "CLOSED"), (True, "OPEN")):
        exchange.stop()
        exchange.config.still = still
        book = exchange.start().market.book("NSE:INFY")
        assert (book["phase"], book["bids"]) == (phase, [])
        if book["market_time"] < "2027-01-04 15:42":
            exchange.market.skip_to("15:42")


def test_a_start_that_cannot_succeed_says_why_in_one_sentence(new_exchange):
    def last_words():
        assert exchange.spawn().wait(PATIENCE_S) == 1
        assert "Traceback" not in exchange.log()
        return exchange.log().splitlines()[-1]

    exchange = new_exchange()
    with socket.create_server(("127.0.0.1", exchange.config.fix_port)):
        assert f"FIX port {exchange.config.fix_port} cannot be used" in last_words()
    exchange.start().stop()
    (path,) = journal.files(exchange.folder)
    whole = path.read_bytes()
    path.write_bytes(whole[:1000] + b"damage" + whole[1006:])
    assert "is damaged at byte" in last_words()
    exchange.config.feed_lines = ["127.0.0.1:1"]
    assert "feed_lines" in last_words()
