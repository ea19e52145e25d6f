"""Who may log on, and what becomes of malformed messages."""

import socket

import psutil
import pytest

from tests.sandbox.exchange.harness import pick
from tests.support import eventually


def test_every_socket_is_on_loopback(exchange, member):
    connections = psutil.Process(exchange.process.pid).net_connections("inet")
    assert exchange.config.fix_port in [each.laddr.port for each in connections if each.status == "LISTEN"]
    assert {each.laddr.ip for each in connections} == {"127.0.0.1"}


def test_a_logon_is_followed_by_each_venues_status(member):
    assert pick(member.statuses, 336, 625, 340) == [
        (venue, "OPEN", "2") for venue in ("NSE", "BSE", "NFO", "BFO", "CDS", "MCX")
    ]
    assert member.statuses[0]["341"].startswith("20270104-03:4")


@pytest.mark.parametrize(
    ("comp_id", "attempt"),
    [
        ("ONE", {"password": "wrong"}),
        ("ONE", {"password": None}),
        ("ONE", {"password": "s\udcffcret"}),
        ("ONE", {"source": "127.0.0.2"}),
        ("NOBODY", {}),
    ],
)
def test_a_stranger_cannot_log_on_nor_wipe_the_sessions_reports(exchange, member, comp_id, attempt):
    order = member.rest()
    member.close()
    eventually(lambda: not exchange.market.status()["sessions"])
    exchange.market.fill(order[11])
    assert exchange.member(comp_id).connect(reset=True, **attempt) is None
    assert pick(member.come_back(), 150, 43) == [("F", "Y")]


def test_a_second_logon_does_not_disturb_the_first(exchange, member):
    assert exchange.member().connect(reset=True) is None
    member.rest()


def test_silent_and_garbled_callers_hold_nobody_up(exchange):
    address = "127.0.0.1", exchange.config.fix_port
    with socket.create_connection(address), socket.create_connection(address) as garbled:
        garbled.sendall(b"\xff" * 5000)
        exchange.member().log_on().rest()


@pytest.mark.parametrize(
    ("msg_type", "tags", "answer"),
    [
        ("D", {54: None}, "3"),
        ("D", {54: "Z"}, "3"),
        ("D", {38: "ten"}, "3"),
        ("D", {44: ""}, "3"),
        ("D", {44: "NaN"}, "3"),
        ("D", {60: "yesterday"}, "3"),
        ("D", {4999: "x"}, "3"),
        ("D", {58: "a\x0138=5"}, "3"),
        ("G", {}, "3"),
        ("ZZ", {}, "3"),
        ("D", {1: "₹"}, "j"),
        ("D", {11: "\udcff\udcfe"}, "j"),
        ("D", {58: "x" * 3000}, "j"),
        ("D", {354: 6, 355: "a\x0135=F"}, "j"),
    ],
)
def test_a_malformed_message_is_rejected_and_changes_nothing(member, market, msg_type, tags, answer):
    number = member.next_out
    member.send(msg_type, member.order_fields() | tags)
    assert pick(member.drain(), 35, 45) == [(answer, str(number))]
    assert market.records().orders == []


def test_a_message_with_a_wrong_checksum_is_dropped(member, market):
    member.socket.sendall(member.frame("D", member.order_fields()).replace(b"38=10", b"38=11"))
    assert member.drain() == []
    assert market.records().orders == []


def test_a_type_that_the_exchange_does_not_take(member):
    member.send("BE", {923: "1", 924: 1, 553: "someone"})
    assert pick(member.drain(), 35, 372, 380) == [("j", "BE", "3")]


def test_a_member_can_ask_whether_another_of_its_lines_is_open(exchange, member):
    exchange.member("TWO").log_on()
    for comp_id in ("TWO", "SLOW", "RIVAL"):
        member.send("BE", {923: "ask", 924: 4, 553: comp_id})
    assert pick(member.drain(), 35, 553, 926) == [("BF", "TWO", "1"), ("BF", "SLOW", "2"), ("BF", "RIVAL", "3")]
