"""Every variety of order through the whole stack. Each test has a new client, so one reset serves them all."""

import json
import os
import signal

import pyotp
import pytest

from tests.stack.support import database, exchange_of, new_session, open_accounts, reset_market
from tests.support import eventually

SPECIAL = [
    {"client_id": "CAPPED", "limits": {"orders_per_day": 2}},
    {"client_id": "TAGGED", "limits": {"tag_as_key": True, "algo_id": "ALGO7"}},
    {"client_id": "NODDPI", "details": {"has_ddpi": False}, "with_password": True},
]


@pytest.fixture(scope="module")
def traders(stack):
    reset_market(stack)
    return {each.credentials.user_id: each for each in open_accounts(stack, "VA", 12, *SPECIAL, cash=7_000_000)}


@pytest.fixture
def trader(traders):
    yield (trader := traders.popitem()[1])
    trader.call("POST", "/orders/cancel-all")


@pytest.fixture
def market(stack):
    return exchange_of(stack)


def place(trader, variety, *args, **kwargs):
    return trader.data("POST", f"/orders/{variety}", data=trader.form(*args, **kwargs))["order_id"]


def children(trader, order_id):
    reply = trader.call("GET", "/orders")
    return [order for order in reply.json()["data"] or () if order["parent_order_id"] == order_id]


def child(trader, order_id, status, **fields):
    wanted = {"status": status, **fields}.items()
    return eventually(lambda: next((each for each in children(trader, order_id) if wanted <= each.items()), None))


def position(trader):
    return sum(row["quantity"] for row in trader.get("/portfolio/positions")["net"])


def test_a_stop_is_moved_triggered_and_filled(stack, trader, market):
    ranges = trader.get("/instruments/trigger_range/buy", i=["NSE:AXISBANK", "NSE:NOSUCH", "NSE:NIFTY 50", "\0"])
    assert ranges == {"NSE:AXISBANK": {"instrument_token": 1510401, "lower": 1107, "upper": 1229.9}}
    order_id = trader.place(symbol="AXISBANK", order_type="SL-M", price=0, trigger_price=1250, market_protection=0.0)
    trader.wait(order_id, "TRIGGER PENDING")
    trader.modify(order_id, trigger_price=1240, market_protection=0.0, product="CNC", variety="regular")
    trader.wait(order_id, "TRIGGER PENDING", trigger_price=1240, price=1277.2, order_type="SL")
    market.move_price("NSE:AXISBANK", 1240)
    trader.wait(order_id, "COMPLETE", average_price=1240)
    with database(stack) as connection:
        query = "SELECT actor, device, address, quote_last FROM orders_orderevent WHERE order_id = %s AND version = 1"
        ((actor, device, address, last),) = connection.execute(query, [int(order_id)])
    assert (actor, device.startswith("python-requests"), address, last) == ("client", True, "127.0.0.1", 123_000)


def test_the_calculator_prices_a_stop_by_its_trigger_and_a_cover_order_by_its_entry(trader):
    orders = [
        trader.form(order_type="SL", price=1610, trigger_price=1600),
        trader.form(order_type="SL-M", price=0, trigger_price=1600),
        trader.form(variety="co", product="CO", price=1500, trigger_price=1450),
    ]
    assert [row["total"] for row in trader.data("POST", "/margins/orders", json=orders)] == [16_100, 16_480, 3000]


def test_only_the_disclosed_quantity_shows_and_a_time_to_live_runs_out(trader, market):
    order_id = trader.rest(quantity=100, disclosed_quantity=10, validity="TTL", validity_ttl=2)
    assert eventually(lambda: trader.get("/quote", i="NSE:INFY")["NSE:INFY"]["buy_quantity"]) == 10
    market.skip_to("09:30")
    trader.wait(order_id, "CANCELLED", status_code="TTL_EXPIRED")


def test_an_iceberg_shows_one_leg_at_a_time(trader, market):
    first = place(trader, "iceberg", quantity=1000, iceberg_legs=5, iceberg_quantity=200, tag="berg")
    trader.wait(first, "OPEN", quantity=200)
    assert children(trader, first) == []
    market.fill(first, [150, 50])
    second = child(trader, first, "OPEN", tag="berg")
    assert trader.data("DELETE", f"/orders/iceberg/{first}") == {"order_id": second["order_id"]}
    trader.wait(second["order_id"], "CANCELLED")
    assert len(trader.get("/orders", tag="berg")) - len(trader.get("/orders", tag="other")) == 2


def future(trader):
    rows = (line.split(",") for line in trader.call("GET", "/instruments/NFO").text.splitlines())
    return next(row[2] for row in rows if row[2].startswith("NIFTY2") and row[2].endswith("FUT"))


def test_an_order_above_the_freeze_quantity_is_sliced_once(trader):
    terms = {"exchange": "NFO", "symbol": future(trader), "product": "NRML", "order_type": "MARKET"}
    form = trader.form(quantity=2 * 1755 + 65, autoslice="True", idempotency_key="once", **terms)
    reply = trader.data("POST", "/orders/regular", data=form)
    error, last = reply["children"]
    assert (error["error"]["error_type"], error["error"]["code"], list(last)) == ("MarginException", 400, ["order_id"])
    assert trader.data("POST", "/orders/regular", data=form) == reply
    assert [order["quantity"] for order in trader.get("/orders")] == [1755, 1755, 65]


def test_exit_all_cancels_the_target_and_closes_the_position_once(trader, market):
    market.fill(trader.rest(symbol="ADANIENT", price=2400, product="MIS"))
    eventually(lambda: position(trader))
    target = trader.rest("SELL", 10, 2500, "ADANIENT", "MIS", reduce_only="true")
    reply, again = (trader.data("POST", "/portfolio/positions/exit-all", data={"idempotency_key": "out"}) for _ in "12")
    assert [each["order_id"] for each in reply["cancelled"]["done"]] == [target]
    (closing,) = reply["exited"]["done"]
    assert (again, closing["quantity"], reply["exited"]["not_done"]) == (reply, 10, [])
    market.fill(trader.wait(closing["order_id"], "OPEN", reduce_only=True)["order_id"])
    eventually(lambda: position(trader) == 0)


def test_an_app_can_use_its_tag_as_the_key(traders):
    trader = traders["TAGGED"]
    assert trader.place(tag="one") == trader.place(tag="one") != trader.place(tag="two")
    assert trader.try_place(quantity=11, tag="one").status_code == 422
    assert [order["algo_id"] for order in trader.get("/orders")] == ["ALGO7"] * 2
    trader.cancel_all()


def test_a_sale_without_a_ddpi_needs_the_clients_own_authorisation(stack, traders):
    trader, account = traders["NODDPI"], traders["NODDPI"].credentials
    assert (trader.try_place("SELL", price=1600).status_code, trader.get("/orders")) == (428, [])
    isin, route = trader.get("/portfolio/holdings")[0]["isin"], "/portfolio/holdings/authorise"
    for bad in ({"isin": isin}, {"isin": isin, "quantity": 101}, {"isin": "\0", "quantity": 1}, {"type": "mf"}):
        assert trader.call("POST", route, data=bad).status_code == 400
    request_id = trader.data("POST", route, data={"isin": isin, "quantity": "50.000000"})["request_id"]

    url = f"{stack.demo.web}/connect/portfolio/authorise/holdings/{account.api_key}/{request_id}"
    with new_session() as browser:
        assert "50 INFY" in browser.get(url).text
        form = {"user_id": account.user_id, "totp": pyotp.TOTP(account.totp_secret).now()}
        form["csrfmiddlewaretoken"] = next(each.value for each in browser.cookies if "csrf" in each.name)
        assert browser.post(url, data=form | {"password": "wrong"}).status_code == 403
        assert browser.post(url, data=form | {"password": account.password}).url == f"{url}/finish?status=success"
        assert browser.get(url).status_code == 404

    assert trader.get("/portfolio/holdings")[0]["authorised_quantity"] == 50
    order_id = trader.rest("SELL", 50, 1600)
    assert trader.try_place("SELL", 1, 1600).json()["message"].startswith("1 quantity of INFY needs authorisation")
    assert trader.call("PUT", f"/orders/regular/{order_id}", data={"quantity": 51}).status_code == 428
    trader.cancel_all()


def test_a_stop_leg_and_the_days_count_survive_kill_9(stack, traders, trader, market):
    capped = traders["CAPPED"]
    capped.place()
    capped.place()
    entry = place(trader, "co", "BUY", 10, 1450, "ADANIPORTS", "MIS", trigger_price=1400)
    trader.wait(entry, "OPEN")

    # The RMS dies before it has read the fill, and its successor's stop leg is lost on its way to the exchange.
    market.fault("drop_before_order", client=trader.credentials.user_id, times=1, seconds=0.5)
    os.kill(first_rms := stack.pid("rms"), signal.SIGSTOP)
    market.fill(entry, 4)
    os.kill(first_rms, signal.SIGKILL)
    eventually(lambda: children(trader, entry))
    os.kill(stack.pid("rms"), signal.SIGKILL)
    market.fill(entry, 6)

    leg = child(trader, entry, "TRIGGER PENDING", quantity=10, trigger_price=1400)["order_id"]
    live = [each for each in market.records(open_only=True).orders if each.client == trader.credentials.user_id]
    assert [(each.cl_ord_id, each.quantity, each.received) for each in live] == [(leg, 10, 1)]
    trader.data("DELETE", f"/orders/co/{leg}")
    trader.wait(leg, "OPEN", trigger_price=0)
    market.fill(leg)
    eventually(lambda: position(trader) == 0)

    reply = capped.try_place()
    assert (reply.status_code, reply.json()["code"]) == (429, "DAILY_ORDER_LIMIT")
    assert len(capped.data("POST", "/orders/cancel-all")["done"]) == 2


def same_shape(ours, theirs):
    """Every key of theirs is there, with the same JSON type or null. Go reads a whole number into a float too."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return all(name in ours and same_shape(ours[name], value) for name, value in theirs.items())
    return None in (ours, theirs) or type(ours) is type(theirs) or {type(ours), type(theirs)} == {int, float}


def test_replies_have_the_keys_and_types_of_kites(trader, market, shared):
    def sample(name):
        return json.loads(shared(f"reference/kite-samples/{name}.json").read_text())["data"]

    order_id = place(trader, "iceberg", quantity=2, iceberg_legs=2, tag="berg")
    market.fill(trader.wait(order_id, "OPEN")["order_id"])
    order = trader.wait(order_id, "COMPLETE")
    assert all(same_shape(order | {"auction_number": "1"}, theirs) for theirs in sample("orders"))
    for route, name in [(f"/orders/{order_id}", "order_info"), ("/trades", "trades")]:
        assert same_shape(trader.get(route)[0], sample(name)[0])
    assert same_shape(trader.get("/portfolio/holdings/compact")[0], sample("holdings_compact")[0])
    assert same_shape(trader.get("/portfolio/holdings/summary"), sample("holdings_summary"))


def test_holdings_in_brief(trader, market):
    market.move_price("NSE:INFY", 1530)
    eventually(lambda: trader.get("/portfolio/holdings/summary")["current_value"] == 153_000)
    assert trader.get("/portfolio/holdings/summary") == {
        "invested_amount": 140_000,
        "current_value": 153_000,
        "total_pnl": 13_000,
        "total_pnl_percent": pytest.approx(9.2857, abs=1e-4),
        "today_pnl": 3000,
        "today_pnl_percent": 2,
    }
    assert trader.get("/portfolio/holdings/compact") == [
        {"exchange": "NSE", "tradingsymbol": "INFY", "instrument_token": 408065, "t1_quantity": 0, "quantity": 100}
    ]


def test_the_next_day_has_an_auction_for_a_short_delivery_and_pages_of_the_day_before(traders, trader, market):
    seller = traders.popitem()[1]
    market.set_holding(seller.credentials.user_id, "NSE:INFY", 0)
    sales = [seller.rest("SELL", 2, 1530, tag=tag) for tag in "aba"]
    for order_id in sales:
        market.fill(order_id)
        seller.wait(order_id, "COMPLETE")
    assert trader.get("/portfolio/holdings/auctions") == []
    market.next_day()
    eventually(lambda: seller.get("/orders") == [])

    for kind in ("orders", "trades"):
        first = seller.get(f"/history/{kind}", limit=2)
        second = seller.get(f"/history/{kind}", limit=2, after=first["next"])
        assert ([each["order_id"] for each in first[kind] + second[kind]], second["next"]) == (sales[::-1], None)
        assert [each["order_id"] for each in seller.get(f"/history/{kind}", tag="b")[kind]] == [sales[1]]
        assert seller.get(f"/history/{kind}", to="2020-01-01")[kind] == trader.get(f"/history/{kind}")[kind] == []
        for bad in ({"from": "9999-01-01"}, {"limit": 0}, {"after": "x"}, {"tag": "\0"}):
            assert seller.call("GET", f"/history/{kind}", params=bad).status_code == 400
    assert seller.get(f"/history/orders/{sales[0]}")[-1]["status"] == "COMPLETE"
    assert trader.call("GET", f"/history/orders/{sales[0]}").status_code == 404

    (auction,) = eventually(lambda: trader.get("/portfolio/holdings/auctions"))
    eventually(lambda: trader.get("/market/status")["venues"]["NSE"]["phase"] == "OPEN")
    offer = place(trader, "auction", "SELL", 6, 1600, auction_number=auction["auction_number"])
    trader.wait(offer, "OPEN", variety="auction", auction_number=auction["auction_number"])
    trader.wait(place(trader, "auction", "SELL", 6, 1600, auction_number=99), "REJECTED")
    market.close()
    trader.wait(offer, "COMPLETE", average_price=1600)
