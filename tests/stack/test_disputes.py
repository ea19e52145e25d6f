"""Reports that cannot be believed or stored, given to a running RMS."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from sandbox.demo.market import DemoMarket
from tests.stack.support import database, kill, open_accounts, shell, started, succeed
from tests.support import eventually

TELL = """
import asyncio
from orders import selectors
from orders.model.commands import *
from orders import client
day, token, BUY = selectors.trading_date(), 408065, Side.BUY
def fill(client_id, order_id, number, side=BUY):
    terms = dict(fill=Fill(day, number, 4, 140_000), token=token, side=side)
    state = VenueOrderStatus.LIVE, "1", 10, 140_000, 4
    return Report(ReportType.FILL, "KITE-A1", client_id, int(order_id), 0, *state, **terms)
async def tell():
    await asyncio.gather(*map(client.ask, [{}]))
client.blocking(tell())
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still") as stack:
        yield stack


@pytest.fixture(scope="module")
def traders(stack):
    return open_accounts(stack, "DR", 12)


def name(trader):
    return trader.credentials.user_id


def tell(stack, *commands):
    shell(stack, TELL.format(", ".join(commands)))


def fill(trader, order_id, number, side="BUY"):
    return f"fill({name(trader)!r}, {order_id}, {number!r}, Side.{side})"


def breaks_of(stack, trader):
    return re.findall(rf"Break (\d+) \((\w+), .* of {name(trader)}\n", succeed(stack, "breaks"))


def resolve(stack, action, number):
    succeed(stack, "breaks", action, number, "--by", "Staff 1", "--reason", "The exchange confirms it")


def may_buy(trader):
    order_id = trader.place(quantity=1)
    order = eventually(lambda: (found := trader.order(order_id))["status"] in ("OPEN", "REJECTED") and found)
    assert order["status"] == "OPEN" or "checking a report" in order["status_message"]
    return order["status"] == "OPEN"


@contextmanager
def refusing(stack, table, condition):
    with database(stack) as connection:
        connection.execute(f"ALTER TABLE {table} ADD CONSTRAINT refused CHECK (NOT ({condition}))")
        yield
        connection.execute(f"ALTER TABLE {table} DROP CONSTRAINT refused")


def test_a_trade_under_a_second_client_holds_only_that_account_until_its_break_is_resolved(stack, traders):
    first, second, third = traders[:3]
    orders, pid = [each.rest() for each in (first, second, third)], stack.pid("rms")
    tell(stack, fill(first, orders[0], "X1"))
    for _ in range(2):
        tell(stack, fill(second, orders[1], "X1"), fill(third, orders[2], "X2"))
    assert [len(each.get("/trades")) for each in (first, second, third)] == [1, 0, 1]
    assert stack.pid("rms") == pid

    kill(stack, "rms")
    tell(stack, fill(second, orders[1], "X1"))
    eventually(lambda: first.get("/market/status")["venues"].get("NSE", {}).get("reachable"))
    assert [may_buy(each) for each in (first, second, third)] == [True, False, True]
    second.rest("SELL", price=1600)
    ((number, kind),) = breaks_of(stack, second)
    assert kind == "REPORT_DISPUTED"
    resolve(stack, "accept", number)
    eventually(lambda: may_buy(second))
    tell(stack, fill(second, orders[1], "X1"))
    assert (may_buy(second), breaks_of(stack, second)) == (True, [])


def test_of_a_batch_that_postgres_refuses_only_the_report_to_blame_is_set_aside(stack, traders):
    one, other = traders[3:5]
    ours, theirs = one.rest(), other.rest()
    with refusing(stack, "orders_trade", "trade_number = 'BAD'"):
        tell(stack, fill(one, ours, "Y1"), fill(one, ours, "BAD"), fill(other, theirs, "Y2"))
    assert [[trade["trade_id"] for trade in each.get("/trades")] for each in (one, other)] == [["Y1"], ["Y2"]]
    assert (may_buy(one), may_buy(other), len(breaks_of(stack, one))) == (False, True, 1)


def test_a_request_that_cannot_be_stored_is_refused_and_the_others_take_effect(stack, traders):
    one, *others = traders[5:9]
    with refusing(stack, "orders_order", "tag = 'bad'"), ThreadPoolExecutor(4) as threads:
        refused = threads.submit(one.try_place, tag="bad")
        placed = list(threads.map(lambda each: each.place(), others))
        assert "could not carry this out" in refused.result().json()["message"]
    assert [[order["order_id"] for order in each.get("/orders")] for each in others] == [[each] for each in placed]
    assert (one.get("/orders"), may_buy(one)) == ([], True)
    ((number, kind),) = breaks_of(stack, one)
    assert kind == "REQUEST_FAILED"
    resolve(stack, "accept", number)
    eventually(lambda: one.try_place(tag="bad").status_code == 200)


@pytest.mark.parametrize(
    ("kind", "size", "action", "left"),
    [("TRADE_BUSTED", 0, "void", []), ("TRADE_CORRECTED", 6, "correct", [(6, 1390)])],
)
def test_a_bust_or_a_correction_amends_the_trade_when_its_break_is_resolved(stack, traders, kind, size, action, left):
    trader = traders[9 + bool(size)]
    DemoMarket(stack.demo).fill(order_id := trader.rest())
    (trade,) = trader.get("/trades")
    terms = f"token, BUY, Fill(day, {trade['trade_id']!r}, {size}, 139_000)"
    tell(stack, *[f"Disputed({name(trader)!r}, {order_id}, Dispute.{kind}, 'It has.', '35=8|17=9', {terms})"] * 2)
    assert not may_buy(trader)
    ((number, raised),) = breaks_of(stack, trader)
    assert raised == kind
    resolve(stack, action, number)
    eventually(lambda: may_buy(trader))
    assert [(each["quantity"], each["average_price"]) for each in trader.get("/trades")] == left


def test_a_message_that_names_only_its_order_holds_that_orders_account(stack, traders):
    trader = traders[11]
    tell(stack, f"Disputed('', {trader.rest()}, Dispute.UNREADABLE, 'It has no side.', '35=8')", fill(trader, 1, "Z"))
    tell(stack, "fill('NOBODY', 2**64 - 1, 'Z')")
    assert (may_buy(trader), len(breaks_of(stack, trader))) == (False, 2)
    assert "NOBODY has no order" in succeed(stack, "breaks")
