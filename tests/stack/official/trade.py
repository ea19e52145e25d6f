"""A day's trading through the unmodified kiteconnect package: trade.py DEMO_JSON SYMBOL PRICE TICK."""

import json
import queue
import re
import sys
import time
from datetime import datetime
from decimal import Decimal
from pathlib import Path

from kiteconnect import KiteConnect, KiteTicker, exceptions

demo = json.loads(Path(sys.argv[1]).read_text())
symbol, price, tick = sys.argv[2], Decimal(sys.argv[3]), Decimal(sys.argv[4])
login_page = (Path(__file__).parents[3] / "docs" / "trading" / "login.md").read_text()
exec(re.search(r"```python\n(.*?)```", login_page, re.DOTALL)[1], documented := {})


def log_in(client):
    kite = KiteConnect(client["api_key"], root=demo["api"])
    token = documented["get_request_token"](
        demo["web"], client["api_key"], client["user_id"], client["password"], client["totp_secret"]
    )
    assert isinstance(kite.generate_session(token, client["api_secret"])["login_time"], datetime)
    assert kite.profile()["user_id"] == client["user_id"]
    return kite


def place(kite, side, quantity, limit=None, product="MIS"):
    kind = "MARKET" if limit is None else "LIMIT"
    return kite.place_order("regular", "NSE", symbol, side, quantity, product, kind, price=limit and float(limit))


def wait(kite, order_id, status, **fields):
    for _ in range(600):
        order = kite.order_history(order_id)[-1]
        if ({"status": status} | fields).items() <= order.items():
            return order
        time.sleep(0.05)
    raise AssertionError(order)


def next_matching(messages, **fields):
    while not fields.items() <= (message := messages.get(timeout=30)).items():
        pass
    return message


def net(kite):
    return Decimal(str(kite.margins("equity")["net"]))


def charges(value, side, product="CNC"):
    """The broker's estimate, from the published rates: rounded up, with ₹1.03 for a bill's own rounding."""
    stt, stamp, brokerage = ("0.1", "0.015", "0") if product == "CNC" else ("0.025", "0.003", "0.03")
    percent = (Decimal(brokerage) + Decimal("0.00317")) * Decimal("1.18")
    percent += Decimal(stt) * (product == "CNC" or side == "SELL") + Decimal(stamp) * (side == "BUY")
    return (value * percent / 100).quantize(Decimal("0.01"), "ROUND_UP") + Decimal("1.03")


def after_buying(value):
    return 1_000_000 - value - charges(value, "BUY")


buyer, seller = (log_in(demo["clients"][int(index)]) for index in sys.argv[5:7])
(instrument,) = [row for row in buyer.instruments("NSE") if row["tradingsymbol"] == symbol]
assert instrument["tick_size"] == float(tick)
assert (net(buyer), net(seller)) == (1_000_000, 1_000_000)
assert [(row["tradingsymbol"], row["quantity"]) for row in buyer.holdings()] == [("INFY", 100)]

ticks, updates = queue.Queue(), queue.Queue()
ticker = KiteTicker(buyer.api_key, buyer.access_token, root=demo["ticker"])
tokens = [instrument["instrument_token"], 256265]
ticker.on_connect = lambda socket, _: (socket.subscribe(tokens), socket.set_mode("full", tokens))
ticker.on_ticks = lambda _, received: [ticks.put(each) for each in received]
ticker.on_order_update = lambda _, update: updates.put(update)
ticker.connect(threaded=True)
assert next_matching(ticks, instrument_token=256265, mode="full")["tradable"] is False

order_id = place(buyer, "BUY", 10, price - 10 * tick, "CNC")
wait(buyer, order_id, "OPEN")
assert net(buyer) == after_buying(10 * (price - 10 * tick))
buyer.modify_order("regular", order_id, quantity=15, price=float(price + tick))
wait(buyer, order_id, "OPEN", quantity=15, price=float(price + tick))
assert net(buyer) == after_buying(15 * (price + tick))

wait(seller, place(seller, "SELL", 5, price), "COMPLETE", average_price=float(price + tick))
next_matching(updates, order_id=order_id, filled_quantity=5)
seen = next_matching(ticks, instrument_token=tokens[0], last_price=float(price + tick), last_traded_quantity=5)
assert seen["depth"]["buy"][0] == {"price": float(price + tick), "quantity": 10, "orders": 1}
buyer.cancel_order("regular", order_id)
wait(buyer, order_id, "CANCELLED", filled_quantity=5, cancelled_quantity=10, pending_quantity=0)
assert [row["status"] for row in buyer.order_history(order_id)] == [
    *("PUT ORDER REQ RECEIVED", "VALIDATION PENDING", "OPEN PENDING", "OPEN"),
    *("MODIFY VALIDATION PENDING", "MODIFY PENDING", "MODIFIED", "OPEN", "OPEN", "CANCEL PENDING", "CANCELLED"),
]
first, second = 5 * (price + tick), 5 * (price + 3 * tick)
assert net(buyer) == after_buying(first)
margin = first if symbol.endswith("-BE") else first / 5  # trade-for-trade shares get no leverage
assert net(seller) == 1_000_000 - margin - charges(first, "SELL", "MIS")

# The seller buys back at the market, two ticks dearer than it sold.
wait(buyer, place(buyer, "SELL", 5, price + 3 * tick, "CNC"), "OPEN")
wait(seller, place(seller, "BUY", 5), "COMPLETE", average_price=float(price + 3 * tick))
next_matching(updates, status="COMPLETE")
assert net(buyer) == 1_000_000 - charges(first, "BUY") - charges(second, "SELL")
assert net(seller) == 1_000_000 - 10 * tick - charges(first, "SELL", "MIS") - charges(second, "BUY", "MIS")
for kite, profit in ((buyer, 10 * tick), (seller, -10 * tick)):
    (position,) = kite.positions()["net"]
    assert (position["quantity"], position["buy_quantity"], position["pnl"]) == (0, 5, float(profit))
    assert [trade["quantity"] for trade in kite.trades()] == [5, 5]
assert isinstance(buyer.order_trades(order_id)[0]["fill_timestamp"], datetime)
assert buyer.ltp(f"NSE:{symbol}")[f"NSE:{symbol}"]["instrument_token"] == tokens[0]

buyer.invalidate_access_token()
time.sleep(1)
try:
    buyer.orders()
except exceptions.TokenException:
    print("traded")
