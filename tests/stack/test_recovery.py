"""Real processes, really killed. What happened is judged from the clients' replies and the exchange's records."""

import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
import redis
import requests

from orders.model.numbering import PARTITIONS, partition_of
from sandbox.exchange.client import ExchangeError
from tests.stack.support import Trader, exchange_of, frozen, kill, open_accounts, running, setting, started, succeed
from tests.support import eventually


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still") as stack:
        yield stack


@pytest.fixture(scope="module")
def traders(stack):
    return open_accounts(stack, "RC", 8, cash=10**9)


@contextmanager
def load(traders):
    """Each client trades without pause, retrying under the same key. Yields the id that each key was given."""
    stopping, returned = threading.Event(), {}

    def trade(index, trader):
        run, gives_up_at = os.urandom(4).hex(), time.monotonic() + 60
        for number in itertools.count():
            key, side = f"{run}-{number}", "BUY" if index % 2 else "SELL"
            while (trader, key) not in returned:
                assert time.monotonic() < gives_up_at
                try:
                    reply = trader.try_place(side, 1 + number % 3, 1500, product="MIS", idempotency_key=key)
                except requests.ConnectionError:
                    reply = None
                if reply is not None and reply.status_code == 200:
                    returned[trader, key] = reply.json()["data"]["order_id"]
                else:
                    assert reply is None or reply.status_code in (429, 503, 504), reply.text
                    time.sleep(0.1)
            if stopping.is_set():
                return

    with ThreadPoolExecutor(len(traders)) as threads:
        running = [threads.submit(trade, *each) for each in enumerate(traders)]
        try:
            yield returned
        finally:
            stopping.set()
    for each in running:
        each.result()


def trades_flow(stack):
    market = exchange_of(stack)

    def trades():
        try:
            return len(market.records().trades)
        except ExchangeError:
            return 0

    before = eventually(trades)
    eventually(lambda: trades() > before + 30)


def check_nothing_is_lost_or_doubled(stack, traders, returned):
    settled = ("OPEN", "COMPLETE", "CANCELLED", "REJECTED")
    eventually(lambda: all(order["status"] in settled for trader in traders for order in trader.get("/orders")))
    succeed(stack, "verify")
    at_exchange = exchange_of(stack).records().orders
    assert {order.received for order in at_exchange} == {1}
    statuses = {order.cl_ord_id: order.status for order in at_exchange}
    books = {trader: trader.get("/orders") for trader in traders}
    by_key = {(trader, order["guid"]): order for trader, book in books.items() for order in book}
    assert len(by_key) == sum(map(len, books.values()))
    for key, order_id in returned.items():
        assert by_key[key]["order_id"] == order_id
        assert by_key[key]["status"] == statuses.get(order_id, "REJECTED")


@pytest.mark.parametrize("victim", ["rms", "gateway", "exchange", "api", "redis", "postgres"])
def test_kill_9_under_load_loses_no_order_and_sends_none_twice(stack, traders, victim):
    with load(traders) as returned:
        for _ in range(3 if victim == "rms" else 1):
            trades_flow(stack)
            kill(stack, victim)
        trades_flow(stack)
    check_nothing_is_lost_or_doubled(stack, traders, returned)


def test_a_frozen_rms_loses_its_partitions_and_does_no_harm_when_it_wakes(stack, traders):
    with load(traders) as returned:
        trades_flow(stack)
        with frozen(stack.pid("rms")):
            reply = Trader(stack, stack.demo.clients[0]).try_place()
        trades_flow(stack)
    assert (reply.status_code, reply.json()["code"]) == (504, "OUTCOME_UNKNOWN")
    check_nothing_is_lost_or_doubled(stack, traders, returned)


def test_an_id_that_was_returned_is_readable_at_once_while_redis_is_wiped_again_and_again(stack, traders):
    trader, server = Trader(stack, stack.demo.clients[1]), redis.Redis.from_url(setting(stack, "REDIS_URL"))
    with load(traders):
        for number in range(15):
            if number % 3 == 0:
                server.flushall()
            order_id = trader.place(quantity=1)
            assert trader.get(f"/orders/{order_id}")[0]["order_id"] == order_id
            assert trader.available == (100_000_000 - 140_270 * (number + 1)) / 100
    succeed(stack, "verify")


def test_a_redis_that_wakes_from_a_stall_serves_no_stale_view(stack):
    trader = Trader(stack, stack.demo.clients[3])
    assert trader.get("/orders") == []
    with frozen(stack.pid("redis")):
        time.sleep(1.5)  # longer than the lease on a view
        order_id = trader.place()
    for _ in range(30):
        assert [order["order_id"] for order in trader.get("/orders")] == [order_id]


def test_an_rms_for_only_some_of_the_owners_partitions_refuses_to_start(stack):
    assert "not the same set" in stack.command("rms", "--partitions", "0", "1").stderr


def test_a_stalled_exchange_leaves_the_order_visible_and_held_once(stack):
    trader = Trader(stack, stack.demo.clients[2])
    with frozen(stack.pid("exchange")):
        order_id = trader.place(idempotency_key="stalled")
        trader.wait(order_id, "OPEN PENDING", status_code="AWAITING_EXCHANGE")
        assert (trader.place(idempotency_key="stalled"), trader.available) == (order_id, 985_982.34)
    eventually(lambda: trader.order(order_id)["status"] in ("OPEN", "REJECTED"))
    succeed(stack, "verify")


def test_losing_some_partitions_delays_only_their_clients(stack, traders):
    lost, kept = (next(t for t in traders if partition_of(t.credentials.user_id) % 2 == odd) for odd in (0, 1))

    def start_half(odd):
        return halves.enter_context(running(stack, "rms", "--partitions", *map(str, range(odd, PARTITIONS, 2))))

    # Or the demo would restart the RMS that owns them all.
    with frozen(stack.process.pid), ExitStack() as halves:
        os.kill(killed := stack.pid("rms"), signal.SIGKILL)
        even_half = start_half(0)
        start_half(1)
        eventually(lambda: all(t.call("GET", "/market/status").json()["data"] for t in (lost, kept)))
        eventually(lambda: all(t.get("/market/status")["venues"] for t in (lost, kept)))
        resting = lost.rest("SELL", 1, 1400, "INFY", "MIS", exchange="BSE")
        even_half.kill()
        kept.wait(kept.place("BUY", 1, 1400, "INFY", "MIS", exchange="BSE"), "COMPLETE")
        assert lost.order(resting)["status"] == "OPEN"
        start_half(0)
        lost.wait(resting, "COMPLETE")
    eventually(lambda: stack.pid("rms") != killed)
