"""Margin, limits, funds and square-offs, as clients and staff meet them."""

import csv
import json
from datetime import date

from tests.stack.support import Trader, database, kill, succeed
from tests.support import eventually

INFY = {"exchange": "NSE", "tradingsymbol": "INFY"}


def used(trader, *names):
    utilised = trader.get("/user/margins/equity")["utilised"]
    return [utilised[name] for name in names]


def verdict(trader, *terms, **others):
    order_id = trader.place(*terms, **others)
    order = eventually(lambda: (order := trader.order(order_id))["status"] != "OPEN PENDING" and order)
    return order["status_code"] or order["status"]


def test_the_calculators_give_what_the_rms_then_blocks(stack, market, trader):
    rows = csv.reader(trader.call("GET", "/instruments/NFO").text.splitlines())
    near, far = sorted((row for row in rows if (row[3], row[9]) == ("NIFTY", "FUT")), key=lambda row: row[5])[-2:]
    legs = [
        trader.form(side, 65, float(row[4]), row[2], "NRML", exchange="NFO")
        for side, row in (("BUY", near), ("SELL", far))
    ]
    share, future = trader.data("POST", "/margins/orders", json=[trader.form(product="MIS"), legs[0]])
    basket = trader.data("POST", "/margins/basket", json=legs)
    assert (share["var"], share["total"], share["leverage"]) == (2800, 2800, 5)
    assert basket["final"]["total"] * 4 < basket["initial"]["total"]

    market.fill(trader.wait(trader.data("POST", "/orders/regular", data=legs[0])["order_id"], "OPEN")["order_id"])
    assert used(trader, "span", "exposure") == [future["span"], future["exposure"]]
    market.fill(trader.wait(trader.data("POST", "/orders/regular", data=legs[1])["order_id"], "OPEN")["order_id"])
    assert used(trader, "span", "exposure") == [basket["final"]["span"], basket["final"]["exposure"]]
    assert trader.call("POST", "/margins/orders", json=[trader.form(symbol="NOSUCH")]).status_code == 400
    succeed(stack, "verify")


def test_the_calculators_have_the_keys_of_kites_samples(trader, shared):
    ours = trader.data("POST", "/margins/basket", json=[trader.form()])
    sample = json.loads(shared("reference/kite-samples/basket_margins.json").read_text())["data"]
    assert (ours.keys(), ours["final"].keys()) == (sample.keys(), sample["final"].keys())
    assert ours["orders"][0].keys() == sample["orders"][0].keys()


def test_loaded_rates_and_the_staffs_limits_reach_a_running_rms(stack, trader, tmp_path):
    trader.rest("BUY", 10, 1400, product="MIS")
    price = trader.get("/quote/ltp", i="NSE:TCS")["NSE:TCS"]["last_price"]
    trader.rest("BUY", 1, price, "TCS", "MIS")
    (tmp_path / "var").write_text(
        "10,01012026,0.00,01,0000001\n20,TCS,EQ,INE467B01029,46.50,0.00,46.50,3.50,0.00,50.00\n"
    )
    (tmp_path / "bands").write_text("Symbol,Series,Security Name,Band,Remarks\nTCS,EQ,TCS,2,-\n")
    for kind in ("var", "bands"):
        succeed(stack, "load", kind, str(tmp_path / kind))
    eventually(lambda: used(trader, "exposure") == [2800 + price / 2])
    assert verdict(trader, "BUY", 1, price - 100, "TCS") == "PRICE_OUT_OF_BAND"

    other = Trader(stack, stack.demo.clients[4])
    succeed(stack, "limit", "order_rupees", "1000", "--client", "DM0005")
    succeed(stack, "restrict", "NSE:TCS", "close-only")
    assert [verdict(other), verdict(trader)] == ["ORDER_VALUE_LIMIT", "OPEN"]
    assert verdict(trader, "BUY", 1, price, "TCS") == "INSTRUMENT_CLOSE_ONLY"
    trader.data("POST", "/user/kill-switch")
    assert (verdict(trader), trader.get("/user/risk")["kill_switch"]) == ("KILL_SWITCH", True)
    eventually(lambda: trader.available == 1_000_000)
    succeed(stack, "verify")


def test_money_comes_in_goes_out_and_bounces_back(stack, market, trader, tmp_path):
    trader.rest(quantity=1)
    paid = trader.session.post(f"{stack.demo.web}/demo/bank/pay-in", data={"amount": "500.50"})
    assert paid.json()["data"]["status"] == "CREDITED"
    eventually(lambda: trader.available == 999_097.80)
    assert trader.call("POST", "/funds/withdraw", data={"amount": 999_097.81}).json()["code"] == "INSUFFICIENT_FUNDS"
    form = {"amount": 999_000, "idempotency_key": "out"}
    asked = trader.data("POST", "/funds/withdraw", data=form)
    kill(stack, "rms")
    assert trader.data("POST", "/funds/withdraw", data=form) == asked
    assert (trader.available, verdict(trader, quantity=1)) == (97.80, "INSUFFICIENT_FUNDS")

    succeed(stack, "approve_withdrawals", "--by", "Demo Staff 1")
    succeed(stack, "bank_file", str(tmp_path / "payouts.csv"))
    eventually(lambda: used(trader, "payout") == [0])
    assert trader.available == 97.80
    succeed(stack, "verify")
    succeed(stack, "bank", str(tmp_path / "payouts.csv"), "--bounce")
    assert [(row["reference"], row["status"]) for row in trader.get("/funds/withdrawals")] == [
        (asked["reference"], "BOUNCED")
    ]
    assert [row["balance"] for row in trader.get("/funds/statement")] == [10**6, 1_000_500.5, 1500.5, 1_000_500.5]
    assert verdict(trader, quantity=1) == "OPEN"
    market.reset()
    assert (trader.available, len(trader.get("/funds/statement"))) == (1_000_000, 1)
    succeed(stack, "verify")


def test_a_conversion_to_mtf_a_pledge_and_a_nights_interest(stack, market, trader):
    market.fill(trader.rest("BUY", 100, 1500, product="MIS"))
    conversion = {"transaction_type": "BUY", "position_type": "day", "old_product": "MIS", "new_product": "MTF"}
    assert trader.data("PUT", "/portfolio/positions", data=INFY | conversion | {"quantity": 100}) is True
    trader.data("POST", "/portfolio/pledges", data=INFY | {"quantity": 40})
    assert used(trader, "exposure", "stock_collateral") == [39_750, 19_875]
    assert trader.get("/user/margins/equity")["available"]["collateral"] == 52_500
    market.next_day()
    succeed(stack, "eod")
    (holding,) = trader.get("/portfolio/holdings")
    assert (holding["quantity"], holding["collateral_quantity"], holding["mtf"]["quantity"]) == (60, 40, 100)

    _, note, funding, fee, interest = trader.get("/funds/statement")
    nights = (date.fromisoformat(market.status()["trading_date"]) - date.fromisoformat(note["date"])).days
    assert (funding["credit"], fee["debit"], interest["debit"]) == (150_000, 35.40, round(44.10 * nights, 2))
    succeed(stack, "verify")


def test_a_new_owner_squares_off_a_silent_clients_loss_once(stack, market, trader):
    market.fill(trader.rest("BUY", 3000, 1500, product="MIS"))
    succeed(stack, "limit", "square_off_percent", "30", "--client", "DM0001")
    kill(stack, "rms")
    market.move_price("NSE:INFY", 1380)
    order_id = eventually(lambda: [order for order in trader.get("/orders") if order["tag"]])[0]["order_id"]
    trader.wait(order_id, "OPEN", quantity=3000, transaction_type="SELL")
    kill(stack, "rms")
    market.fill(order_id)
    assert (len(trader.get("/orders")), trader.get("/portfolio/positions")["net"][0]["quantity"]) == (2, 0)
    assert [notice["code"] for notice in trader.get("/user/risk")["notices"]].count("LOSS_SQUARE_OFF") == 1
    succeed(stack, "verify")


def test_a_position_netted_across_exchanges_is_snapshotted_and_closed_at_the_cut_off(stack, market, trader):
    market.fill(trader.rest("BUY", 10, 1500, product="MIS"))
    market.fill(trader.rest("SELL", 4, 1500, product="MIS", exchange="BSE"))
    market.skip_to("12:30")
    eventually(lambda: trader.get("/user/risk")["peak_margin"] == 1800)
    market.skip_to("15:26")
    (order,) = eventually(lambda: [order for order in trader.get("/orders") if order["tag"] == "square-off"])
    assert (order["exchange"], order["transaction_type"], order["quantity"]) == ("NSE", "SELL", 6)
    with database(stack) as connection:
        assert connection.execute("SELECT code FROM orders_notice").fetchall() == [("INTRADAY_SQUARE_OFF",)]
