"""Sells NIFTY's at-the-money straddle at 09:20 each day, with a stop on each leg, and buys it back at 15:15.

An ordinary Kite Connect program: it knows nothing of backtests, and would trade at Zerodha if it were run by itself.
"""

import os
import time
from datetime import datetime

from kiteconnect import KiteConnect

INDEX = "NSE:NIFTY 50"
STOP_AT = 1.3  # times the premium
FINAL = ("COMPLETE", "CANCELLED", "REJECTED")

kite = KiteConnect(os.environ["KITE_API_KEY"], os.environ["KITE_ACCESS_TOKEN"])


def clock():
    return datetime.now().astimezone().strftime("%H:%M")


def sleep_to_the_minute():
    time.sleep(60 - time.time() % 60)


def place(side, symbol, quantity, **terms):
    return kite.place_order("regular", "NFO", symbol, side, quantity, "MIS", tag="straddle", **terms)


def ended(order_id):
    while (order := kite.order_history(order_id)[-1])["status"] not in FINAL:
        time.sleep(1)
    return order


def at_the_money(spot):
    options = [each for each in kite.instruments("NFO") if each["name"] == "NIFTY" and each["strike"]]
    options.sort(key=lambda each: (each["expiry"], abs(each["strike"] - spot), each["strike"]))
    return options[:2]


def sell_with_stop(option):
    symbol, tick = option["tradingsymbol"], option["tick_size"]
    sale = ended(place("SELL", symbol, option["lot_size"], order_type="MARKET", market_protection=-1))
    if sale["filled_quantity"]:
        trigger, limit = (round(sale["average_price"] * STOP_AT * more / tick) * tick for more in (1, 1.1))
        place("BUY", symbol, sale["filled_quantity"], order_type="SL", trigger_price=trigger, price=limit)


def close_all():
    for order in kite.orders():
        if order["status"] not in FINAL:
            ended(kite.cancel_order("regular", order["order_id"]))
    for position in kite.positions()["net"]:
        if position["quantity"] < 0:
            place("BUY", position["tradingsymbol"], -position["quantity"], order_type="MARKET", market_protection=-1)


def trade_the_day():
    index = kite.quote(INDEX)[INDEX]
    if index["timestamp"].date() != datetime.now().astimezone().date():
        return  # a holiday
    legs = at_the_money(index["last_price"])
    for option in legs:
        sell_with_stop(option)
    names = [f"NFO:{option['tradingsymbol']}" for option in legs]
    while clock() < "15:15":
        sleep_to_the_minute()
        premium = sum(quote["last_price"] for quote in kite.quote(names).values())
    close_all()
    print(f"{index['timestamp']:%d %b}: the {legs[0]['strike']:.0f} straddle ended at {premium:.2f}")


while True:
    if clock() == "09:20":
        trade_the_day()
    sleep_to_the_minute()
