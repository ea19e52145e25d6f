import json

import pytest
from asgiref.testing import ApplicationCommunicator

from common.db.aio import in_thread
from common.http.hot import HotRoutes
from kite.capacity import gate_for
from marketdata import api, token_cache
from marketdata.feed.publisher import Publisher
from marketdata.loading import load_instruments
from tests.marketdata.support import INFY, LEASE, NIFTY, NOON_US, USDINR, publish, quote, share, write_dump

TRADED = quote(151_005, lower_band=135_000, upper_band=165_000, last_quantity=5, last_trade_us=NOON_US - 1, volume=12)
TRADED.average_price, TRADED.open, TRADED.high, TRADED.low = 150_550, 150_100, 151_100, 149_900
TRADED.buy_quantity, TRADED.bids = 7, ((151_000, 7, 2),)


@pytest.fixture
def _instruments(own_redis, transactional_db, tmp_path):
    load_instruments(write_dump(tmp_path), announce=False)


@pytest.fixture
async def get(_instruments, authorization):
    async def get(path, query, authorization=authorization):
        headers = [(b"authorization", authorization.encode())]
        scope = {"type": "http", "method": "GET", "path": path, "query_string": query.encode(), "headers": headers}
        server = ApplicationCommunicator(HotRoutes(api.ROUTES, None, gate_for), scope)
        await server.send_input({"type": "http.request"})
        start, body = await server.receive_output(30), json.loads((await server.receive_output(30))["body"])
        return body["data"] if start["status"] == 200 else (start["status"], body["code"])

    await publish(Publisher(LEASE), TRADED, quote(2_500_000, NIFTY), quote(1275, USDINR))
    return get


async def test_a_full_quote(get):
    empty = {"price": 0, "quantity": 0, "orders": 0}
    assert await get("/quote", "i=NSE:INFY") == {
        "NSE:INFY": {
            "instrument_token": INFY,
            "timestamp": "2026-01-01 12:00:00",
            "last_trade_time": "2026-01-01 11:59:59",
            "last_price": 1510.05,
            "last_quantity": 5,
            "buy_quantity": 7,
            "sell_quantity": 0,
            "volume": 12,
            "average_price": 1505.5,
            "oi": 0,
            "oi_day_high": 0,
            "oi_day_low": 0,
            "net_change": 10.05,
            "lower_circuit_limit": 1350,
            "upper_circuit_limit": 1650,
            "ohlc": {"open": 1501, "high": 1511, "low": 1499, "close": 1500},
            "depth": {"buy": [{"price": 1510, "quantity": 7, "orders": 2}, *[empty] * 4], "sell": [empty] * 5},
        }
    }
    index = (await get("/quote", "i=NSE:NIFTY+50"))["NSE:NIFTY 50"]
    assert index.keys() == {"instrument_token", "timestamp", "last_price", "net_change", "ohlc"}


@pytest.mark.parametrize("path", ["/quote", "/quote/ohlc", "/quote/ltp"])
async def test_replies_have_the_keys_of_zerodhas_samples(get, shared, path):
    sample = json.loads(shared(f"reference/kite-samples/{path.rpartition('/')[2]}.json").read_text())
    assert (await get(path, "i=NSE:INFY"))["NSE:INFY"].keys() == sample["data"]["NSE:INFY"].keys()


async def test_bare_tokens_work_and_unknown_names_are_left_out(get):
    unknown = ["NSE:NOPE", "BSE:INFY", "INFY", "NSE:%00", "1", "9999999999", "9" * 5000, "%C2%B2", ":"]
    assert await get("/quote/ltp", "&".join(f"i={name}" for name in [USDINR, "NSE:M%26M", *unknown])) == {
        str(USDINR): {"instrument_token": USDINR, "last_price": 0.1275},
        "NSE:M&M": {"instrument_token": 519937, "last_price": 0},
    }


@pytest.mark.parametrize(("path", "limit"), [("/quote", 500), ("/quote/ohlc", 1000), ("/quote/ltp", 1000)])
async def test_refusals(get, path, limit):
    assert list(await get(path, "i=NSE:INFY&" * limit)) == ["NSE:INFY"]
    assert await get(path, "i=NSE:INFY&" * (limit + 1)) == (400, "TOO_MANY_INSTRUMENTS")
    assert await get(path, "i=") == (400, "MISSING_FIELD")
    assert (await get(path, "i=NSE:INFY", authorization="token a:b"))[0] == 403


async def test_postgres_is_asked_once_and_yet_a_load_shows_at_once(get, tmp_path, monkeypatch):
    query = "i=NSE:INFY&i=NSE:RENAMED"
    assert list(await get("/quote/ltp", query)) == ["NSE:INFY"]
    with monkeypatch.context() as patch:
        patch.setattr(token_cache, "in_thread", None)
        assert list(await get("/quote/ltp", query)) == ["NSE:INFY"]
    await in_thread(load_instruments, write_dump(tmp_path, [share("RENAMED", 1594)]), announce=False)
    assert list(await get("/quote/ltp", query)) == ["NSE:RENAMED"]


async def test_a_lost_price_is_never_passed_off_as_zero(get, own_redis):
    own_redis.wipe()
    assert await get("/quote/ltp", "i=NSE:INFY") == (503, "PRICES_UNAVAILABLE")
    with own_redis.outage():
        assert await get("/quote/ltp", "i=NSE:INFY") == (503, "SERVICE_UNAVAILABLE")
