"""Auctions, halts, hours and the change of day."""

import csv
from datetime import date, time

import pytest

from common.clock import real_time_us, to_datetime
from marketdata.calendar_files import shipped_calendar
from marketdata.hours import hours
from sandbox.exchange import timetable
from sandbox.exchange.client import ExchangeError
from sandbox.exchange.core.state import Stage
from tests.sandbox.exchange.harness import INFY, MONDAY, pick
from tests.support import eventually

BUY, SELL = "1", "2"


def test_hours_follow_their_dates():
    closes = [hours("NFO", day).close for day in (date(2026, 8, 2), date(2026, 8, 3), date(2026, 12, 7))]
    assert closes == [time(15, 30), time(15, 40), time(15, 45)]
    next_trading_day, is_trading_day = shipped_calendar().next_trading_day, shipped_calendar().is_trading_day
    assert next_trading_day(date(2027, 1, 25)) == date(2027, 1, 27)
    assert next_trading_day(date(2027, 3, 25)) == date(2027, 3, 29)
    assert (is_trading_day(date(2026, 2, 19)), is_trading_day(date(2026, 2, 19), "CDS")) == (True, False)


def test_the_random_close_is_seeded_and_within_its_window():
    def stop(seed):
        return next(
            at for at, change in timetable.events(MONDAY, seed, shipped_calendar()) if change.stage is Stage.BUFFER
        )

    stops = [stop(seed) for seed in range(20)]
    assert stop(3) == stops[3]
    assert len(set(stops)) == 20
    assert all(time(9, 8) <= to_datetime(each).time() < time(9, 10) for each in stops)


def test_pre_open_publishes_its_price_and_market_orders_go_first_and_keep_their_time(exchange, member, market):
    market.preopen()
    early, at_market, late = member.rest(BUY, 5, "1510"), member.rest(BUY, 30, None), member.rest(BUY, 5, "1510")
    member.rest(SELL, 20, "1510", client="C2")
    member.place(t59=3)
    assert "auction takes no" in member.next()["58"]
    eventually(
        lambda: (
            (1510_00, 20, 20)
            in [
                (quote.indicative_price, quote.indicative_quantity, quote.imbalance)
                for packet in exchange.packets()
                for quote in packet.messages
                if quote.token == INFY
            ]
        )
    )
    market.open()
    assert pick([each for each in member.drain() if each["54"] == BUY], 11, 150, 32, 44) == [
        (at_market[11], "F", "20", "0.00"),
        (at_market[11], "D", None, "1510.00"),
    ]
    assert [row["order_id"] for row in market.book("NSE:INFY")["bids"]] == [early[11], at_market[11], late[11]]


def test_a_halted_instrument_takes_only_cancels_and_reopens_by_auction(exchange, member, market):
    order = member.rest()
    market.halt("NSE:INFY")
    member.place()
    member.cancel(order)
    member.send("e", {324: "ask", 55: "INFY", 48: INFY, 22: 8, 263: 0})
    assert pick(member.drain(), 35, 326, 150) == [
        ("f", "2", None),
        ("8", None, "8"),
        ("8", None, "4"),
        ("f", "2", None),
    ]
    assert market.book("NSE:TCS")["phase"] == "OPEN"
    late_comer = exchange.member("TWO")
    late_comer.connect(reset=True)
    assert pick(late_comer.drain(), 48, 625) == [(str(INFY), "HALTED")]
    market.resume("NSE:INFY", auction_seconds=900)
    member.place(BUY, 10, "1530")
    member.place(SELL, 10, "1520", client="C2")
    assert pick(member.drain(), 625, 150) == [("PRE_OPEN", None), (None, "0"), (None, "0")]
    market.skip_to("09:45")
    assert pick(member.drain(), 31, 326) == [("1520.00", None), ("1520.00", None), (None, "3")]


def test_the_whole_market_halts_and_resumes(member, market):
    assert set(market.halt()["phases"].values()) == {"HALTED"}
    member.place()
    assert "halted" in member.next()["58"]
    assert pick(member.statuses[-1:], 625, 340) == [("HALTED", "1")]
    assert set(market.resume()["phases"].values()) == {"OPEN"}
    member.rest()


def test_orders_expire_before_the_next_day_is_announced(member, market):
    orders = member.rest(), member.rest(SELL, 5, None, t40=3, t99="1400")
    market.next_day()
    heard = [member.read()]
    while not heard[-1].get("341", "").startswith("20270105"):
        heard.append(member.read())
    assert pick([each for each in heard if each["35"] == "8"], 11, 150) == [(order[11], "C") for order in orders]
    assert heard[-1]["625"] == "OPEN"


def test_the_close_is_the_auctions_price_or_else_the_last_half_hours_average(member, market):
    market.move_price("NSE:CIPLA", 1500, 1000)
    market.skip_to("15:10")
    market.move_price("NSE:CIPLA", 1400, 20)
    market.move_price("NSE:CIPLA", 1430, 10)
    market.move_price("NSE:INFY", 1510, 1000)
    market.closing_auction()
    assert [market.book(name)["phase"] for name in ("NSE:INFY", "NSE:CIPLA")] == ["CLOSING_AUCTION", "CLOSED"]
    member.rest(BUY, 10, "1540")
    member.rest(SELL, 10, "1540", client="C2")
    market.next_day()
    infy, cipla = market.book("NSE:INFY"), market.book("NSE:CIPLA")
    assert (infy["previous_close"], infy["lower_band"], infy["upper_band"]) == (1540, 1386, 1694)
    assert cipla["previous_close"] == 1410


def test_a_still_market_never_closes_by_itself(market):
    market.skip_to("23:59:58")
    market.set_speed(3600)
    eventually(lambda: market.status()["market_time"].endswith("23:59:59"))
    seq = market.status()["seq"]
    status = eventually(lambda: (now := market.status())["seq"] > seq + 2 and now)
    assert (status["market_time"], set(status["phases"].values())) == ("2027-01-04 23:59:59", {"OPEN"})


def test_contracts_expire_and_new_ones_are_listed(market):
    def nifty_expiries():
        rows = csv.DictReader(market.instruments_csv().splitlines())
        return sorted({row["expiry"] for row in rows if row["name"] == "NIFTY" and row["instrument_type"] == "CE"})[:5]

    # The last Tuesday of January is a holiday.
    assert nifty_expiries() == (first := ["2027-01-05", "2027-01-12", "2027-01-19", "2027-01-25", "2027-02-02"])
    version = market.status()["instruments_version"]
    assert market.skip_to("2027-01-06 10:00")["instruments_version"] > version
    assert nifty_expiries() == [*first[1:], "2027-02-09"]
    market.reset()
    assert nifty_expiries() == first


def test_a_lively_market_keeps_its_hours_and_goes_on_to_the_next_day(new_exchange):
    exchange = new_exchange(still=False).start()
    market, member = exchange.market, exchange.member().log_on()

    def phases_at(to):
        phases = market.skip_to(to)["phases"]
        return [phases[venue] for venue in ("NSE", "NFO", "CDS", "MCX")]

    assert market.status()["market_time"].startswith("2027-01-04 09:15")
    assert phases_at("15:31") == ["CLOSING_AUCTION", "OPEN", "OPEN", "OPEN"]
    assert phases_at("15:41") == ["CLOSED", "OPEN", "OPEN", "OPEN"]
    assert phases_at("15:51") == ["POST_CLOSE", "CLOSED", "OPEN", "OPEN"]
    assert phases_at("17:00") == ["CLOSED", "CLOSED", "CLOSED", "OPEN"]
    assert phases_at("2027-01-05 09:06") == ["PRE_OPEN", "PRE_OPEN", "OPEN", "OPEN"]
    member.place(price=None)
    assert "limit orders only" in member.next()["58"]
    member.rest(price=market.book("NSE:INFY")["upper_band"])
    eventually(lambda: market.book("NSE:INFY")["indicative_price"])
    market.skip_to("09:11")
    assert member.drain()[0]["150"] == "F"
    member.place(price=market.book("NSE:INFY")["previous_close"])
    assert "Wait for the open" in member.next()["58"]
    market.skip_to("15:31")
    assert [market.book(f"NFO:NIFTY271{day}25000CE")["phase"] for day in ("05", "12")] == ["CLOSED", "OPEN"]
    market.set_speed(3600)
    eventually(lambda: market.status()["trading_date"] > "2027-01-05")
    member.drain()
    times = [status["341"] for status in member.statuses]
    assert times == sorted(times)
    assert (exchange.folder / "clearing/20270105/sec_list.csv").exists()


def test_the_real_clock_is_followed_and_cannot_be_moved(new_exchange):
    exchange = new_exchange(still=False, clock="real").start()
    before, status, after = real_time_us(), exchange.market.status(), real_time_us()
    assert before <= status["market_time_us"] <= after
    with pytest.raises(ExchangeError, match="real clock"):
        exchange.market.next_day()
