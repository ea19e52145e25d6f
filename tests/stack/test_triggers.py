"""GTTs and alerts from the exchange's trade to the client's order, through the real processes."""

import json
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from sandbox.demo.market import DemoMarket
from tests.stack.support import database, exchange_of, frozen, kill, running, setting, succeed
from tests.support import eventually
from tests.triggers.support import alert_form, gtt_form

INFY = "NSE:INFY"


@pytest.fixture
def market(stack):
    market = DemoMarket(stack.demo)
    move(market, 1500)
    yield market
    move(market, 1500)


def move(market, *prices):
    for price in prices:
        market.move_price(INFY, price)


def gtt(trader, *values, **order):
    return f"/gtt/triggers/{trader.data('POST', '/gtt/triggers', data=gtt_form(*values, **order))['trigger_id']}"


def outcome(trader, path):
    def known():
        results = [leg["result"]["order_result"] for leg in trader.get(path)["orders"] if leg["result"]]
        return results and results[0]["status"] != "pending" and results[0]

    return eventually(known)


def test_a_spike_between_frames_places_the_orders_and_tells_the_socket(stack, market, trader):
    trader.data("PUT", "/notifications/preferences", data={"category": "fills", "socket": "true"})
    both, too_big = gtt(trader, 1490, 1510), gtt(trader, 1510, quantity=500)
    nifty = trader.get("/quote/ltp", i="NSE:NIFTY 50")["NSE:NIFTY 50"]["last_price"]
    form = alert_form(">", nifty, {"quantity": 7}, lhs_exchange="INDICES", lhs_tradingsymbol="NIFTY 50")
    basket = trader.data("POST", "/alerts", data=form)["uuid"]
    with trader.socket() as socket:
        with frozen(stack.pid("feed")):
            move(exchange_of(stack), 1520, 1480, 1500)
        order_id = outcome(trader, both)["order_id"]
        assert trader.wait(order_id, "OPEN")["quantity"] == 2
        refused = outcome(trader, too_big)
        assert (refused["status"], refused["rejection_reason"]) == (
            "failed",
            trader.order(refused["order_id"])["status_message"],
        )
        market.fill(order_id)
        told, deadline = {}, time.monotonic() + 30
        while len(told) < 4 and time.monotonic() < deadline:
            if isinstance(text := socket.recv(timeout=30), str) and (note := json.loads(text).get("notification")):
                told[note["id"]] = note["code"]
    assert sorted(told.values()) == ["ALERT_TRIGGERED", "GTT_TRIGGERED", "GTT_TRIGGERED", "ORDER_FILLED"]
    (history,) = trader.get(f"/alerts/{basket}/history")
    assert trader.order(history["order_meta"][0]["order_id"])["quantity"] == 7


def test_a_standby_fires_what_was_crossed_while_the_owner_was_frozen_and_redis_lost_it(stack, market, trader):
    move(market, 1470, 1500)
    crossed, spared = gtt(trader, 1490), gtt(trader, 1475)
    with frozen(stack.pid("triggers")):
        move(market, 1485, 1500)
        made_after = gtt(trader, 1490)
        with redis.Redis.from_url(setting(stack, "REDIS_URL")) as store:
            store.delete(f"{setting(stack, 'KITE_NAMESPACE')}:quotes")
        with running(stack, "triggers"):
            order_id = outcome(trader, crossed)["order_id"]
    eventually(lambda: trader.call("GET", f"/quote/ltp?i={INFY}").json()["data"])
    marker = gtt(trader, 1510, quantity=3)
    market.move_price(INFY, 1510)
    assert [order["order_id"] for order in trader.get("/orders")][:1] == [order_id]
    assert outcome(trader, marker)["status"] == "success"
    assert [trader.get(each)["status"] for each in (spared, made_after)] == ["active", "active"]
    assert len(trader.get("/orders")) == 2
    for each in (spared, made_after):
        trader.data("DELETE", each)


def test_a_spike_while_the_feed_handler_was_dead_is_recovered(stack, market, trader):
    move(market, 1470, 1500)
    path = gtt(trader, 1490)
    with frozen(stack.pid("feed")):
        move(exchange_of(stack), 1485, 1500)
        os.kill(stack.pid("feed"), signal.SIGKILL)
    assert outcome(trader, path)["status"] == "success"


def test_kill_9_with_orders_in_doubt_doubles_none_and_keeps_their_order(stack, market, trader):
    values = random.Random(1).sample(range(1470, 1490), 20)
    paths = [gtt(trader, value, price=value - 100) for value in values]
    with database(stack) as connection, connection.transaction():
        # The RMS commits the orders, and the process is stopped short of recording that.
        connection.execute("LOCK notifications_notification IN SHARE MODE")
        market.move_price(INFY, 1460)
        eventually(lambda: len(trader.get("/orders")) == len(values))
        assert trader.get(paths[0])["orders"][0]["result"]["order_result"]["status"] == "pending"
        kill(stack, "triggers")
    order_ids = {outcome(trader, path)["order_id"] for path in paths}
    orders = sorted(trader.get("/orders"), key=lambda order: order["order_id"])
    assert {order["order_id"] for order in orders} == order_ids
    assert [order["price"] + 100 for order in orders] == sorted(values, reverse=True)


def test_an_edit_or_a_delete_that_races_the_price_either_wins_or_is_refused(stack, market, trader):
    paths = [gtt(trader, 1490, price=1380 + number) for number in range(12)]

    def change(number):
        time.sleep(number * 0.02)
        return trader.call("PUT" if number % 2 else "DELETE", paths[number], data=gtt_form(1420)).status_code

    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(change, range(len(paths)))
        market.move_price(INFY, 1480)
    lost = [number for number, status in enumerate(replies) if status != 200]
    for number in lost:
        assert outcome(trader, paths[number])["status"] == "success"
    assert sorted(order["price"] - 1380 for order in trader.get("/orders")) == lost
    assert "No trigger was missed" in succeed(stack, "replay_triggers")
    for each in trader.get("/gtt/triggers"):
        trader.call("DELETE", f"/gtt/triggers/{each['id']}")
