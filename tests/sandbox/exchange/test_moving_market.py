"""Prices as a function of seed and market time, the stepped clock, and stops that a control sets off."""

import csv
from datetime import timedelta

import numpy as np
import pytest

from common.clock import SECOND_US
from marketdata.calendar_files import shipped_calendar
from marketdata.feed.packets import Quote, Snapshot, Trade
from orders.gateway import fix
from sandbox.exchange.client import ExchangeError
from sandbox.exchange.demo import pricing
from sandbox.market_model.assets import Security
from tests.sandbox.exchange.harness import INFY, MONDAY, Running, pick
from tests.sandbox.exchange.test_market import row

NIFTY, CALL = "NSE:NIFTY 50", "NFO:NIFTY2710525000CE"


@pytest.fixture(scope="module")
def _stepped(tmp_path_factory):
    running = Running(tmp_path_factory.mktemp("exchange"), still=False, clock="stepped", seed=3)
    try:
        yield running.start()
    finally:
        running.close()


@pytest.fixture
def stepped(_stepped):
    _stepped.hang_up()
    _stepped.market.reset()
    return _stepped


def reports(exchange, member):
    """What a member has been told, once the exchange has taken all that it sent."""
    told = member.drain()
    exchange.market.catch_up()
    return told + member.drain()


def fills(messages):
    return [(float(each["31"]), int(each["32"])) for each in messages if each["150"] == "F"]


def sell_stop(member, trigger, limit, quantity=10, **more):
    return member.place("2", quantity, f"{limit:.2f}", t40="4", t99=f"{trigger:.2f}", **more)


def last(market, name):
    return market.book(name)["last_price"]


def infy_path(market, seconds):
    """The model's own prices from the next second on, to the tick."""
    now_s = market.status()["market_time_us"] // SECOND_US
    path = pricing.build(3, MONDAY, shipped_calendar()).path(Security("INFY"), now_s + 1, now_s + seconds)
    return now_s + 1, np.round(path, 1)


@pytest.mark.parametrize("settings", [{}, {"still": False}, {"still": False, "steady": True}], ids=str)
def test_a_stop_that_a_moved_price_sets_off_fills_at_that_price(new_exchange, settings):
    exchange = new_exchange(clock="stepped", **settings).start()
    market, member = exchange.market, exchange.member().log_on()
    market.move_price("NSE:INFY", 1500)
    sell_stop(member, 1495, 1450.2)
    reports(exchange, member)
    market.move_price("NSE:INFY", 1494)
    assert fills(reports(exchange, member)) == [(1494, 10)]
    (quote,) = [each for each in exchange.recover(Snapshot())[0].messages if each.token == INFY]
    assert (quote.last_price, quote.low > 1480_00) == (1494_00, True)


def test_a_stop_whose_limit_the_price_has_passed_rests(market, member):
    sell_stop(member, 1495, 1494.5)
    member.drain()
    market.move_price("NSE:INFY", 1494)
    assert fills(member.drain()) == []
    assert [(each["price"], each["quantity"]) for each in market.book("NSE:INFY")["asks"]] == [(1494.5, 10)]


def test_stops_fill_at_the_time_and_price_of_the_recording_that_is_skipped_through(exchange, member, tmp_path):
    rows = [f"2021-04-13 09:{15 + n // 60}:{n % 60:02},{25_000 + n / 2}" for n in range(600)]
    (tmp_path / "nifty.csv").write_text("\n".join(["timestamp,ltp", *rows]))
    market = exchange.market
    token, trigger = market.book(CALL)["token"], round(last(market, CALL)) + 25
    member.rest("1", 65, f"{trigger + 15}", token=token, venue="NFO", t40="4", t99=trigger)
    began_us = market.play({NIFTY: tmp_path / "nifty.csv"})["market_time_us"]
    market.skip_to("12:00")
    (filled,) = [each for each in member.drain() if each["150"] == "F"]
    assert trigger <= float(filled["31"]) < trigger + 1
    assert 60 < (fix.parse_timestamp(filled["60"]) - began_us) / SECOND_US < 140


def test_a_recording_far_from_the_market_begins_the_day_again(stepped, tmp_path):
    (tmp_path / "nifty.csv").write_text("timestamp,ltp\n2021-04-13 09:15:00,14363.7\n2021-04-13 09:15:03,14400\n")
    listed, token = stepped.market.instruments_csv(), stepped.market.book(NIFTY)["token"]
    stepped.market.catch_up()
    stepped.packets()
    stepped.market.play({NIFTY: tmp_path / "nifty.csv"})
    stepped.market.advance(3)
    packets = [*stepped.packets(), *stepped.recover(Snapshot())]
    sent = [each for packet in packets for each in packet.messages if isinstance(each, Quote)]
    ranges = [(each.open, each.high) for each in sent if each.token == token]
    assert (ranges[0], ranges[-1]) == ((0, 0), (14363_70, 14400_00))
    stepped.market.reset()
    assert sorted(stepped.market.instruments_csv().splitlines()) == sorted(listed.splitlines())


def test_quotes_are_the_same_however_time_was_moved_and_whoever_was_looking(stepped, new_exchange):
    names = (NIFTY, "NSE:INFY", "BSE:TCS", "NFO:NIFTY27JANFUT", "NFO:NIFTY27JAN25000PE", "MCX:GOLD27FEBFUT")

    def quotes(exchange):
        tokens = [exchange.market.book(name)["token"] for name in names]
        found = {each.token: each for each in exchange.recover(Snapshot())[0].messages}
        shown = ("previous_close", "open", "high", "low", "last_price", "bids", "asks")
        return [[getattr(found[token], name) for name in shown] for token in tokens]

    market = stepped.market
    market.next_day("11:00")
    skipped = quotes(stepped)
    market.reset()
    for _ in range(30):
        market.advance("7m")
        quotes(stepped)
    market.run_until("2027-01-05 10:59")
    quotes(stepped)
    market.advance(timedelta(minutes=1))
    assert quotes(stepped) == skipped

    running = new_exchange(still=False, seed=3).start()
    running.market.set_speed(3600)
    running.market.next_day()
    assert [each[0] for each in quotes(running)] == [each[0] for each in skipped]


def test_days_that_are_skipped_move_the_market(stepped):
    levels = []
    for _ in range(8):
        stepped.market.next_day()
        levels.append(last(stepped.market, NIFTY))
    assert 0.002 < np.diff(np.log(levels)).std() < 0.03


def test_an_option_sold_just_after_a_skip_on_its_last_day_gets_what_it_is_worth(stepped):
    market, member = stepped.market, stepped.member().log_on()
    market.next_day("09:20")
    strike = round(last(market, NIFTY) / 50) * 50 - 400
    token = market.book(name := f"NFO:NIFTY27105{strike}CE")["token"]
    market.skip_to("15:15")
    member.place("2", 65, None, token=token, venue="NFO")
    ((price, _),) = fills(reports(stepped, member))
    market.advance(9)
    assert last(market, name) == pytest.approx(price, abs=5)
    assert last(market, NIFTY) - strike == pytest.approx(price, abs=30)


@pytest.mark.parametrize("step", ["2h", "17m"])
def test_orders_on_the_way_trade_at_their_own_second(stepped, step):
    market, member = stepped.market, stepped.member().log_on()
    first_s, path = infy_path(market, 7000)
    trigger, limit = round(path.min() + 0.5, 1), round(path.max() - 0.5, 1)
    assert trigger < last(market, "NSE:INFY") < limit
    stop, resting = sell_stop(member, trigger, round(trigger * 0.97), client="C2"), member.place("2", 10, f"{limit}")
    reports(stepped, member)
    while market.advance(step)["market_time"] < "2027-01-04 11:15":
        pass
    filled = {each["11"]: each for each in reports(stepped, member) if each["150"] == "F"}
    stop_s, resting_s = (fix.parse_timestamp(filled[each[11]]["60"]) // SECOND_US - first_s for each in (stop, resting))
    assert stop_s == np.argmax(path <= trigger)
    assert float(filled[stop[11]]["31"]) == pytest.approx(path[stop_s], abs=0.6)
    assert np.argmax(path >= limit) <= resting_s <= np.argmax(path > limit)
    assert float(filled[resting[11]]["31"]) == limit


def test_a_book_is_worked_out_only_when_it_is_wanted(stepped):
    stepped.market.advance("1h")
    assert not [each for each in stepped.recover(Snapshot())[0].messages if each.bids]
    book = stepped.market.book("NFO:NIFTY27JAN26500CE")
    assert book["bids"][0]["price"] <= book["last_price"] <= book["asks"][0]["price"]
    assert book["volume"] > 0


def test_the_feeds_trades_add_up_to_each_quotes_volume(stepped):
    stepped.market.catch_up()
    stepped.packets()
    for span in ("1s", "1m", "2h"):
        stepped.market.advance(span)
        volume = stepped.market.book("NSE:INFY")["volume"]
    stepped.market.catch_up()
    trades = [each for packet in stepped.packets() for each in packet.messages if isinstance(each, Trade)]
    assert sum(each.quantity for each in trades if each.token == INFY) == volume
    assert (times := [each.traded_us for each in trades if each.token == INFY]) == sorted(times)


def test_the_chain_follows_a_moved_index_until_a_reset(stepped):
    def strikes():
        rows = csv.DictReader(market.instruments_csv().splitlines())
        return {float(each["strike"]) for each in rows if each["tradingsymbol"].startswith("NIFTY27105")}

    market = stepped.market
    before = strikes()
    market.move_price(NIFTY, 23_500)
    assert min(strikes()) <= 23_500 - 2000 < min(before)
    assert last(market, "NFO:NIFTY2710525000PE") == pytest.approx(1500, abs=25)
    market.advance("1m")
    assert last(market, NIFTY) == pytest.approx(23_500, rel=0.005)
    market.reset()
    assert strikes() == before


def test_a_price_moved_before_the_open_is_the_days_gap(stepped):
    market = stepped.market
    market.next_day("09:02")
    close, level = market.book(NIFTY)["previous_close"], 24_000
    market.move_price(NIFTY, level)
    market.run_until("09:16")
    token, future = market.book(NIFTY)["token"], last(market, "NFO:NIFTY27JANFUT")
    (quote,) = [each for each in stepped.recover(Snapshot())[0].messages if each.token == token]
    assert (quote.open, quote.previous_close) == (level * 100, round(close * 100))
    assert future == pytest.approx(level, rel=0.015)


def test_the_vix_keeps_its_level_when_the_real_one_is_loaded(stepped):
    before = last(stepped.market, "NSE:INDIA VIX")
    stepped.market.load_instruments([row(264969, "INDIA VIX", segment="INDICES", tick=0, lot_size=0)])
    assert 10 < last(stepped.market, "NSE:INDIA VIX") == before < 20


def test_a_loaded_share_moves_from_its_own_close_each_day(new_exchange):
    exchange = new_exchange(still=False, clock="stepped", scenario="crash").start()
    market = exchange.market
    market.next_day()
    market.load_instruments([row(501 * 256 + 1, "ACME", last_price=100_00)])
    market.provide_liquidity("NSE:ACME")
    assert last(market, "NSE:ACME") == pytest.approx(100, abs=3)


def test_prices_go_on_from_a_split_and_from_another_seed(new_exchange):
    exchange = new_exchange(still=False, clock="stepped").start()
    exchange.market.corporate_action("NSE:TCS", "2027-01-05", 1, 2)
    exchange.market.next_day("12:00")
    assert last(exchange.market, "NSE:TCS") == pytest.approx(1500, rel=0.08)
    before = [last(exchange.market, name) for name in (NIFTY, "NSE:TCS")]
    exchange.kill()
    exchange.config.seed += 1
    assert exchange.start().market.advance(1)["market_time"] == "2027-01-05 12:00:01"
    assert [last(exchange.market, name) for name in (NIFTY, "NSE:TCS")] == pytest.approx(before, rel=0.001)


def test_a_fall_halts_the_market_at_its_own_second_and_raises_the_vix(new_exchange):
    market = new_exchange(still=False, clock="stepped", scenario="circuit-halt").start().market
    status = market.run_until("11:20")
    assert (status["phases"]["NSE"], status["circuit_breakers"]) == ("HALTED", [-10])
    assert 22_400 < min(last(market, NIFTY), last(market, "BSE:SENSEX") * 25 / 82) <= 22_500
    ((halted_s, reopens_s),) = market.pricing(NIFTY)["pauses"]
    assert (reopens_s - halted_s, market.run_until("12:30")["phases"]["NSE"]) == (3600, "OPEN")
    assert last(market, "NSE:INDIA VIX") > 35


def test_a_locked_share_has_no_buyers(new_exchange):
    exchange = new_exchange(still=False, clock="stepped", scenario="locked-share").start()
    market, member = exchange.market, exchange.member().log_on()
    market.run_until("11:00")
    member.place("2", 10, "1350")
    assert pick(reports(exchange, member), 150) == [("0",)]
    market.run_until("15:00")
    book = market.book("NSE:INFY")
    assert (book["last_price"], book["bids"], fills(reports(exchange, member))) == (1350, [], [])


def test_a_scenarios_faults_keep_to_their_hours(new_exchange):
    market = new_exchange(still=False, clock="stepped", scenario="bad-lines").start().market
    kinds = [[each["kind"] for each in market.run_until(at)["faults"]] for at in ("09:44:59", "09:45", "15:30")]
    assert kinds == [["slow_ack"], ["drop_before_order"], []]


def test_a_steady_market_fills_market_orders_and_moves_only_when_told(new_exchange):
    exchange = new_exchange(still=False, steady=True, clock="stepped").start()
    market, member = exchange.market, exchange.member().log_on()
    for side in "112":
        member.place(side, 100, None)
        assert fills(reports(exchange, member)) == [(1500.1 if side == "1" else 1500, 100)]
        market.advance("1h")
    market.move_price("NSE:INFY", 1520)
    member.place("2", 100, None)
    assert fills(reports(exchange, member)) == [(1520, 100)]


def test_a_stepped_clock_stands_anywhere(stepped):
    market = stepped.market
    for span, then in (
        (0, "09:15:00"),
        ("90", "09:16:30"),
        ("1h 30m", "10:46:30"),
        (0.5, "10:46:30"),
        ("8h", "18:46:30"),
    ):
        assert market.advance(span)["market_time"] == f"2027-01-04 {then}"
    saturday = market.run_until("2027-01-09 21:35")
    assert (saturday["market_time"], saturday["trading_date"]) == ("2027-01-09 21:35:00", "2027-01-08")
    assert set(saturday["phases"].values()) == {"CLOSED"}
    assert market.run_until("22:00")["market_time"] == "2027-01-09 22:00:00"
    assert market.advance("1d11h5m")["phases"]["NSE"] == "PRE_OPEN"


@pytest.mark.parametrize(
    ("control", "argument", "words"),
    [
        ("advance", "soon", "not a span of time"),
        ("advance", "", "not a span of time"),
        ("advance", -60, "not a span of time"),
        ("advance", "101d", "may cover 100 days"),
        ("run_until", "09:00", "cannot go back"),
        ("run_until", "noon", "not a time of day"),
        ("set_speed", 60, "has no speed"),
    ],
)
def test_a_bad_step_names_its_cause(stepped, control, argument, words):
    with pytest.raises(ExchangeError, match=words):
        getattr(stepped.market, control)(argument)
