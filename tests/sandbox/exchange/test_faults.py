import pytest

from sandbox.exchange.faults import Fault, Faults, Kind
from tests.sandbox.exchange.harness import pick

HOUR = 3600


def test_the_next_order_of_one_client_is_rejected(member, market):
    market.reject_next("No, thank you.", client="C2")
    for client in ("C1", "C2", "C2"):
        member.place(client=client)
    assert pick(member.drain(), 150, 58) == [("0", None), ("8", "No, thank you."), ("0", None)]


def test_nothing_about_an_order_overtakes_its_slow_acknowledgement(member, market):
    market.fault("slow_ack", seconds=HOUR, times=1)
    order = member.place()
    member.ask(order)
    member.rest()
    market.fill(order[11])
    assert member.drain() == []
    market.clear_faults("slow_ack")
    assert pick(member.drain(), 150) == [("0",), ("I",), ("F",)]
    market.fault("slow_ack", seconds=0.05)
    member.rest()


@pytest.mark.parametrize(("kind", "missed"), [("drop_before_order", []), ("drop_after_order", [("0", "Y")])])
def test_a_line_that_drops_around_an_order(member, market, kind, missed):
    market.fault(kind, times=1, seconds=HOUR)
    member.place()
    assert member.next() is None
    assert member.connect() is None
    market.clear_faults()
    assert pick(member.come_back(), 150, 43) == missed
    assert len(market.records().orders) == len(missed)


def test_a_flapping_line_spares_the_drop_copy(exchange, member, market):
    copy = exchange.member("COPY").log_on()
    market.fault("flapping_line", seconds=0.1, up_seconds=1)
    for _ in range(2):
        while member.read() is not None:
            pass
        while member.connect() is None:
            pass
    assert copy.drain() == []


@pytest.mark.parametrize(
    ("kind", "options", "heard"),
    [
        ("lose_report", {}, "F"),
        ("duplicate_report", {}, "00F"),
        ("reorder_reports", {"seconds": HOUR}, "F0"),
        ("fill_before_ack", {"seconds": HOUR}, "F0"),
    ],
)
def test_reports_that_are_lost_doubled_or_swapped(member, market, kind, options, heard):
    market.fault(kind, times=1, **options)
    order = member.place()
    reports = member.drain()
    market.fill(order[11])
    reports += member.drain()
    assert "".join(report["150"] for report in reports) == heard
    assert len({report["17"] for report in reports}) == len(set(heard))


def test_a_fill_beats_a_cancel(member, market):
    order = member.rest()
    market.fault("fill_beats_cancel")
    member.cancel(order)
    assert pick(member.drain(), 35, 39, 102) == [("8", "2", None), ("9", "2", "0")]


def test_an_unknown_order_fills_late(member, market):
    market.fault("unknown_then_fill", times=1, seconds=0.05)
    order = member.place()
    assert member.drain() == []
    member.ask(order)
    assert pick([member.next(), member.next()], 150, 103, 14) == [("I", "5", "0"), ("F", None, "10")]
    member.ask(order)
    assert member.next()["39"] == "2"


@pytest.mark.parametrize(("kind", "copied"), [("fill_only_in_drop_copy", "0F"), ("fill_only_in_trade_file", "0")])
def test_a_fill_that_the_line_never_hears_of(exchange, member, market, kind, copied):
    copy = exchange.member("COPY").log_on()
    order = member.rest()
    market.fault(kind)
    market.fill(order[11])
    assert member.drain() == []
    assert "".join(report["150"] for report in copy.drain()) == copied
    market.close()
    assert [row["TradQty"] for row in exchange.clearing("Trade_NSE_CM_0_TM_M1_*")] == ["10"]


def test_the_same_seed_strikes_the_same_reports():
    def pattern(seed):
        faults = Faults(1)
        faults.switch_on(Fault(Kind.LOSE_REPORT, probability=0.3, seed=seed))
        return [faults.strikes(Kind.LOSE_REPORT) is not None for _ in range(200)]

    assert pattern(7) == pattern(7) != pattern(8)
    assert 40 < sum(pattern(7)) < 80
