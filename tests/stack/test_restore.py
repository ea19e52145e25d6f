"""The broker stopped, its database put back, and the broker started again beside an exchange that has gone on."""

import json
import os
import re
import subprocess
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from playwright.sync_api import expect

from sandbox.demo import servers
from sandbox.demo.launcher import is_ready
from sandbox.demo.market import DemoMarket
from tests.stack.console import signed_in
from tests.stack.support import Trader, database_of_its_own, kill, started, succeed
from tests.stack.test_backup import script
from tests.stack.test_console import notice, press
from tests.support import eventually

BY = ("--by", "Staff 1")
pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def new_database():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(database_of_its_own())


@contextmanager
def broker(folder, url):
    variables = {"DATABASE_URL": url, "REDIS_URL": os.environ["REDIS_URL"]}
    with started(folder / "demo", "--still", variables=variables) as stack:
        yield stack, Trader(stack, stack.demo.clients[0]), DemoMarket(stack.demo)


def back_up(folder, url):
    (folder / "files").mkdir()
    assert script("backup.sh", folder / "backup", url, folder / "files").returncode == 0


def restore_by_hand(folder, url):
    dump = folder / "backup" / "database.dump"
    subprocess.run([servers.programs() / "pg_restore", "-1", "--no-owner", "--dbname", url, dump], check=True)


def is_halted(trader):
    reply = trader.try_place(quantity=1, price=1400)
    assert reply.status_code == 200 or (reply.status_code, reply.json()["code"]) == (503, "RESTORING"), reply.text
    return reply.status_code != 200


def trades(trader):
    rows = trader.get("/trades")
    return sorted((t["transaction_type"], t["quantity"], t["tradingsymbol"], t["average_price"]) for t in rows)


def open_broker(stack, trader):
    eventually(lambda: "It agrees" in succeed(stack, "restore"), 60)
    succeed(stack, "restore", "open", *BY)
    eventually(lambda: not is_halted(trader))


def check_it_agrees(stack, market):
    assert {record.received for record in market.records().orders} == {1}
    succeed(stack, "verify")
    assert succeed(stack, "reconcile").endswith("Open breaks: 0.\n")


def test_orders_since_the_backup_are_adopted_and_their_ids_are_not_used_again(tmp_path, new_database, browser):
    with broker(tmp_path, url := new_database()) as (stack, trader, market):
        condition = {"exchange": "NSE", "tradingsymbol": "TCS", "trigger_values": [2900], "last_price": 3000}
        gtt = {"type": "single", "condition": json.dumps(condition)}
        trader.data("POST", "/gtt/triggers", data=gtt | {"orders": json.dumps([trader.form("BUY", 7, 2900, "TCS")])})
        back_up(tmp_path, url)
        market.fill(bought := trader.rest("BUY", 7, 3000, "TCS"))
        bid = trader.rest("BUY", 3, 1490)
        market.fill(sold := trader.rest("SELL", 5, 3001, "TCS"))
        trader.modify(unwanted := trader.rest("BUY", 2, 1480), quantity=4)
        trader.wait(unwanted, "OPEN", quantity=4)
        trader.wait(rejected := trader.place(quantity=60_000), "REJECTED")
        trader.cancel(unwanted_too := trader.rest("BUY", 1, 1470))
        trader.wait(unwanted_too, "CANCELLED")
        funds = trader.available

    url = new_database()
    assert script("restore.sh", tmp_path / "backup", url, tmp_path / "restored").returncode == 0
    with broker(tmp_path, url) as (stack, trader, market):
        assert "restored from a backup" in trader.try_place("SELL", 5, 3001, "TCS").text
        assert sorted(re.findall(r"Orphan (\d+)", succeed(stack, "restore"))) == [bought, bid, sold, unwanted]
        assert "does not yet agree" in stack.command("restore", "open", *BY).stderr
        assert "must be CNC or MIS or MTF" in stack.command("restore", "cancel", bought, *BY).stderr
        succeed(stack, "restore", "adopt", bought, sold, "--product", "CNC", *BY)

        page = signed_in(browser, stack, "demo.dealer")
        page.goto("/admin/restore/")
        page.get_by_role("row", name=bid).get_by_role("link", name="Adopt").click()
        page.get_by_label("Product").select_option("CNC")
        page.get_by_label("Reason").fill("The client says so")
        press(page, "Adopt orphans")
        press(page, "Confirm")
        expect(notice(page)).to_contain_text("Orders adopted: 1")
        page.close()

        succeed(stack, "restore", "adopt", "--all", "--product", "CNC", *BY)
        assert trader.available == funds
        assert [each["status"] for each in trader.get("/gtt/triggers")] == ["cancelled"]
        trader.cancel(unwanted)
        trader.wait(unwanted, "CANCELLED", quantity=4)
        kill(stack, "rms")
        assert is_halted(trader)
        open_broker(stack, trader)

        new = [trader.rest("SELL", 1, 3002, "TCS"), trader.rest("BUY", 3, 1040, "SBIN")]
        new.append(trader.rest("BUY", 5, 1390, "RELIANCE"))
        assert not {*new} & {bought, bid, sold, unwanted, rejected, unwanted_too}
        market.fill(bid)
        trader.wait(bid, "COMPLETE")
        assert trades(trader) == [("BUY", 3, "INFY", 1490), ("BUY", 7, "TCS", 3000), ("SELL", 5, "TCS", 3001)]
        assert [trader.order(each)["status"] for each in new] == ["OPEN"] * 3
        check_it_agrees(stack, market)
        market.close()
        assert succeed(stack, "eod").endswith("All holds.\n")

    with broker(tmp_path, url) as (stack, trader, market):
        assert "is open" in succeed(stack, "restore")
        market.reset()
        assert not is_halted(trader)


def test_a_copy_that_looks_like_the_database_is_found_out_by_the_exchanges_replay(tmp_path, new_database):
    """As after a disk's snapshot is put back."""
    with broker(tmp_path, url := new_database()) as (stack, trader, market):
        modified, filled = trader.rest("BUY", 3, 1490), trader.rest("BUY", 2, 1480)
        back_up(tmp_path, url)
        trader.modify(modified, quantity=6, price=1485)
        trader.wait(modified, "OPEN", quantity=6)
        market.fill(filled)
        orphan = trader.rest("BUY", 1, 1470)

    restore_by_hand(tmp_path, url := new_database())
    with psycopg.connect(url) as connection:
        connection.execute("DELETE FROM orders_databaseidentity")
    with broker(tmp_path, url) as (stack, trader, market):
        assert is_halted(trader)
        assert "The exchange reports on a request" in succeed(stack, "restore")
        succeed(stack, "restore", "cancel", orphan, *BY)
        trader.wait(orphan, "CANCELLED")
        open_broker(stack, trader)
        assert trades(trader) == [("BUY", 2, "INFY", 1480)]
        trader.modify(modified, price=1486)
        trader.wait(modified, "OPEN", quantity=6, price=1486)
        check_it_agrees(stack, market)


def test_last_nights_backup_gets_its_lines_back_and_sends_no_after_market_order_again(tmp_path, new_database):
    def after_market(quantity):
        return trader.data("POST", "/orders/amo", data=trader.form("BUY", quantity, 1450))["order_id"]

    with broker(tmp_path, url := new_database()) as (stack, trader, market):
        market.close()
        succeed(stack, "eod")
        filled, resting, withdrawn = map(after_market, (1, 2, 3))
        back_up(tmp_path, url)
        trader.data("DELETE", f"/orders/amo/{withdrawn}")
        later = after_market(4)
    # The sequence numbers start again each night.
    with psycopg.connect(url) as connection:
        connection.execute("UPDATE orders_line SET must_reset = true")
    with broker(tmp_path, url) as (stack, trader, market):
        market.next_day()
        for each in (filled, resting, later):
            trader.wait(each, "OPEN")
        market.fill(filled)
        market.fill(later)

    restore_by_hand(tmp_path, url := new_database())
    with psycopg.connect(url) as connection:
        connection.execute("UPDATE orders_line SET next_target_seq = next_target_seq + 5000")  # a day's heartbeats
    with broker(tmp_path, url) as (stack, trader, market):
        assert is_halted(trader)
        succeed(stack, "restore", "adopt", later, "--product", "CNC", *BY)
        open_broker(stack, trader)
        statuses = [trader.order(each)["status"] for each in (filled, resting, withdrawn, later)]
        assert statuses == ["COMPLETE", "OPEN", "CANCELLED", "COMPLETE"]
        assert trades(trader) == [("BUY", 1, "INFY", 1450), ("BUY", 4, "INFY", 1450)]
        check_it_agrees(stack, market)


def test_a_day_that_the_backup_lacks_is_booked_from_its_files_before_the_broker_opens(tmp_path, new_database):
    with broker(tmp_path, url := new_database()) as (stack, trader, market):
        expired = trader.rest("BUY", 2, 1480)
        back_up(tmp_path, url)
        market.fill(expired, 1)
        market.fill(trader.rest("BUY", 7, 3000, "TCS"))
        market.close()
        succeed(stack, "eod")
        market.next_day()
        holdings = trader.get("/portfolio/holdings")

    restore_by_hand(tmp_path, url := new_database())
    with broker(tmp_path, url) as (stack, trader, market):
        assert "Run its end of day" in stack.command("restore", "open", *BY).stderr
        # The exchange's replay books the fill of the order that the backup has, so only the orphan's is missing.
        assert "Open breaks: 1." in stack.command("eod").stderr
        assert "missing from our books" in stack.command("restore", "open", *BY).stderr
        for number in re.findall(r"Break (\d+) \(MISSING_TRADE", succeed(stack, "breaks")):
            succeed(stack, "breaks", "book", number, *BY, "--reason", "It was lost in the restore")
        succeed(stack, "eod")
        open_broker(stack, trader)
        eventually(lambda: trader.get("/portfolio/holdings") == holdings)
        check_it_agrees(stack, market)


def test_a_broker_whose_numbers_the_exchange_has_passed_halts_and_logs_on_again(tmp_path, new_database):
    with broker(tmp_path, url := new_database()) as (stack, trader, _):
        kill(stack, "gateway")  # each gateway starts a block of numbers higher
        eventually(lambda: is_ready(stack.demo))
        assert not is_halted(trader)
    with psycopg.connect(url) as connection:
        connection.execute("UPDATE orders_line SET reserved_sender_seq = 2")
    with broker(tmp_path, url) as (stack, trader, market):
        assert is_halted(trader)
        assert "sequence numbers" in succeed(stack, "restore")
        with psycopg.connect(url, autocommit=True) as connection:  # the drop copy too
            eventually(lambda: connection.execute("SELECT bool_and(is_level) FROM orders_line").fetchone()[0])
        open_broker(stack, trader)
        market.fill(trader.rest())
        check_it_agrees(stack, market)
