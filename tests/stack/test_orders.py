"""The order API of a running demo."""

import hashlib
import itertools
import json
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import psycopg
import pytest
import redis

from tests.stack.support import Trader, database, order_updates, setting, succeed
from tests.support import eventually


def at_once(trader, count, action):
    barrier = threading.Barrier(count)

    def act(_):
        own = Trader(trader.stack, trader.credentials)
        barrier.wait()
        return action(own)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(act, range(count)))


def test_200_concurrent_requests_with_one_key_make_one_order(trader):
    replies = at_once(trader, 200, lambda own: own.try_place(headers={"Idempotency-Key": "one tap"}))
    (order,) = trader.get("/orders")
    assert {reply.json()["data"]["order_id"] for reply in replies} == {order["order_id"]}
    assert trader.place(idempotency_key="one tap") == order["order_id"]
    assert trader.available == 85_982.34  # less ₹14,000, and ₹17.66 of charges


def test_a_key_belongs_to_one_request_of_one_client(trader, other):
    order_id = trader.place(idempotency_key="k")
    reply = trader.try_place(quantity=11, idempotency_key="k")
    assert (reply.status_code, reply.json()["code"]) == (422, "KEY_REUSED")
    assert len({order_id, other.place(idempotency_key="k"), trader.place(), trader.place()}) == 4


def test_of_two_concurrent_orders_that_cannot_both_be_afforded_one_is_rejected_with_both_numbers(trader):
    at_once(trader, 2, lambda own: own.place(quantity=50, price=1400))
    eventually(lambda: sorted(order["status"] for order in trader.get("/orders")) == ["OPEN", "REJECTED"])
    (rejected,) = [order for order in trader.get("/orders") if order["status"] == "REJECTED"]
    assert (
        rejected["status_message"] == "Insufficient funds: needs ₹70,000 and ₹84.15 in charges, available ₹29,915.85."
    )
    assert (rejected["status_code"], trader.available) == ("INSUFFICIENT_FUNDS", 29_915.85)


def test_an_ioc_order_takes_what_there_is_and_frees_the_rest(trader, other):
    other.rest("SELL", 4, 1500.10)
    order_id = trader.place("BUY", 10, 1501, validity="IOC")
    trader.wait(order_id, "CANCELLED", filled_quantity=4, cancelled_quantity=6, average_price=1500.10)
    assert trader.available == 93_991.44
    eventually(lambda: other.available == 105_993.14)
    assert [(row["quantity"], row["used_quantity"]) for row in other.get("/portfolio/holdings")] == [(96, 4)]


def test_a_modify_or_cancel_straight_after_the_reply_takes_effect_in_order(trader):
    order_id = trader.place()
    trader.modify(order_id, price=1400.10)
    trader.modify(order_id, price=1400.20)
    trader.cancel(order_id)
    trader.wait(order_id, "CANCELLED", price=1400.20)
    assert trader.available == 100_000


def test_a_modify_beyond_the_clients_means_is_a_margin_exception(trader):
    reply = trader.call("PUT", f"/orders/regular/{trader.rest()}", data={"quantity": 100})
    assert (reply.status_code, reply.json()["error_type"]) == (400, "MarginException")
    assert reply.json()["data"] == {"required": 126_000, "charges": 149.61, "available": 85_982.34}


def test_a_deposit_reaches_a_running_rms_and_the_view(stack, trader):
    trader.wait(trader.place(quantity=100), "REJECTED")
    assert trader.available == 100_000
    deposit = f"deposit(client_id='{trader.credentials.user_id}', amount_paise=5_000_000, key='top-up')"
    succeed(stack, "shell", "-c", f"from ledger.services import deposit; {deposit}")
    assert trader.available == 150_000
    trader.rest(quantity=100)


def test_one_client_can_neither_read_nor_touch_anothers_order(trader, other):
    order_id = trader.rest()
    attempts = [("GET", f"/orders/{order_id}"), ("GET", f"/orders/{order_id}/trades")]
    attempts += [("PUT", f"/orders/regular/{order_id}"), ("DELETE", f"/orders/regular/{order_id}")]
    for method, path in attempts:
        theirs = other.call(method, path, data={"quantity": 1})
        nobodys = other.call(method, path.replace(order_id, "1"), data={"quantity": 1})
        assert (theirs.status_code, theirs.json()) == (404, nobodys.json())
    assert (other.get("/orders"), trader.order(order_id)["status"]) == ([], "OPEN")


@pytest.mark.parametrize("server", ["api", "web"])
def test_bad_requests_get_the_envelope_and_create_nothing(stack, trader, server):
    trader.root = getattr(stack.demo, server)
    refusals = [
        (trader.try_place(price="NaN"), 400, "INVALID_FIELD", "`price`"),
        (trader.try_place(price=1400.05), 400, "OFF_TICK", "`price`"),
        (trader.try_place(quantity=-1), 400, "INVALID_FIELD", "`quantity`"),
        (trader.try_place(quantity=10**30), 400, "INVALID_FIELD", "`quantity`"),
        (trader.try_place(quantity=""), 400, "MISSING_FIELD", "`quantity`"),
        (trader.try_place(symbol="NOSUCH"), 400, "UNKNOWN_INSTRUMENT", "`tradingsymbol`"),
        (trader.try_place(symbol="NIFTY 50"), 400, "NOT_TRADABLE", "`tradingsymbol`"),
        (trader.try_place(tag=b"\xff"), 400, "INVALID_ENCODING", "UTF-8"),
        (trader.try_place(padding="x" * 100_000), 413, "BODY_TOO_LARGE", "body"),
        (trader.try_place(headers={"Authorization": "token a:b"}), 403, "INVALID_TOKEN", "`access_token`"),
        (trader.call("POST", "/orders/regular", json=trader.form()), 415, "UNSUPPORTED_MEDIA_TYPE", "`Content-Type`"),
        (trader.call("POST", "/orders/bo", data=trader.form()), 400, "INVALID_FIELD", "`variety`"),
        (trader.call("GET", "/orders/" + "9" * 40), 404, "ORDER_NOT_FOUND", "`order_id`"),
        (trader.call("GET", "/user/margins/gold"), 400, "INVALID_FIELD", "`segment`"),
        (trader.call("DELETE", "/trades"), 405, "METHOD_NOT_ALLOWED", "DELETE"),
        (trader.call("GET", "/nowhere"), 404, "ROUTE_NOT_FOUND", "Route"),
    ]
    for reply, status, code, named in refusals:
        body = reply.json()
        assert (reply.status_code, body["status"], body["code"]) == (status, "error", code), body
        assert named in body["message"]
        assert body["error_type"].endswith("Exception")
    assert trader.get("/orders") == []


def test_each_of_the_three_servers_can_serve_every_route(stack, trader):
    for root in (stack.demo.web, stack.demo.api, stack.demo.ticker.replace("ws", "http")):
        trader.root = root
        with trader.socket(root.replace("http", "ws")) as socket:
            order_id = trader.rest()
            trader.modify(order_id, quantity=5)
            trader.cancel(order_id)
            assert any(update["status"] == "CANCELLED" for update in order_updates(socket))
        for path in ("/trades", "/portfolio/positions", "/portfolio/holdings", "/user/margins", "/user/profile"):
            trader.get(path)
        assert trader.get("/quote", i="NSE:INFY")["NSE:INFY"]["upper_circuit_limit"] == 1650


def test_an_offer_of_http_2_is_declined_without_losing_the_body(trader):
    assert trader.try_place(headers={"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c"}).status_code == 200


def test_updates_come_in_sequence_and_a_tag_stays_text(trader):
    with trader.socket() as socket:
        trader.cancel(trader.rest(tag='"}\\<b>₹&=|),]['))
        updates = list(itertools.islice(order_updates(socket), 4))
    assert [update["status"] for update in updates] == ["OPEN PENDING", "OPEN", "CANCEL PENDING", "CANCELLED"]
    assert [update["sequence"] for update in updates] == [1, 2, 3, 4]
    assert updates[-1] == trader.get("/orders")[0]
    assert updates[-1]["tag"] == '"}\\<b>₹&=|),]['
    with database(trader.stack) as connection:
        stored = connection.execute("SELECT tag FROM orders_order WHERE order_id = %s", [updates[0]["order_id"]])
        assert stored.fetchall() == [(updates[-1]["tag"],)]


def test_replies_have_the_keys_of_kites_samples(trader, other, shared):
    other.rest("SELL", 1, 1500)
    order_id = trader.wait(trader.place("BUY", 1, 1500), "COMPLETE")["order_id"]
    routes = {"orders": "/orders", "order_info": f"/orders/{order_id}", "trades": "/trades"}
    routes |= {"positions": "/portfolio/positions", "holdings": "/portfolio/holdings", "margins": "/user/margins"}

    def missing(sample, ours):
        if isinstance(sample, list):
            return missing(sample[0], ours[0])
        if isinstance(sample, dict):
            return [name for key in sample for name in (missing(sample[key], ours[key]) if key in ours else [key])]
        return []

    for name, path in routes.items():
        sample = json.loads(shared(f"reference/kite-samples/{name}.json").read_text())["data"]
        assert missing(sample, trader.get(path)) == [], name


def test_reads_are_served_by_redis_and_kept_current_by_the_rms(stack, trader):
    assert trader.get("/orders") == []
    trader.rest()
    view = f"{setting(stack, 'KITE_NAMESPACE')}:view:{trader.credentials.user_id}"
    with redis.Redis.from_url(setting(stack, "REDIS_URL")) as server:
        server.lset(view, -1, server.lindex(view, -1).replace(b"INFY", b"WIPR"))
        # A process that has no copy of its own shows what Redis has.
        assert Trader(stack, trader.credentials, stack.demo.web).get("/orders")[0]["tradingsymbol"] == "WIPR"
        trader.rest()
        assert [order["tradingsymbol"] for order in trader.get("/orders")] == ["INFY", "INFY"]
        server.delete(view)


def test_a_view_that_has_missed_a_change_is_dropped_rather_than_shown(stack, trader):
    assert trader.get("/orders") == []
    view = f"{setting(stack, 'KITE_NAMESPACE')}:view:{trader.credentials.user_id}"
    placed = [trader.rest(), trader.rest()]
    with redis.Redis.from_url(setting(stack, "REDIS_URL")) as server:
        ticket = server.lindex(view, 0)
        server.lrem(view, 1, server.lindex(view, 2))
        book = Trader(stack, trader.credentials, stack.demo.web).get("/orders")
        assert [(order["order_id"], order["status"]) for order in book] == [(each, "OPEN") for each in placed]
        assert server.lindex(view, 0) != ticket


def test_a_view_longer_than_a_page_is_read_whole_and_repeats_count_once(stack, trader):
    assert trader.get("/orders") == []
    view = f"{setting(stack, 'KITE_NAMESPACE')}:view:{trader.credentials.user_id}"
    first = trader.rest()
    with redis.Redis.from_url(setting(stack, "REDIS_URL")) as server:
        server.rpush(view, *server.lrange(view, 2, -1) * 400)
    second, elsewhere = trader.rest(), Trader(stack, trader.credentials, stack.demo.web)
    assert [order["order_id"] for order in elsewhere.get("/orders")] == [first, second]
    assert len(elsewhere.get(f"/orders/{first}")) == len(elsewhere.get(f"/orders/{second}")) == 4


def test_each_process_keeps_its_copy_level_with_what_another_has_returned(stack, trader, other):
    readers = [Trader(stack, trader.credentials, root) for root in (stack.demo.web, stack.demo.api)]
    paths, placed = ["/orders", "/trades", "/portfolio/positions", "/user/margins"], []
    for turn in range(4):
        placed.append(readers[turn % 2].place(price=1400 + turn, product="MIS", tag=f"t{turn % 2}"))
        assert [[order["order_id"] for order in reader.get("/orders")] for reader in readers] == [placed] * 2
        trader.wait(placed[-1], "OPEN")
        if turn % 2:
            other.place("SELL", price=1400 + turn, product="MIS")
            trader.wait(placed[-1], "COMPLETE")
        for reader, path in itertools.product(readers, paths):
            reader.get(path)
    trader.cancel_all()
    assert [order["order_id"] for order in trader.get("/orders", tag="t1")] == placed[1::2]
    eventually(lambda: trader.get("/portfolio/positions")["net"][0]["last_price"] == 1403)
    kept = [[reader.get(path) for path in paths] for reader in readers]
    with redis.Redis.from_url(setting(stack, "REDIS_URL")) as server:
        server.delete(f"{setting(stack, 'KITE_NAMESPACE')}:view:{trader.credentials.user_id}")
    assert kept == [[trader.get(path) for path in paths]] * 2


def test_a_postback_is_delivered_signed(stack, trader):
    received = queue.Queue()

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            received.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client, url = trader.credentials, f"http://127.0.0.1:{server.server_port}/"
        succeed(stack, "create_app", client.user_id, "--api-key", client.api_key, "--postback-url", url)
        trader.cancel(order_id := trader.rest())
        first, second = received.get(timeout=30), received.get(timeout=30)
        server.shutdown()
    assert (first["status"], second["status"], second["order_id"]) == ("OPEN", "CANCELLED", order_id)
    signed = order_id + second["order_timestamp"] + client.api_secret
    assert second["checksum"] == hashlib.sha256(signed.encode()).hexdigest()


def test_postgres_refuses_to_rewrite_the_record(stack, trader):
    day = f"_20{trader.rest()[:6]}"
    edits = ["UPDATE orders_orderevent{} SET quantity = 1", "UPDATE orders_trade{} SET quantity = 1"]
    for table in ("orders_orderevent{}", "orders_trade{}", "orders_order{}"):
        edits += [f"DELETE FROM {table}", f"TRUNCATE {table}"]
    with database(stack) as connection:
        for edit, suffix in itertools.product(edits, ("", day)):
            with pytest.raises(psycopg.IntegrityError, match="never"):
                connection.execute(edit.format(suffix))
