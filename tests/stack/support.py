"""Talking to a running demo as its users do."""

import json
import time
from urllib.parse import urlencode

import msgspec
import psycopg
from websockets.sync.client import connect

from accounts.credentials import Credentials

OPEN_ACCOUNTS = """
import msgspec
from console.onboarding import open_account
from ledger.balances import OpeningHolding
holdings = [OpeningHolding("NSE", "INFY", 100, 14_000_000)]
print(msgspec.json.encode([
    open_account(client_id=f"{prefix}{{n}}", name="Test Client", cash_paise={cash_paise}, holdings=holdings,
                 with_password=False)
    for n in range({count})
]).decode())
"""


def eventually(probe, timeout_s=30):
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + timeout_s
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def succeed(stack, *arguments):
    result = stack.command(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def open_accounts(stack, prefix, count, cash=100_000):
    script = OPEN_ACCOUNTS.format(prefix=prefix, count=count, cash_paise=cash * 100)
    printed = succeed(stack, "shell", "--no-imports", "-c", script)
    return [Trader(stack, each) for each in msgspec.json.decode(printed, type=list[Credentials])]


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
