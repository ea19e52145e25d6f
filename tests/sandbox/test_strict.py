"""A strict demo refuses what Kite refuses."""

import json
import struct

import pytest

from sandbox.demo.market import DemoMarket
from tests.stack.support import Trader, exchange_of, reset_market, started
from tests.triggers.support import gtt_form

INFY, NIFTY = 408065, 256265


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still", "--strict", "--clock", "stepped") as stack:
        yield stack


@pytest.fixture(scope="module")
def traders(stack):
    return [Trader(stack, client) for client in stack.demo.clients]


def test_reads_and_even_invalid_orders_have_kites_limits_until_a_reset(stack, traders):
    trader = traders[0]
    for _ in range(2):
        reset_market(stack)
        assert trader.call("GET", "/quote/ltp?i=NSE:INFY").status_code == 200
        assert trader.call("GET", "/quote/ltp?i=NSE:INFY").status_code == 429
        assert [trader.try_place(quantity=0).status_code for _ in range(11)] == [400] * 10 + [429]


def test_a_market_order_needs_protection(traders):
    trader = traders[1]
    assert "without market protection" in trader.try_place(order_type="MARKET", price=0).text
    assert "market protection" in trader.call("POST", "/gtt/triggers", data=gtt_form(1450, order_type="MARKET")).text
    assert trader.try_place(order_type="MARKET", price=0, market_protection=-1).ok


def test_only_kites_routes_are_served(traders):
    trader = traders[2]
    for path in ("/history/orders", "/orders/updates?since=0", "/instruments/search?q=a", "/watchlists", "/user/risk"):
        assert trader.call("GET", path).json()["code"] == "ROUTE_NOT_FOUND"
    assert trader.call("POST", "/orders/cancel-all").status_code == 404
    for path in ("/orders", "/trades", "/user/margins/equity", "/portfolio/holdings", "/alerts", "/market/status"):
        assert trader.call("GET", path).ok
    assert trader.call("GET", "/instruments/NSE", headers={"Authorization": "token stale:null"}).ok


def test_an_order_in_transit_cannot_be_changed(stack, traders):
    trader = traders[3]
    exchange_of(stack).fault("slow_ack", seconds=60, client=trader.credentials.user_id)
    path = f"/orders/regular/{trader.place()}"
    assert "cannot be cancelled as it is being processed" in trader.call("DELETE", path).text
    assert "cannot be modified as it is being processed" in trader.call("PUT", path, data={"price": 1401}).text
    DemoMarket(stack.demo).clear_faults()
    assert trader.call("DELETE", path).ok


def test_a_token_sent_as_text_gets_no_ticks(traders):
    with traders[4].socket() as socket:
        socket.send(json.dumps({"a": "subscribe", "v": [str(INFY), NIFTY]}))
        frame = next(message for message in socket if isinstance(message, bytes) and len(message) > 1)
    assert struct.unpack_from(">HHI", frame) == (1, 28, NIFTY)
