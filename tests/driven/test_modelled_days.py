"""A demo that plays a folder of recordings, and the candles that its clients get."""

import pytest

from sandbox.demo.market import DemoMarket
from tests.sandbox.market_model.test_recorded import CANDLES, CONTRACTS, TICKS, folder_of
from tests.stack.support import Trader, started

INDEX, CALL, PUT, SHARE = "NSE:NIFTY 50", "NFO:NIFTY2531322500CE", "NFO:NIFTY2531322500PE", "NSE:IDEA"
FAR_CALL = "NFO:NIFTY2531330000CE"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    far = "2025-03-12 09:15:00,NIFTY,13-MAR-2025,Call,30000,1,1,1,1,75,1\n"
    data = folder_of(tmp_path_factory.mktemp("data"), NIFTY=CANDLES, IDEA=TICKS, contracts=CONTRACTS + far)
    with started(tmp_path_factory.mktemp("recorded"), "--clock", "stepped", "--data", str(data)) as stack:
        yield stack


def test_recorded_days_are_traded_at_their_own_times_with_a_candle_for_every_minute(recorded):
    market, trader = DemoMarket(recorded.demo), Trader(recorded, recorded.demo.clients[0])

    def candles(name, interval="minute", first="2025-03-12", last="2025-03-13"):
        reply = trader.get(f"/instruments/historical/{name}/{interval}", **{"from": first, "to": last})
        return [candle[1:5] for candle in reply["candles"]]

    def quote(name):
        return trader.get("/quote", i=name)[name]

    assert set(market.recorded()) >= {INDEX, CALL, FAR_CALL, SHARE, "NFO:NIFTY25MARFUT"}
    assert PUT not in market.recorded()
    market.run_until("09:16:59")
    assert candles(INDEX) == [[22500, 22530, 22490, 22520], [22521, 22525, 22470, 22480]]
    assert candles(CALL) == [[90, 110, 85, 101.5], [101, 102, 75, 80]]
    assert [quote(name)["last_price"] for name in (INDEX, CALL, SHARE)] == [22480, 80, 1395.5]
    assert candles(PUT)[-1][3] == quote(PUT)["last_price"]
    assert candles(INDEX, "day", "2025-03-01", "2025-03-11")[-1][3] == quote(INDEX)["ohlc"]["close"] == 22500

    order_id = trader.place(symbol="IDEA", price=1400)
    market.catch_up()
    assert trader.order(order_id)["average_price"] == pytest.approx(1395.5, abs=0.5)

    market.run_until("2025-03-13 09:15:30")
    assert (quote(INDEX)["ohlc"]["open"], quote(SHARE)["ohlc"]["open"]) == (23077, 1452.3)
    assert quote(INDEX)["net_change"] > 600
    assert [len(candles(name)) for name in (INDEX, PUT, "NSE:WIPRO", "NSE:INDIA VIX")] == [376] * 4
    assert [day[0] for day in candles(INDEX, "day")] == [22500, 23077]
    assert [each["t1_quantity"] for each in trader.get("/portfolio/holdings") if each["tradingsymbol"] == "IDEA"] == [
        10
    ]

    market.run_until("2025-03-17 09:20")
    assert len(candles(PUT, last="2025-03-17")) == 2 * 375


def test_real_ticks_far_from_the_market_make_candles_of_their_own_prices_and_minutes(recorded, shared):
    market, trader = DemoMarket(recorded.demo), Trader(recorded, recorded.demo.clients[0])
    market.reset()
    assert trader.get("/quote", i=INDEX)[INDEX]["last_price"] == 22500
    market.play({INDEX: shared("market-data/ticks/NIFTY50_20210413.csv.gz")})
    market.skip_to("09:19:59")

    def candles(interval):
        return trader.get(f"/instruments/historical/{INDEX}/{interval}", **{"from": "2025-03-12", "to": "2025-03-12"})[
            "candles"
        ]

    minutes, (day,) = candles("minute"), candles("day")
    assert [each[0][11:16] for each in minutes] == ["09:15", "09:16", "09:17", "09:18", "09:19"]
    assert minutes[0][1] == 14363.7
    assert all(14_200 < low <= high < 14_550 for _, _, high, low, *_ in (*minutes, day))
