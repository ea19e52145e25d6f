"""The broker following a market that is driven, and made to misbehave."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import redis
import requests

from sandbox.demo.background import environment_for
from sandbox.demo.launcher import is_ready
from tests.stack.support import database, frozen, order_updates, running, setting, shell, succeed
from tests.support import eventually

ROOT = Path(__file__).parents[2]


def events_of(stack, order_id):
    with database(stack) as connection:
        rows = connection.execute(
            "SELECT event FROM orders_orderevent WHERE order_id = %s ORDER BY version", [order_id]
        )
        return [event for (event,) in rows]


def test_the_example_in_the_docs_passes(official_python, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/trading/simulator.md").read_text(), re.DOTALL)[1]
    (tmp_path / "test_example.py").write_text(example)
    # After our own packages, as when kiteconnect is installed without its dependencies.
    (packages,) = official_python.parents[1].glob("lib/*/site-packages")
    (tmp_path / "conftest.py").write_text(f"import sys\nsys.path.append({str(packages)!r})\n")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "sandbox.pytest_plugin", tmp_path]
    variables = environment_for(tmp_path) | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=False)
    assert "3 passed" in result.stdout, result.stdout + result.stderr


def test_the_command_drives_a_day_and_the_broker_has_followed_when_it_returns(stack, trader):
    today = trader.get("/market/status")["trading_date"]
    order_id = trader.rest("BUY", 10, 1490)
    succeed(stack, "market", "fill", order_id, "3", "1")
    assert trader.order(order_id)["filled_quantity"] == 4
    seq = json.loads(succeed(stack, "market", "status"))["seq"]
    succeed(stack, "market", "move-price", "NSE:INFY", "1520")
    assert trader.get("/quote/ltp", i="NSE:INFY")["NSE:INFY"]["last_price"] == 1520

    succeed(stack, "market", "close")
    assert (trader.order(order_id)["status"], trader.order(order_id)["status_code"]) == ("CANCELLED", "EXPIRED")
    assert trader.order(trader.place())["status_code"] == "MARKET_CLOSED"
    assert order_id in succeed(stack, "market", "replay", "NSE:INFY", str(seq))
    assert order_id not in succeed(stack, "market", "replay", "NSE:INFY")

    succeed(stack, "market", "next-day")
    status = trader.get("/market/status")
    assert (status["trading_date"] > today, status["market_time"][11:16]) == (True, "09:15")
    assert (trader.get("/orders"), trader.get("/trades")) == ([], [])
    assert trader.get("/portfolio/holdings")[0]["t1_quantity"] == 4
    assert trader.rest().startswith(status["trading_date"][2:].replace("-", ""))
    succeed(stack, "verify")
    assert "no instrument" in stack.command("market", "halt", "NSE:NOSUCH").stderr.lower()


def test_a_reset_takes_broker_and_exchange_back_together(stack, market, trader):
    today = trader.get("/market/status")["trading_date"]
    market.fill(trader.rest(idempotency_key="again"), 4)
    market.next_day()
    trader.rest()
    market.reset()
    assert (trader.get("/orders"), trader.get("/portfolio/positions")["net"], trader.available) == ([], [], 1_000_000)
    assert trader.get("/market/status")["trading_date"] == today
    assert trader.get("/quote/ltp", i="NSE:INFY")["NSE:INFY"]["last_price"] == 1500
    trader.rest(quantity=1, idempotency_key="again")
    succeed(stack, "verify")


def test_the_brokers_half_of_a_control_needs_the_token(stack):
    assert requests.post(f"{stack.demo.web}/demo/reset", headers={"Authorization": "Bearer no"}).status_code == 403


def test_every_venue_can_be_traded_and_expired_contracts_give_way_to_new_ones(stack, market, trader):
    def listed():
        rows = [line.split(",") for line in trader.call("GET", "/instruments").text.splitlines()[1:]]
        return {f"{row[11]}:{row[2]}": row for row in rows if row[10] != "INDICES"}

    before = listed()
    for venue in ("NSE", "BSE", "NFO", "BFO", "CDS", "MCX"):
        name = next(name for name, row in before.items() if row[11] == venue and row[9] in ("EQ", "FUT", "CE"))
        price, lot = trader.get("/quote/ltp", i=name)[name]["last_price"], int(before[name][8])
        order_id = trader.place("BUY", lot, price, name[4:], "MIS", exchange=venue)
        order = eventually(lambda: (order := trader.order(order_id))["status"] != "OPEN PENDING" and order)  # noqa: B023
        assert order["status"] == "OPEN" or order["status_code"] == "INSUFFICIENT_FUNDS", order
        if order["status"] == "OPEN":
            market.fill(order_id)
            trader.wait(order_id, "COMPLETE", average_price=price)
            market.fill(trader.rest("SELL", lot, price, name[4:], "MIS", exchange=venue))
    for _ in range(6):
        today = market.next_day()["trading_date"]
    after = listed()
    assert after.keys() - before.keys()
    assert all(row[5] >= today for row in after.values() if row[5])
    succeed(stack, "verify")


def test_a_halt_stops_new_orders_and_says_so(market, trader):
    market.halt()
    assert "halted" in trader.order(trader.place())["status_message"]
    market.resume()
    market.halt("NSE:INFY")
    assert "halted" in trader.wait(trader.place(), "REJECTED")["status_message"]


def test_an_after_market_order_is_pushed_waits_overnight_and_joins_the_pre_open(stack, market, trader):
    market.close()
    with trader.socket() as socket:
        kept, cancelled = (trader.data("POST", "/orders/amo", data=trader.form(price=1495))["order_id"] for _ in "ab")
        trader.data("DELETE", f"/orders/amo/{cancelled}")
        statuses = [update["status"] for update in itertools.islice(order_updates(socket), 3)]
    assert statuses == ["AMO REQ RECEIVED", "AMO REQ RECEIVED", "CANCELLED"]
    succeed(stack, "verify")
    market.next_day("09:00")
    trader.wait(kept, "OPEN", variety="amo")
    assert [order["order_id"] for order in trader.get("/orders")] == [kept]
    market.skip_to("09:15")
    market.fill(kept)
    assert (trader.get(f"/orders/{kept}")[-1]["status"], trader.available) == ("COMPLETE", 985_031.21)
    succeed(stack, "verify")


@contextmanager
def gateway_with(stack, **variables):
    with frozen(stack.process.pid):  # or it would restart its own
        os.kill(stack.pid("gateway"), signal.SIGKILL)
        eventually(lambda: not is_ready(stack.demo))
        with running(stack, "gateway", **variables):
            eventually(lambda: is_ready(stack.demo))
            yield
        eventually(lambda: not is_ready(stack.demo))
    eventually(lambda: is_ready(stack.demo))


def test_sequence_numbers_start_again_after_the_close(stack, market, trader):
    lowest = "SELECT bool_and(is_level AND reserved_sender_seq < 100010 AND NOT must_reset) FROM orders_line"
    with gateway_with(stack, KITE_FIX_RESET_AFTER_S="1"), database(stack) as connection:
        trader.rest()
        assert connection.execute(lowest).fetchone() == (False,)
        market.close()
        eventually(lambda: connection.execute(lowest).fetchone()[0])
        market.next_day()
        market.fill(order_id := trader.rest())
        assert trader.order(order_id)["status"] == "COMPLETE"


def test_an_order_on_a_line_that_stays_down_is_resolved_through_another(market, trader):
    market.fault("drop_before_order", times=1, seconds=600)
    trader.wait(trader.place(), "REJECTED", status_code="NOT_PLACED")
    market.fault("drop_after_order", times=1, seconds=600)
    order_id = trader.rest()
    trader.cancel(order_id)
    trader.wait(order_id, "CANCELLED")
    assert (trader.available, len(market.records().orders)) == (1_000_000, 1)
    market.reset()
    eventually(lambda: len(market.status()["next_seqs"]) == 5)
    assert trader.order(trader.rest())["status"] == "OPEN"
    assert trader.get("/user/risk")["close_only"] is None


def test_an_order_that_was_denied_and_then_fills_is_booked(market, trader):
    market.fault("unknown_then_fill", times=1, seconds=1)
    order_id = trader.wait(trader.place(), "COMPLETE")["order_id"]
    assert "NOT_PLACED" in [row["status_code"] for row in trader.get(f"/orders/{order_id}")]
    assert trader.available == 985_982.34


def test_reconciliation_books_a_missed_fill_and_a_missed_cancel_as_corrections(stack, market, trader):
    filled, expired = trader.rest(), trader.rest(symbol="INFY", exchange="BSE")
    market.fault("lose_report")
    market.fill(filled, 4)
    market.close("BSE")
    market.clear_faults()
    assert "Open breaks: 0" in succeed(stack, "reconcile")
    assert (trader.order(filled)["filled_quantity"], trader.order(expired)["status"]) == (4, "CANCELLED")
    assert events_of(stack, filled)[-1] == events_of(stack, expired)[-1] == "CORRECTED"
    succeed(stack, "verify")


def test_a_fill_with_no_evidence_is_never_invented_but_becomes_a_break(stack, market, trader):
    order_id = trader.rest()
    market.fault("fill_only_in_trade_file", times=1)
    market.fill(order_id)
    assert f"has sent no trade: {order_id}" in succeed(stack, "reconcile")
    order = trader.order(order_id)
    assert (order["filled_quantity"], order["status_code"], trader.available) == (0, "FILL_AWAITED", 985_982.34)
    assert "not booked here" in stack.command("verify").stdout


def test_an_order_unanswered_for_five_minutes_becomes_a_break(stack, market, trader):
    market.fault("slow_ack", seconds=600)
    order_id = trader.wait(trader.place(), "OPEN PENDING", status_code="AWAITING_EXCHANGE")["order_id"]
    with database(stack) as connection:
        connection.execute("UPDATE orders_order SET requested_us = requested_us - 301000000")
    assert f"five minutes: {order_id}" in succeed(stack, "reconcile")
    market.clear_faults()
    assert "Open breaks: 0" in succeed(stack, "reconcile")


def test_an_order_whose_expiry_was_lost_shows_while_it_holds_margin_and_is_ended(stack, market, trader):
    order_id = trader.rest()
    market.fault("lose_report", times=1)
    for _ in range(2):
        market.next_day()
        assert [order["order_id"] for order in trader.get("/orders")] == [order_id] or trader.available == 1_000_000
    assert "Open breaks: 0" in succeed(stack, "reconcile")
    assert (trader.get("/orders"), trader.available) == ([], 1_000_000)


DAMAGE = {
    "is at the exchange, and unknown here": "DELETE FROM orders_order WHERE filled_quantity = 0",
    "and unknown to the exchange": "UPDATE orders_order SET order_id = order_id + 50 WHERE filled_quantity = 0",
    "at the exchange.": "UPDATE orders_order SET price = price + 10",
    "not booked here": "DELETE FROM orders_trade",
    "its trades do not add up to": "UPDATE orders_trade SET price = price + 10",
    "still holds margin": "UPDATE orders_order SET state = 'CANCELLED' WHERE filled_quantity = 0",
    "and its rows give": "UPDATE orders_order SET held_price = 1, worst_price = 1",
}


def test_verify_catches_each_kind_of_damage(stack, market, trader):
    market.fill(trader.rest(), 4)
    trader.rest()
    namespace, client_id = setting(stack, "KITE_NAMESPACE"), trader.credentials.user_id
    once = "from reconciliation import verification as v; print(*v.differences_now())"
    with database(stack) as connection, redis.Redis.from_url(setting(stack, "REDIS_URL")) as server:
        connection.execute("SET session_replication_role = replica")  # past the triggers, as only a superuser can
        for expected, damage in DAMAGE.items():
            table = re.search(r"orders_\w+", damage)[0]
            connection.execute(f"CREATE TEMPORARY TABLE whole AS TABLE {table}; {damage}")
            assert expected in shell(stack, once)
            connection.execute(f"DELETE FROM {table}; INSERT INTO {table} TABLE whole; DROP TABLE whole")

        cash = "UPDATE ledger_leg SET amount = amount + %s WHERE client_id = %s AND instrument_id IS NULL"
        connection.execute(cash, [1, client_id])
        found = shell(stack, once)
        connection.execute(cash, [-1, client_id])
        assert "out of balance by 1 in paise" in found
        assert "not the sum of its postings" in found

        succeed(stack, "verify")
        trader.get("/orders")
        for index, entry in enumerate(server.lrange(view := f"{namespace}:view:{client_id}", 0, -1)):
            server.lset(view, index, entry.replace(b"INFY", b"WIPR"))
        result = stack.command("verify")
        assert (result.returncode, "The orders view" in result.stdout) == (1, True)


def test_missed_updates_can_be_had_by_sequence_number(market, trader):
    order_id = trader.rest()
    seen = trader.order(order_id)["sequence"]
    market.fill(order_id, [3, 7])
    missed = trader.get("/orders/updates", since=seen)
    assert [(each["sequence"] - seen, each["filled_quantity"]) for each in missed] == [(1, 3), (2, 10)]
    with trader.socket(since=seen) as socket:
        trader.place()
        updates = list(itertools.islice(order_updates(socket), 3))
    assert (updates[:2], updates[2]["sequence"]) == (missed, seen + 3)
    assert trader.call("GET", "/orders/updates", params={"since": "-1"}).json()["code"] == "INVALID_FIELD"


def test_a_client_that_goes_too_fast_gets_429_with_retry_after(trader):
    replies = (trader.try_place(quantity=1) for _ in range(500))
    refused = next(reply for reply in replies if reply.status_code != 200)
    assert (refused.status_code, refused.json()["error_type"]) == (429, "NetworkException")
    assert refused.headers["Retry-After"] in ("1", "2", "3")
    trader.cancel(trader.get("/orders")[0]["order_id"])


def test_degradation_can_be_set_by_hand_and_orders_still_flow(stack, trader):
    succeed(stack, "degrade", "no_reports")
    eventually(lambda: trader.get("/market/status")["degradation"] == "NO_REPORTS")
    trader.cancel(trader.rest())
    succeed(stack, "degrade", "auto")
    eventually(lambda: trader.get("/market/status")["degradation"] == "NORMAL")
