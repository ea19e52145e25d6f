"""Requests as the Go, Java and JavaScript clients write them, and replies as each client needs them."""

import csv
import json
import socket
from hashlib import sha256
from urllib.parse import urlsplit

import pytest
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from tests.conformance.support import request_token
from tests.stack.support import order_updates
from tests.support import eventually

COLUMNS = "instrument_token,exchange_token,tradingsymbol,name,last_price,expiry,strike,tick_size,lot_size,instrument_type,segment,exchange"  # noqa: E501


@pytest.mark.parametrize("server", ["web", "api", "ticker"])
def test_every_error_has_the_envelope_and_an_error_status(stack, trader, server):
    trader.root = getattr(stack.demo, server).replace("ws:", "http:")
    for method, path, status in [
        ("GET", "/orders/", 404),
        ("GET", "/user/profile/", 404),
        ("GET", "/mf/orders", 404),
        ("POST", "/nowhere", 404),
        ("PATCH", "/orders", 405),
        ("PUT", "/user/profile", 405),
        ("GET", "/instruments/NOSUCH", 400),
        ("DELETE", "/alerts", 400),
    ]:
        reply = trader.call(method, path, headers={"Accept": "text/html"}, allow_redirects=False)
        assert (reply.status_code, reply.headers["Content-Type"]) == (status, "application/json"), path
        assert reply.json().keys() >= {"status", "data", "message", "error_type"}


def test_a_url_too_long_to_parse_is_refused_in_the_envelope(trader):
    reply = trader.call("GET", "/instruments/lookup", params={"i": ["NSE:INFY"] * 6000})
    assert (reply.status_code, reply.json()["error_type"]) == (400, "InputException")


def test_nothing_is_an_empty_list(trader):
    for path in ("/orders", "/trades", "/gtt/triggers", "/alerts"):
        assert trader.get(path) == []
    assert trader.get("/history/trades") == {"trades": [], "next": None}
    assert trader.get("/portfolio/positions") == {"net": [], "day": []}


def test_the_instruments_file_suits_every_clients_parser(trader):
    reply = trader.call("GET", "/instruments", params={"exchange": "null"})
    assert reply.headers["Content-Type"] == "text/csv"
    header, *lines = reply.content.decode("ascii").split("\n")
    assert header.rstrip("\r") == COLUMNS
    for token, _, _, _, last_price, expiry, strike, tick, lot, _, _, _ in csv.reader(lines):
        assert (0 < int(token) < 2**31, len(expiry) in (0, 10)) == (True, True)
        assert min(float(last_price), float(strike), float(tick), int(lot)) >= 0
    assert len(lines) > 100


def test_a_login_ignores_the_header_that_java_sends_before_it(stack, trader):
    account = trader.credentials
    token = request_token(f"{stack.demo.web}/connect/login?api_key={account.api_key}", account)
    checksum = sha256(f"{account.api_key}{token}{account.api_secret}".encode()).hexdigest()
    form = {"api_key": account.api_key, "request_token": token, "checksum": checksum}
    reply = trader.call("POST", "/session/token", data=form, headers={"Authorization": f"token {account.api_key}:null"})
    assert reply.json().keys() == {"status", "data"}
    assert all(reply.json()["data"][name] for name in ("products", "exchanges", "order_types", "login_time"))


def test_zeros_blanks_and_repeated_fields_change_nothing(market, trader):
    extras = {"variety": "regular", "market_protection": "0.0", "autoslice": "False", "trigger_price": "", "tag": ""}
    order_id = trader.rest(**extras)
    trader.modify(order_id, **trader.form(quantity="1.2e1", price=1401), **extras)
    trader.wait(order_id, "OPEN", quantity=12, price=1401, order_type="LIMIT", tag=None)
    query = {"variety": "regular", "order_id": order_id, "parent_order_id": "null"}
    assert trader.data("DELETE", f"/orders/regular/{order_id}", params=query) == {"order_id": order_id}
    (margin,) = trader.data("POST", "/margins/orders", json=[trader.form(trigger_price=None)], params={"mode": "null"})
    assert margin["var"] == 14_000


def test_a_cover_order_is_left_by_its_legs_id_alone(market, trader):
    entry = trader.data("POST", "/orders/co", data=trader.form(product="CO", price=1495, trigger_price=1450))[
        "order_id"
    ]
    market.fill(trader.wait(entry, "OPEN")["order_id"])
    leg = eventually(lambda: trader.get("/orders")[1:])[0]["order_id"]
    trader.data("DELETE", f"/orders/co/{trader.wait(leg, 'TRIGGER PENDING')['order_id']}")
    trader.wait(leg, "OPEN", parent_order_id=entry, trigger_price=0)


def test_the_ticker_sends_only_frames_that_every_client_can_read(stack, market, trader):
    account, address = trader.credentials, urlsplit(stack.demo.ticker)
    client = ClientProtocol(
        parse_uri(f"{stack.demo.ticker}?api_key={account.api_key}&access_token={account.access_token}")
    )
    client.send_request(client.connect())
    with socket.create_connection((address.hostname, address.port), timeout=30) as line:
        frames = []

        def read_until(is_wanted):
            first = len(frames)
            line.sendall(b"".join(client.data_to_send()))
            while not any(map(is_wanted, frames[first:])):
                client.receive_data(line.recv(65536) or pytest.fail("the socket closed"))
                frames.extend(event for event in client.events_received() if isinstance(event, Frame))
            return frames[first:]

        read_until(lambda frame: frame.data == b"\0")
        client.send_ping(b"ours")
        read_until(lambda frame: frame.opcode is Opcode.PONG)
        client.send_text(b'{"a": "subscribe", "v": "junk"}')
        read_until(lambda frame: b'"error"' in frame.data)
        client.send_text(b'{"a": "subscribe", "v": ["408065", 256265]}')
        read_until(lambda frame: len(frame.data) == 2 + 46 + 30)
        for mode, size in (("ltp", 2 + 10 + 10), ("full", 2 + 186 + 34)):
            client.send_text(json.dumps({"a": "mode", "v": [mode, [408065, 256265]]}).encode())
            read_until(lambda frame, size=size: len(frame.data) == size)
        read_until(lambda frame: frame.data == b"\0")
    assert [frame.data for frame in frames if frame.opcode is Opcode.PONG] == [b"ours"]
    assert all(isinstance(json.loads(frame.data)["data"], str) for frame in frames if frame.opcode is Opcode.TEXT)


def test_the_ticker_gives_a_modified_or_part_filled_order_its_own_status(market, trader):
    with trader.socket() as ticker:
        trader.modify(order_id := trader.rest(price=1490), price=1496)
        assert next(order for order in order_updates(ticker) if order["price"] == 1496)["status"] == "OPEN"
        market.fill(order_id, 4)
        assert next(order for order in order_updates(ticker) if order["filled_quantity"])["status"] == "OPEN"


def test_the_smaller_differences_from_kite_are_as_documented(market, trader):
    assert trader.try_place(exchange="BCD").status_code == trader.try_place(trigger_price=1400).status_code == 400
    assert trader.call("POST", "/orders/amo", data=trader.form()).json()["code"] == "MARKET_OPEN"
    trader.cancel(order_id := trader.rest(idempotency_key="mine"))
    assert len(trader.wait(order_id, "CANCELLED", pending_quantity=0, guid="mine")["order_id"]) == 16
    trader.data("POST", "/demo/bank/pay-in", data={"amount": 5})
    eventually(lambda: trader.available == 7_000_005)
    equity, commodity = trader.get("/user/margins").values()
    assert [equity["available"][name] for name in ("opening_balance", "intraday_payin")] == [7_000_000, 5]
    assert (commodity["enabled"], commodity["net"]) == (False, 0)
    market.close()
    trader.wait(trader.place(), "REJECTED", status_code="MARKET_CLOSED")
