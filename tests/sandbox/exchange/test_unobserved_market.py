"""Quotes, candles and the bhavcopy are the same whoever looked, and however time was moved."""

import asyncio
import contextlib
import zipfile
from datetime import date
from random import Random
from types import SimpleNamespace

import msgspec
import pytest

from common.clock import ist_date
from common.ipc import link
from marketdata.calendar_files import shipped_calendar
from marketdata.feed.packets import Snapshot, Trade
from marketdata.lockstep.messages import LOOKS, address
from sandbox.exchange.client import ExchangeError
from sandbox.exchange.core.inputs import Start
from sandbox.exchange.demo import pricing
from sandbox.exchange.demo.model_traders import MAX_ON_DEMAND, ModelTraders
from sandbox.exchange.demo.pricer import Pricer
from sandbox.history import Pricing
from sandbox.market_model.charts import Charts, Traded
from tests.sandbox.exchange.harness import MONDAY, Running
from tests.sandbox.exchange.test_market import option, row
from tests.sandbox.exchange.test_moving_market import fills, reports
from tests.sandbox.exchange.test_older_markets import opened
from tests.support import eventually

SHARE, INDEX, FUTURE, PUT = NAMES = "NSE:INFY", "NSE:NIFTY 50", "NFO:NIFTY27JANFUT", "NFO:NIFTY27JAN25000PE"
GOLD = "MCX:GOLD27FEBFUT"
LOTS = {FUTURE: 65, PUT: 65}
SHOWN = ("previous_close", "open", "high", "low", "last_price", "volume", "average_price", "last_quantity")
CHARTS = Charts(pricing.build(3, MONDAY, shipped_calendar()))


@pytest.fixture(scope="module")
def _exchanges(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        made = {}

        def get(**settings):
            if (key := str(settings)) not in made:
                made[key] = Running(tmp_path_factory.mktemp("exchange"), still=False, seed=3, **settings)
                stack.callback(made[key].close)
                made[key].start()
            made[key].hang_up()
            made[key].market.reset()
            return made[key]

        yield get


@pytest.fixture
def stepped(_exchanges):
    return _exchanges(clock="stepped")


@pytest.fixture
def running(_exchanges, tmp_path_factory):
    return _exchanges(lockstep_folder=str(tmp_path_factory.getbasetemp()))


def snapshot(exchange):
    return {each.token: each for each in exchange.recover(Snapshot())[0].messages}


def quotes(exchange, names=NAMES):
    tokens = [exchange.market.book(name)["token"] for name in names]
    found = snapshot(exchange)
    return {name: {key: getattr(found[token], key) for key in SHOWN} for name, token in zip(names, tokens, strict=True)}


def bhavcopies(exchange):
    paths = exchange.folder.glob("clearing/*/BhavCopy*")
    return {path.name: zipfile.Path(path, path.stem).read_text().splitlines() for path in paths}


def minutes(exchange, name):
    priced = msgspec.convert(exchange.market.pricing(name), Pricing)
    traded, today = Traded(priced.security, LOTS.get(name, 1), priced.scales, priced.pauses), ist_date(priced.time_us)
    return CHARTS.minutes(traded, today, today, priced.time_us // 10**6)


def assert_agrees_with_candles(exchange, found, *, extra_volume=0):
    """`extra_volume` is what a share may have traded outside the model's path, as in its closing auction."""
    for name, quote in found.items():
        day = minutes(exchange, name).whole()
        prices = [quote[key] / 100 for key in ("open", "high", "low", "last_price")]
        assert prices == pytest.approx([float(each[0]) for each in day[1:5]], abs=0.051), name
        assert 0 <= quote["volume"] - day.lots[0] * LOTS.get(name, 1) <= extra_volume * (name == SHARE), name
        assert name == INDEX or quote["low"] <= quote["average_price"] <= quote["high"]


MOMENTS = {
    "pre-open": ("2027-01-05 09:00", 470),
    "buffer": ("2027-01-05 09:10", 299),
    "open": ("2027-01-04 09:15", 22_000),
    "halt": ("2027-01-04 13:00", 1800),
    "closing auction": ("2027-01-04 15:30", 470),
    "after the close": ("2027-01-04 15:45", 7200),
    "next day": ("2027-01-05 09:15", 22_000),
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_any_steps_and_looks_give_the_market_of_one_skip(stepped, moment):
    market, draws, (earliest, span_s) = stepped.market, Random(moment), MOMENTS[moment]
    extra_s = draws.randrange(span_s)
    controls = [(earliest, market.catch_up)]
    if moment == "halt":
        controls = [
            ("2027-01-04 10:00", lambda: market.halt(SHARE)),
            ("2027-01-04 10:40:30", lambda: market.move_price(INDEX, 24_600)),
            ("2027-01-04 10:40:40", lambda: market.move_price(INDEX, 25_100)),
            ("2027-01-04 11:00", lambda: market.resume(SHARE, auction_seconds=600)),
            (earliest, market.halt),
        ]

    def wander(seconds):
        cuts = sorted(draws.randint(0, seconds) for _ in range(6))
        for before, cut in zip([0, *cuts], [*cuts, seconds], strict=True):
            market.advance(cut - before)
            for name in draws.sample((*NAMES, "NSE:TCS", GOLD), 4):
                market.book(name)

    spans_s = []
    for at, control in controls:
        before_us = market.status()["market_time_us"]
        spans_s.append((market.run_until(at)["market_time_us"] - before_us) // 10**6)
        control()
    market.advance(extra_s)
    skipped = market.status()["market_time"], quotes(stepped), bhavcopies(stepped)
    if moment not in ("pre-open", "buffer"):
        assert_agrees_with_candles(stepped, skipped[1], extra_volume=2000 * (moment in ("halt", "after the close")))

    market.reset()
    for seconds, (_, control) in zip(spans_s, controls, strict=True):
        wander(max(seconds - 900, 0))
        wander(min(seconds, 900))
        control()
    wander(extra_s)
    assert (market.status()["market_time"], quotes(stepped), bhavcopies(stepped)) == skipped


def test_the_bhavcopy_has_the_whole_day_of_a_share_that_nobody_looked_at(stepped):
    stepped.market.run_until("16:30")
    (tcs,) = [each for each in stepped.clearing("BhavCopy_NSE_CM*") if each["TckrSymb"] == "TCS"]
    day = minutes(stepped, "NSE:TCS").whole()
    prices = [float(tcs[column]) for column in ("OpnPric", "HghPric", "LwPric", "LastPric")]
    assert prices == pytest.approx([each[0] for each in day[1:5]], abs=0.051)
    assert int(tcs["TtlTradgVol"]) == pytest.approx(day.lots[0], rel=0.001)


def test_the_opening_auction_gives_a_price_that_nobody_was_looking_at(stepped):
    stepped.market.next_day("09:10")
    early = quotes(stepped)
    stepped.market.run_until("09:20")
    assert [early[name]["last_price"] for name in NAMES[:3]] == [quotes(stepped)[name]["open"] for name in NAMES[:3]]
    assert early[PUT]["open"] == 0


def test_a_circuit_breaker_leaves_the_prices_at_which_it_tripped(new_exchange):
    exchange = new_exchange(still=False, clock="stepped", scenario="circuit-halt").start()
    assert exchange.market.run_until("11:20")["phases"]["NSE"] == "HALTED"
    found = quotes(exchange)
    assert all(found[name]["last_price"] < 0.95 * found[name]["previous_close"] for name in NAMES[:3])
    assert found[PUT]["last_price"] > 2000_00


@pytest.mark.parametrize("control", ["halt", "close"])
def test_nothing_trades_after_a_halt_or_an_early_close(stepped, control):
    market = stepped.market
    market.run_until("10:00")
    stopped = quotes(stepped)
    market.reset()
    market.run_until("10:00")
    getattr(market, control)()
    market.run_until("14:00")
    assert quotes(stepped) == stopped
    assert_agrees_with_candles(stepped, stopped)
    assert len(minutes(stepped, SHARE).open) == 46


def test_a_loaded_instruments_price_is_the_same_if_it_was_never_looked_at(new_exchange):
    exchange = new_exchange(still=False, clock="stepped", seed=3).start()
    market, names, found = exchange.market, ("NSE:ACME", "NFO:ACME27JAN100CE"), []
    market.load_instruments([row(501 * 256 + 1, "ACME", last_price=100_00), option(502, "CE", 100)])
    for looks in ([0, 0, 1], [1, 1, 1]):
        market.reset()
        for is_looked_at in looks:
            market.next_day("12:00")
            for name in names * is_looked_at:
                market.provide_liquidity(name)
        found.append(quotes(exchange, names))
    assert found[0] == found[1]
    assert found[0]["NSE:ACME"]["previous_close"] != 100_00


def test_mcx_closes_at_the_same_price_when_the_day_ends_by_itself(stepped, running):
    stepped.market.next_day()
    running.market.skip_to("15:59:59")
    eventually(lambda: running.market.status()["trading_date"] == "2027-01-05")
    assert running.market.book(GOLD)["previous_close"] == stepped.market.book(GOLD)["previous_close"]


@pytest.mark.parametrize("side", "12")
def test_an_order_at_a_flat_price_does_not_stop_the_market(stepped, side):
    market, member = stepped.market, stepped.member().log_on()
    book = market.book("NSE:LIQUIDBEES")
    member.place(side, 10, f"{book['last_price']:.2f}", token=book["token"])
    assert fills(reports(stepped, member)) == []
    before = market.status()["seq"]
    assert market.advance("10m")["seq"] - before < 50


@pytest.mark.parametrize(("control", "argument"), [("run_until", "2027-01-09 20:00"), ("advance", "5d")])
def test_a_running_clock_cannot_be_left_on_a_saturday(running, control, argument):
    with pytest.raises(ExchangeError, match="2027-01-09 is not a trading day, and only a stepped clock"):
        getattr(running.market, control)(argument)
    assert running.market.status()["trading_date"] == "2027-01-04"


def look(exchange, tokens):
    """Asks for quotes as one of the broker's processes does."""

    async def ask():
        with contextlib.closing(link.RpcClient[int](int)) as client:
            await link.connect(address(exchange.config.lockstep_folder, LOOKS), client)
            await client.call(tokens)

    asyncio.run(ask())


def test_what_was_being_looked_at_is_still_quoted_after_a_reset(running):
    token = running.market.book("NFO:NIFTY27JAN26500CE")["token"]
    look(running, [token])
    running.market.reset()
    assert snapshot(running)[token].bids


def test_a_running_clock_quotes_what_is_needed_at_once_and_the_rest_in_turn():
    sequencer = opened(Start(0, still=False))
    state, config = sequencer.state, SimpleNamespace(seed=1, scenario="", data="")
    traders = ModelTraders(sequencer, Pricer(sequencer, config))
    traders.step((), is_due=True)
    needed, *wanted = [token for token in state.instruments if token not in state.boards][: MAX_ON_DEMAND + 100]
    traders.step([needed], wanted)
    assert (needed in state.boards, len(state.boards.keys() & wanted)) == (True, MAX_ON_DEMAND)
    traders.step([needed], wanted)
    assert state.boards.keys() >= set(wanted)


def recording(folder, *rows):
    (folder / "ticks.csv").write_text("\n".join(["timestamp,ltp", *rows]))
    return folder / "ticks.csv"


def test_a_recording_far_from_the_market_leaves_no_contract_its_earlier_prices(stepped, tmp_path):
    stepped.market.run_until("10:00")
    stepped.market.play({INDEX: recording(tmp_path, "2021-04-13 09:15:01,14363.7", "2021-04-13 09:15:09,14400")})
    stepped.market.advance("1m")
    assert all(
        14_300_00 < each["low"] <= each["high"] < 14_600_00 for each in quotes(stepped, [INDEX, FUTURE]).values()
    )
    assert minutes(stepped, FUTURE).high.max() < 14_600


def test_prints_keep_their_recorded_times_across_a_skip(stepped, tmp_path):
    market, rows = stepped.market, ("2021-04-13 09:07:30,1490", "2021-04-13 11:00:07,1495", "2021-04-13 14:00:00,1480")
    began_us, token = market.play({SHARE: recording(tmp_path, *rows)})["market_time_us"], market.book(SHARE)["token"]
    stepped.packets()
    market.skip_to("14:00")
    trades = [each for packet in stepped.packets() for each in packet.messages if isinstance(each, Trade)]
    played = [((each.traded_us - began_us) // 10**6, each.price) for each in trades if each.token == token]
    assert played[:2] == [(6307, 1495_00), (17_100, 1480_00)]


@pytest.mark.parametrize("begins", ["09:15", "12:00"])
def test_the_gap_between_recorded_days_falls_at_the_open(stepped, tmp_path, begins):
    market = stepped.market
    first = ("2021-04-13 09:15:00,25000", "2021-04-13 10:00:00,25037", "2021-04-13 15:20:00,25037")
    market.run_until(begins)
    market.play({INDEX: recording(tmp_path, *first, "2021-04-15 09:15:01,24006", "2021-04-15 11:00:00,24100")})
    market.run_until("15:29")
    assert market.book(INDEX)["last_price"] == 25_037
    market.next_day("10:15")
    index, future = quotes(stepped, [INDEX, FUTURE]).values()
    assert (index["previous_close"], index["open"], index["last_price"]) == (25_037_00, 24_006_00, 24_006_00)
    assert future["open"] == pytest.approx(24_006_00, rel=0.01)


def test_on_a_holiday_with_an_mcx_session_only_mcxs_quotes_have_its_date(new_exchange):
    exchange = new_exchange(still=False, clock="stepped", first_day=date(2027, 3, 9)).start()
    exchange.market.run_until("2027-03-10 17:30")
    tokens = [exchange.market.book(name)["token"] for name in (INDEX, "MCX:GOLD27APRFUT")]
    assert [ist_date(snapshot(exchange)[token].updated_us).day for token in tokens] == [9, 10]
