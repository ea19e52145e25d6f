"""Talking to a running demo as its users do."""

import json
import os
import secrets
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import msgspec
import psycopg
import requests
from websockets.sync.client import connect

from accounts.credentials import Credentials
from sandbox.demo import background
from sandbox.demo.market import DemoMarket
from sandbox.exchange.client import Market
from tests.support import eventually

OFFICIAL = Path(__file__).parent / "official"
OPEN_ACCOUNTS = """
import msgspec
from accounts.services import ClientDetails
from backoffice.onboarding import open_account
from ledger.balances import OpeningHolding
from sandbox import bank
opened, holdings = [], [OpeningHolding("NSE", "INFY", 100, 14_000_000)]
for terms in {accounts!r}:
    has_bank, details = terms.pop("has_bank", False), ClientDetails(**terms.pop("details", dict()))
    email = terms["client_id"].lower() + "@clients.example"
    opened.append(open_account(name="Test Client", email=email, holdings=holdings, details=details, **terms))
    if has_bank:
        bank.open_account(terms["client_id"])
print(msgspec.json.encode(opened).decode())
"""


def started(folder, *options, **more):
    """A demo that begins on Monday 4 January 2027, whatever the real date is, unless the options give another day."""
    first_day = () if "--data" in options else ("--first-day", "2027-01-04")
    return background.started(folder, *first_day, *options, **more)


def succeed(stack, *arguments):
    result = stack.command(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def shell(stack, script):
    return succeed(stack, "shell", "--no-imports", "-c", script)


def open_accounts(stack, prefix, count, *special, cash=100_000, **terms):
    """Each has 100 INFY. `terms` are those of `open_account`, and each of `special` is one more client's own."""
    usual = {"cash_paise": cash * 100, "with_password": False} | terms
    accounts = [usual | own for own in (*special, *({"client_id": f"{prefix}{number}"} for number in range(count)))]
    printed = shell(stack, OPEN_ACCOUNTS.format(accounts=accounts))
    return [Trader(stack, each) for each in msgspec.json.decode(printed, type=list[Credentials])]


def reset_market(stack):
    """At its first 09:15, with no orders."""
    market = DemoMarket(stack.demo)
    market.reset()
    return market


def exchange_of(stack):
    """Controls that do not wait for the broker to follow."""
    return Market(stack.demo.market.url, stack.demo.market.token)


def kill(stack, name):
    """Returns once the demo has started another."""
    os.kill(pid := stack.pid(name), signal.SIGKILL)
    eventually(lambda: stack.pid(name) != pid)


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@contextmanager
def running(stack, *arguments, **variables):
    """A process of the test's own, beside the demo's."""
    with subprocess.Popen([*stack.program, *arguments], env=stack.environment | variables) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def database_of_its_own():
    server, name = os.environ["DATABASE_URL"], f"kite_test_{secrets.token_hex(4)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def new_session():
    session = requests.Session()
    session.trust_env = False
    return session


def setting(stack, name):
    return json.loads((stack.folder / "settings.json").read_text())[name]


def database(stack):
    return psycopg.connect(setting(stack, "DATABASE_URL"), autocommit=True)


class Trader:
    def __init__(self, stack, credentials, root=None):
        self.stack, self.credentials = stack, credentials
        self.root = root or stack.demo.api
        self.session = stack.demo.session(credentials)

    def call(self, method, path, **kwargs):
        return self.session.request(method, self.root + path, timeout=15, **kwargs)

    def data(self, method, path, **kwargs):
        reply = self.call(method, path, **kwargs)
        assert reply.status_code == 200, reply.text
        return reply.json()["data"]

    def get(self, path, **params):
        return self.data("GET", path, params=params)

    @staticmethod
    def form(side="BUY", quantity=10, price=1400, symbol="INFY", product="CNC", **others):
        terms = {"exchange": "NSE", "tradingsymbol": symbol, "transaction_type": side, "quantity": quantity}
        return terms | {"price": price, "product": product, "order_type": "LIMIT"} | others

    def try_place(self, *args, headers=None, **kwargs):
        return self.call("POST", "/orders/regular", data=self.form(*args, **kwargs), headers=headers)

    def place(self, *args, **kwargs):
        return self.data("POST", "/orders/regular", data=self.form(*args, **kwargs))["order_id"]

    def rest(self, *args, **kwargs):
        return self.wait(self.place(*args, **kwargs), "OPEN")["order_id"]

    def rejection(self, *args, **kwargs):
        return self.wait(self.place(*args, **kwargs), "REJECTED")["status_message"]

    def modify(self, order_id, **changes):
        return self.data("PUT", f"/orders/regular/{order_id}", data=changes)

    def cancel(self, order_id):
        return self.data("DELETE", f"/orders/regular/{order_id}")

    def order(self, order_id):
        return next(order for order in self.get("/orders") if order["order_id"] == order_id)

    def wait(self, order_id, status, **fields):
        wanted = {"status": status, **fields}
        try:
            return eventually(lambda: wanted.items() <= (order := self.order(order_id)).items() and order)
        except AssertionError:
            raise AssertionError(f"wanted {wanted}, and it is {self.order(order_id)}") from None

    def cancel_all(self):
        for order in self.get("/orders"):
            if order["status"] not in ("COMPLETE", "CANCELLED", "REJECTED"):
                self.call("DELETE", f"/orders/regular/{order['order_id']}")
        eventually(lambda: all(o["status"] in ("COMPLETE", "CANCELLED", "REJECTED") for o in self.get("/orders")))

    def socket(self, root=None, **query):
        query |= {"api_key": self.credentials.api_key, "access_token": self.credentials.access_token}
        return connect(f"{root or self.stack.demo.ticker}/?{urlencode(query)}", proxy=None)

    @property
    def available(self):
        return self.get("/user/margins/equity")["net"]


def order_updates(socket):
    deadline = time.monotonic() + 30
    while True:
        message = socket.recv(timeout=deadline - time.monotonic())
        assert time.monotonic() < deadline, "no more updates came"
        if isinstance(message, str) and (text := json.loads(message))["type"] == "order":
            yield text["data"]
