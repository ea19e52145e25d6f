"""The night's reconciliation against the simulator's own files. It closes the market, so it has a demo of its own."""

import os

import pytest

from sandbox.demo.background import started
from sandbox.demo.market import DemoMarket
from tests.stack.conftest import database_of_its_own
from tests.stack.support import Trader, database, eventually, succeed

# Out of the RMS's hearing, since only a trigger on the legs would tell it.
LOSE_A_PAISA = """
    SET session_replication_role = replica;
    UPDATE ledger_balance SET amount = amount - 1 WHERE client_id = 'DM0001' AND instrument_id IS NULL
"""


@pytest.fixture
def own_stack(tmp_path):
    with database_of_its_own() as url:
        servers = {"DATABASE_URL": url, "REDIS_URL": os.environ["REDIS_URL"]}
        with started(tmp_path, "--still", variables=servers) as stack:
            yield stack


def test_a_fill_that_only_the_trade_file_has_is_one_break_and_is_booked(own_stack):
    stack, market = own_stack, DemoMarket(own_stack.demo)
    trader = Trader(stack, stack.demo.clients[0])

    def open_breaks():
        with database(stack) as connection:
            return connection.execute("SELECT id, kind FROM reconciliation_break WHERE closed_at IS NULL").fetchall()

    trader.data("POST", "/demo/bank/pay-in", data={"amount": 5000})
    order_id = trader.rest("BUY", 10, 1500)
    market.fault("fill_only_in_trade_file", times=1)
    market.fill(order_id, 4)
    market.close()
    succeed(stack, "reconcile")
    assert [kind for _, kind in open_breaks()] == ["FILL_AWAITED"]
    assert "Open breaks: 1." in stack.command("eod").stderr
    ((number, kind),) = open_breaks()
    assert kind == "MISSING_TRADE"

    succeed(stack, "breaks", "book", str(number), "--by", "Staff 1", "--reason", "The exchange confirms it.")
    trader.wait(order_id, "CANCELLED", filled_quantity=4)
    assert "(MISSING_TRADE): book by Staff 1" in succeed(stack, "audit", order_id)
    market.next_day()
    eventually(lambda: trader.get("/portfolio/holdings")[0]["t1_quantity"] == 4)
    market.close()
    succeed(stack, "eod")
    assert "Volume 3" in succeed(stack, "audit", "--verify")

    trader.place()  # so that the RMS has the account in memory
    with database(stack) as connection:
        connection.execute(LOSE_A_PAISA)
    assert "1 differ" in succeed(stack, "check_rms")

    market.reset()
    assert (open_breaks(), [*stack.folder.glob("inbox/*"), *stack.folder.glob("archive/*")]) == ([], [])
