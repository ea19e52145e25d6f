"""A day of the broker with each process under its least-privilege role of deploy/roles.sql."""

import json
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from ops import procfile
from sandbox.demo.children import Child, stop
from sandbox.demo.launcher import is_ready
from tests.stack.support import Trader, database_of_its_own, started, succeed
from tests.support import eventually

ROOT = Path(__file__).parents[2]
ROLES = {"rms": "kite_trading", "gateway": "kite_trading", "worker": "kite_worker"}


def as_role(url, role):
    return f"{url}{'&' if '?' in url else '?'}options=-c%20role%3D{role}"


def apply_roles(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute((ROOT / "deploy" / "roles.sql").read_text())


@contextmanager
def under_roles(stack, url):
    """The demo's supervisor is paused, and ours take the place of its processes."""
    settings = stack.environment | json.loads((stack.folder / "settings.json").read_text())
    settings |= {"PYTHONPATH": str(ROOT), "KITE_DAYS_ONLINE": "0"}
    children = []
    for name, arguments in procfile.python_arguments().items():
        variables = {"KITE_PROCESS": name, "DATABASE_URL": as_role(url, ROLES.get(name, "kite_app"))}
        command = ["/bin/sh", "-c", f'exec "$0" {arguments}', sys.executable]
        children.append(Child(f"limited-{name}", command, stack.folder, {"env": settings | variables}))
    stack.process.send_signal(signal.SIGSTOP)
    try:
        for name in procfile.python_arguments():
            os.kill(stack.pid(name), signal.SIGKILL)
        for child in children:
            child.start()
        yield children
    finally:
        stop(*children)
        stack.process.send_signal(signal.SIGTERM)
        stack.process.send_signal(signal.SIGCONT)
        stack.process.wait()


def test_the_roles_are_enough_for_a_day_and_too_little_to_rewrite_it(tmp_path):
    with database_of_its_own() as url:
        apply_roles(url)
        servers = {"DATABASE_URL": as_role(url, "kite_owner"), "REDIS_URL": os.environ["REDIS_URL"]}
        with started(tmp_path, "--still", variables=servers) as stack:
            apply_roles(url)
            with under_roles(stack, url) as children:
                buyer, seller = (Trader(stack, each) for each in stack.demo.clients[:2])
                eventually(lambda: is_ready(stack.demo), 90)
                seller.rest("SELL", price=1500)
                buyer.wait(buyer.place(price=1500), "COMPLETE")
                buyer.rest(price=1400)
                buyer.data("POST", "/funds/withdraw", data={"amount": 100})
                for _ in range(3):
                    succeed(stack, "market", "close")
                    printed = succeed(stack, "eod")
                    succeed(stack, "market", "next-day")
                assert "Dates dropped from Postgres: 1" in printed
                assert buyer.get("/portfolio/holdings")[0]["quantity"] == 110
                assert [child.name for child in children if "permission denied" in child.log.read_text()] == []

        with psycopg.connect(as_role(url, "kite_app")) as connection:
            connection.execute("UPDATE orders_disputedreport SET resolved_at = now()")
            connection.execute("UPDATE orders_restore SET opened_at = now(), opened_by = 'Staff 1'")
        for role, statement in [
            ("kite_app", "INSERT INTO orders_order DEFAULT VALUES"),
            ("kite_worker", "DELETE FROM ledger_leg"),
            ("kite_trading", "UPDATE orders_trade SET price = 1"),
            ("kite_trading", "INSERT INTO ledger_entry DEFAULT VALUES"),
            ("kite_app", "SELECT archive_drop_day('2027-01-01')"),
            ("kite_trading", "UPDATE orders_disputedreport SET resolved_at = now()"),
            ("kite_trading", "UPDATE orders_restore SET opened_at = now()"),
            ("kite_app", "UPDATE orders_disputedreport SET cause = ''"),
            ("kite_app", "DELETE FROM orders_databaseidentity"),
            ("kite_app", "TRUNCATE outbox_message"),
            ("kite_reader", "DELETE FROM outbox_message"),
        ]:
            with psycopg.connect(as_role(url, role)) as connection, pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)
