"""The order's tags, the post-close session, limit price protection and the index's circuit breakers."""

from datetime import date, time

import pytest

from common.clock import to_datetime
from marketdata.calendar import USUAL_WEEK
from sandbox.exchange import timetable
from sandbox.exchange.core.state import Stage
from sandbox.exchange.errors import ExchangeError
from tests.sandbox.exchange.harness import pick
from tests.support import eventually

BUY, SELL = "1", "2"
CALL, NIFTY = "NFO:NIFTY27JAN25000CE", "NSE:NIFTY 50"


@pytest.mark.parametrize(
    ("origin", "algo_id", "cause"),
    [
        ("API", "99999", ""),
        ("API", "4711", ""),
        ("RMS", "0", ""),
        (None, "0", "must give the order's origin"),
        ("FAX", "0", "must give the order's origin"),
        ("API", "0", "must have an algo id"),
        ("API", None, "must have an algo id"),
        ("API", "4712", "has not registered the algo id 4712"),
        ("TERMINAL", "99999", "must be 0"),
        ("GTT", None, "must be 0"),
    ],
)
def test_every_request_needs_an_origin_and_the_algo_id_that_goes_with_it(exchange, origin, algo_id, cause):
    member, tags = exchange.member("STRICT").log_on(), {142: origin, 376: algo_id}
    order = member.rest(t142="API", t376="99999")
    member.place(t142=origin, t376=algo_id)
    member.replace(order, {38: 5} | tags)
    member.send("F", {tag: order[tag] for tag in (1, 55, 48, 22, 207, 54, 38, 60)} | {11: "x", 41: order[11]} | tags)
    answers = member.drain()
    assert pick(answers, 150) == ([("8",), (None,), (None,)] if cause else [("0",), ("5",), ("4",)])
    assert all(cause in each.get("58", "") for each in answers)


@pytest.mark.parametrize(("day", "opens"), [(date(2026, 7, 31), time(15, 40)), (date(2026, 8, 3), time(15, 50))])
def test_the_post_close_session_follows_its_dates(day, opens):
    last = [
        (to_datetime(at).time(), each.stage) for at, each in timetable.events(day, 1, USUAL_WEEK) if each.venue == "BSE"
    ][-2:]
    assert last == [(opens, Stage.POST_CLOSE), (time(16), Stage.CLOSED)]


def test_after_the_close_market_orders_trade_at_the_closing_price(exchange, member, market):
    stale = member.rest(price="1400")
    market.move_price("NSE:INFY", 1500, 20)
    market.move_price("NSE:INFY", 1530, 10)
    assert market.post_close()["phases"]["NSE"] == "POST_CLOSE"
    assert pick(member.drain(), 11, 150) == [(stale[11], "C")]
    assert any(getattr(each, "closing_price", 0) == 1510_00 for sent in exchange.packets() for each in sent.messages)
    purchase = member.rest(BUY, 10, None)
    member.place(SELL, 4, None, client="C2")
    assert pick(member.drain(), 150, 44, 31) == [("0", "1510.00", None), *[("F", "1510.00", "1510.00")] * 2]
    member.replace(purchase, {38: 9})
    member.place(price="1510")
    member.place(price=None, token=market.book("NSE:TCS")["token"])
    changed, limited, untraded = member.drain()
    assert (changed["150"], changed["44"]) == ("5", "1510.00")
    assert "only market orders" in limited["58"]
    assert "traded today" in untraded["58"]
    with pytest.raises(ExchangeError, match="at the closing price"):
        market.fill(purchase[11], 1, 1500)
    market.fill(purchase[11], 1)
    market.close()
    assert pick(member.drain(), 150) == [("F",), ("C",)]
    assert len(exchange.clearing("Trade_NSE_CM_0_TM_M1_*")) == 3
    market.next_day()
    assert market.book("NSE:INFY")["previous_close"] == 1510


def test_a_lively_market_trades_after_the_close_and_only_then_writes_its_files(new_exchange):
    exchange = new_exchange(still=False).start()
    market, member = exchange.market, exchange.member().log_on()
    eventually(lambda: market.book("NSE:INFY")["volume"])
    market.skip_to("15:46")
    member.place(price=None)
    assert "closed" in member.next()["58"]
    market.skip_to("15:51")
    member.rest(price=None)
    price = member.next()["31"]
    assert not list(exchange.folder.glob("clearing/*/Trade_NSE_CM_*"))
    market.skip_to("16:01")
    assert [each["Pric"] for each in exchange.clearing("Trade_NSE_CM_0_TM_M1_*")] == [price]
    assert [each["ClsPric"] for each in exchange.clearing("BhavCopy_NSE_CM_*") if each["TckrSymb"] == "INFY"] == [price]


def option_order(member, market, name, side, price, **more):
    book = market.book(name)
    lot = 65 if name == CALL else 20
    order = member.place(side, lot, price, token=book["token"], venue=name[:3], **more)
    return order, member.next()


@pytest.mark.parametrize(
    ("name", "reference", "low", "high"),
    [(CALL, 80, 48, 112), (CALL, 100, 60, 140), (CALL, 30, 10, 50), ("BFO:SENSEX27JAN82000CE", 100, 40, 160)],
)
def test_an_option_order_beyond_the_lpp_range_is_rejected(member, market, name, reference, low, high):
    market.move_price(name, reference)
    for side, price in ((BUY, high + 0.05), (SELL, low - 0.05)):
        assert "limit price protection" in option_order(member, market, name, side, f"{price:.2f}")[1]["58"]
    for side, price in ((BUY, high), (SELL, low), (BUY, 1), (SELL, high + 1)):
        assert option_order(member, market, name, side, price, t59=3)[1]["150"] == "0"
        member.drain()
    order, _ = option_order(member, market, name, BUY, reference)
    member.replace(order, {44: high + 1})
    assert f"up to {high}.00" in member.next()["58"]


def test_the_reference_is_the_last_half_minutes_average_until_it_lapses(exchange, member, market):
    def highest():
        return option_order(member, market, CALL, BUY, 900)[1]["58"].rpartition(" ")[2]

    market.skip_to("10:00:00")
    market.move_price(CALL, 100)
    for price in (120, 140):
        market.fill(option_order(member, market, CALL, BUY, price)[0][11])
        member.drain()
    assert highest() == "140.00."
    market.skip_to("10:00:31")
    assert highest() == "182.00."
    assert any(getattr(each, "highest_purchase", 0) == 182_00 for sent in exchange.packets() for each in sent.messages)
    market.skip_to("10:16")
    assert highest() == "140.00."


def test_a_stop_meets_lpp_only_when_it_is_triggered(member, market):
    market.move_price(CALL, 100)
    near, far = (option_order(member, market, CALL, BUY, price, t40=4, t99=200)[0] for price in (220, 300))
    market.move_price(CALL, 200)
    reports = member.drain()
    assert pick(reports, 11, 150) == [(near[11], "D"), (near[11], "F"), (far[11], "4")]
    assert "limit price protection" in reports[2]["58"]


@pytest.mark.parametrize(
    ("level", "at", "auction", "reopens"),
    [
        (22_500, "12:59", "13:44", "13:59"),
        (27_500, "13:00", "13:15", "13:30"),
        (21_250, "12:00", "13:45", "14:00"),
        (21_250, "13:59", "14:44", "14:59"),
    ],
)
def test_a_circuit_breaker_halts_the_equity_venues_and_reopens_by_auction(member, market, level, at, auction, reopens):
    def phases(status):
        return [status["phases"][venue] for venue in ("NSE", "BSE", "NFO", "BFO", "MCX")]

    market.skip_to(at)
    stop = member.rest(SELL, 1, "100", token=market.book("NSE:718GS2033-GS")["token"], t40=4, t99=101)
    assert phases(market.move_price(NIFTY, level)) == ["HALTED"] * 4 + ["OPEN"]
    (purged,) = member.drain()
    assert (purged["11"], purged["150"]) == (stop[11], "4")
    assert f"halted until a pre-open at {auction}" in purged["58"]
    member.place()
    assert "halted" in member.next()["58"]
    assert phases(market.skip_to(f"{auction}:20")) == ["PRE_OPEN"] * 4 + ["OPEN"]
    assert market.book(CALL)["phase"] == "BUFFER"
    member.rest(BUY)
    member.rest(SELL, client="C2")
    assert phases(market.skip_to(f"{reopens}:20")) == ["OPEN"] * 5
    assert pick(member.drain(), 150) == [("F",), ("F",)]
    assert phases(market.move_price(NIFTY, level)) == ["OPEN"] * 5


@pytest.mark.parametrize(
    ("index", "level", "at", "phase"),
    [
        (NIFTY, 22_501, "10:00", "OPEN"),
        (NIFTY, 22_500, "14:30", "OPEN"),
        (NIFTY, 21_250, "14:00", "HALTED"),
        ("BSE:SENSEX", 65_600, "09:20", "HALTED"),
        ("NSE:NIFTY IT", 28_000, "09:20", "OPEN"),
    ],
)
def test_a_late_move_halts_nothing_or_the_rest_of_the_day(market, index, level, at, phase):
    market.skip_to(at)
    assert market.move_price(index, level)["phases"]["NFO"] == phase
    assert market.skip_to("15:29")["phases"]["NFO"] == phase
    assert market.post_close()["phases"]["NSE"] == ("POST_CLOSE" if phase == "OPEN" else "CLOSED")
    assert set(market.next_day()["phases"].values()) == {"OPEN"}


def test_each_level_halts_once_and_a_halt_survives_a_crash(new_exchange):
    exchange = new_exchange().start()
    market = exchange.market
    market.move_price(NIFTY, 22_400)
    exchange.kill()
    assert exchange.start().market.status()["phases"]["NSE"] == "HALTED"
    assert market.resume()["phases"]["NSE"] == "OPEN"
    assert market.move_price(NIFTY, 22_000)["phases"]["NSE"] == "OPEN"
    status = market.move_price(NIFTY, 21_000)
    assert (status["phases"]["NSE"], status["circuit_breakers"]) == ("HALTED", [-10, -15])
