import json
from urllib.parse import urlencode

import msgspec

from backoffice.onboarding import open_account
from common import redis
from marketdata import prices
from marketdata.health import FeedHealth
from marketdata.loading import load_instruments
from tests.marketdata.support import INFY, NOON_US, quote, write_dump


def gtt_form(*values, last_price=1500, symbol="INFY", exchange="NSE", **order):
    name = {"exchange": exchange, "tradingsymbol": symbol}
    leg = name | {"transaction_type": "BUY", "quantity": 1, "order_type": "LIMIT", "product": "CNC", "price": 1400}
    return {
        "type": "single" if len(values) == 1 else "two-leg",
        "condition": json.dumps(name | {"trigger_values": values, "last_price": last_price}),
        "orders": json.dumps([leg | {"quantity": number + 1} | order for number in range(len(values))]),
    }


def alert_form(operator=">=", constant=1510, *baskets, **others):
    form = {"name": "Watch", "type": "simple", "lhs_exchange": "NSE", "lhs_tradingsymbol": "INFY"}
    form |= {"lhs_attribute": "LastTradedPrice", "operator": operator, "rhs_type": "constant", "rhs_constant": constant}
    if baskets:
        order = {"transaction_type": "BUY", "quantity": 1, "order_type": "LIMIT", "product": "CNC", "price": 1400}
        item = {"type": "insert", "exchange": "NSE", "tradingsymbol": "INFY", "weight": 10000}
        items = [item | {"params": order | {"variety": "regular"} | each} for each in baskets]
        form |= {"type": "ato", "basket": json.dumps({"name": "b", "type": "alert", "tags": [], "items": items})}
    return form | others


def against(symbol, exchange="NSE"):
    right = {"rhs_type": "instrument", "rhs_attribute": "LastTradedPrice"}
    return right | {"rhs_exchange": exchange, "rhs_tradingsymbol": symbol}


class Desk:
    """A client at noon, with INFY at 1500. The test sets the market's clock."""

    def __init__(self, http, folder, monkeypatch):
        self.http, self.now_us = http, NOON_US
        load_instruments(write_dump(folder), announce=False)
        monkeypatch.setattr(prices, "health_blocking", lambda: FeedHealth(market_time_us=self.now_us))
        self.sign_in("AB0001")
        self.show(150_000)
        redis.blocking_client().hset(prices.quotes_key(), prices.COMPLETE_FIELD, 1)

    def sign_in(self, client_id):
        email = f"{client_id}@example.com"
        opened = open_account(client_id=client_id, name="Demo Client", email=email, cash_paise=0, with_password=False)
        self.authorization = opened.authorization

    def show(self, price, token=INFY):
        redis.blocking_client().hset(prices.quotes_key(), token, msgspec.msgpack.encode(quote(price, token)))

    def call(self, method, path, form=None, **headers):
        headers |= {"Authorization": self.authorization}
        body = urlencode(form or {})
        return self.http.generic(method, path, body, "application/x-www-form-urlencoded", headers=headers)

    def data(self, method, path, form=None, **headers):
        reply = self.call(method, path, form, **headers)
        assert reply.status_code == 200, reply.content
        return reply.json()["data"]

    def refusal(self, method, path, form=None):
        reply = self.call(method, path, form)
        return reply.status_code, reply.json().get("code")

    def get(self, path):
        return self.data("GET", path)

    def gtt(self, *values, **others):
        return f"/gtt/triggers/{self.data('POST', '/gtt/triggers', gtt_form(*values, **others))['trigger_id']}"

    def alert(self, *arguments, **others):
        return f"/alerts/{self.data('POST', '/alerts', alert_form(*arguments, **others))['uuid']}"

    def told(self):
        return [each["code"] for each in reversed(self.get("/notifications"))]
