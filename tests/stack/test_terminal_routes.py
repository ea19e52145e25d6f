import json
from concurrent.futures import ThreadPoolExecutor

import pyotp
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.stack.support import new_session, order_updates, succeed


def save(trader, *items):
    return f"/baskets/{trader.data('POST', '/baskets', data={'name': 'Test', 'items': json.dumps(items)})['id']}"


def place(trader, basket, key):
    return trader.data("POST", f"{basket}/orders", headers={"Idempotency-Key": key})


def test_a_terminal_trades_by_its_cookie_until_it_logs_out_everywhere(stack):
    account = json.loads(succeed(stack, "create_client", "WEB1", "--funds", "10000"))
    browser, web = new_session(), stack.demo.web
    me = browser.post(f"{web}/auth/login", account | {"totp": pyotp.TOTP(account["totp_secret"]).now()}).json()["data"]
    browser.headers["X-CSRF-Token"] = me["csrf_token"]
    cookies = {"Cookie": "; ".join(map("=".join, browser.cookies.items()))}
    with connect(stack.demo.ticker, origin=web, additional_headers=cookies, proxy=None) as socket:
        order = {"exchange": "NSE", "tradingsymbol": "INFY", "transaction_type": "BUY", "product": "CNC"}
        order |= {"order_type": "LIMIT", "quantity": 1, "price": 1360, "validity": "IOC"}
        order_id = browser.post(f"{web}/orders/regular", order).json()["data"]["order_id"]
        updates = order_updates(socket)
        assert next(updates)["order_id"] == order_id
        assert browser.delete(f"{web}/auth/logins").ok
        with pytest.raises(ConnectionClosed):
            list(updates)
    assert socket.close_code == 4003


def test_a_basket_is_placed_once_whatever_becomes_of_it(trader, other):
    basket = save(trader, trader.form(quantity=1), trader.form(quantity=2))
    assert trader.call("POST", f"{basket}/orders").json()["code"] == "MISSING_FIELD"
    assert other.call("POST", f"{basket}/orders", headers={"Idempotency-Key": "a"}).status_code == 404
    with ThreadPoolExecutor(4) as pool:
        first, *repeats = pool.map(lambda _: place(trader, basket, "a"), range(4))
    trader.data("PUT", basket, data={"items": json.dumps([trader.form(quantity=3)] * 3)})
    assert [*repeats, place(trader, basket, "a")] == [first] * 4
    assert [(order["order_id"], order["quantity"]) for order in trader.get("/orders")] == [
        (first[0]["order_id"], 1),
        (first[1]["order_id"], 2),
    ]
    another = save(trader, trader.form())
    assert trader.call("POST", f"{another}/orders", headers={"Idempotency-Key": "a"}).status_code == 422


def test_hedges_go_first_and_nothing_follows_one_that_fails(trader):
    call = trader.get("/option-chain/NFO/NIFTY")["strikes"][-1]["call"]
    (option,) = trader.get("/instruments/lookup", i=f"NFO:{call['tradingsymbol']}")
    hedge = trader.form("BUY", option["lot_size"], option["tick_size"], option["tradingsymbol"], "NRML", exchange="NFO")
    share = trader.form(quantity=1)

    # The first is refused by the RMS; the second lapses at the exchange.
    for key, failing in (("a", hedge | {"price": 0.01}), ("b", hedge | {"validity": "IOC"})):
        held_back, _ = place(trader, save(trader, share, failing), key)
        assert held_back["error"]["code"] == "HEDGE_NOT_PLACED"
    shares = [order for order in trader.get("/orders") if order["tradingsymbol"] == "INFY"]
    assert [(order["status"], order["exchange_order_id"]) for order in shares] == [("CANCELLED", None)]

    basket = save(trader, share, hedge)
    second, first = placed = place(trader, basket, "c")
    assert [order["order_id"] for order in trader.get("/orders")[-2:]] == [first["order_id"], second["order_id"]]
    assert (trader.order(second["order_id"])["status_code"], place(trader, basket, "c")) == ("WAITING_FOR_LEG", placed)
    trader.cancel_all()
