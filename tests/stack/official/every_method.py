"""Calls every method of the unmodified kiteconnect package, but for mutual funds: every_method.py SETTINGS_JSON.

For what a trading program cannot do itself, it prints a line of JSON and reads the test's answer.
"""

import inspect
import json
import queue
import sys
import threading
import time
from datetime import date, datetime, timedelta

from kiteconnect import KiteConnect, KiteTicker, exceptions
from twisted.internet import reactor

given = json.loads(sys.argv[1])
INFY, NIFTY = 408065, 256265
ORDER = {"exchange": "NSE", "tradingsymbol": "INFY", "transaction_type": "BUY", "quantity": 10, "product": "MIS"}
called = set()


def note_call(frame, event, _):
    if event == "call" and frame.f_back and frame.f_back.f_code.co_filename == __file__:
        called.add(frame.f_code)


def ask(*request):
    print(json.dumps(request), flush=True)
    return json.loads(input())


def eventually(probe):
    deadline = time.monotonic() + 30
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.03)
    return value


def has(row, **fields):
    return fields.items() <= row.items()


def order_with(**fields):
    return eventually(lambda: next((order for order in kite.orders() if has(order, **fields)), None))


def place(variety, status, **terms):
    order_id = kite.place_order(variety, **ORDER | {"order_type": "LIMIT"} | terms)
    return order_with(order_id=order_id, status=status)["order_id"]


def refusal(call):
    try:
        call()
    except exceptions.KiteException as error:
        return type(error), error.code
    raise AssertionError("it was not refused")


def log_in():
    kite._default_login_uri = f"{given['web']}/connect/login"
    session = kite.generate_session(ask("log_in", kite.login_url()), given["api_secret"])
    assert isinstance(session["login_time"], datetime)
    renewed = kite.renew_access_token(session["refresh_token"], given["api_secret"])
    assert renewed["access_token"] != session["access_token"]
    assert kite.profile()["user_id"] == renewed["user_id"] == given["user_id"]
    assert kite.margins()["equity"]["net"] == kite.margins("equity")["net"] == 7_000_000
    return session["refresh_token"]


def in_reactor(method, *arguments):
    """Twisted is not thread-safe. The call is made from this file, so that it is counted."""
    reactor.callFromThread(lambda: method(*arguments))


def stream():
    events = queue.Queue()

    def heard(**fields):
        while not has(event := events.get(timeout=30), **fields):
            pass
        return event

    ticker = KiteTicker(kite.api_key, kite.access_token, root=given["ticker"])
    ticker.on_open = lambda _: events.put({"opened": True})
    ticker.on_close = lambda *_: events.put({"closed": True})
    ticker.on_ticks = lambda _, ticks: [events.put(tick) for tick in ticks]
    ticker.on_order_update = lambda _, order: events.put(order)
    ticker.connect(threaded=True)
    heard(opened=True)
    assert ticker.is_connected()
    in_reactor(ticker.subscribe, [INFY, NIFTY])
    heard(instrument_token=NIFTY, mode="quote", tradable=False)
    in_reactor(ticker.set_mode, "ltp", [INFY])
    heard(instrument_token=INFY, mode="ltp", last_price=1500)
    in_reactor(ticker.unsubscribe, [NIFTY])
    in_reactor(ticker.set_mode, "full", [INFY])
    order_id = place("regular", "OPEN", price=1499, quantity=1, product="CNC")
    ask("fill", order_id)
    heard(order_id=order_id, status="COMPLETE")
    in_reactor(ticker.resubscribe)
    tick = heard(instrument_token=INFY, mode="full", last_price=1499, volume_traded=1)
    assert (type(tick["last_trade_time"]), len(tick["depth"]["sell"])) == (datetime, 5)
    in_reactor(ticker.stop_retry)
    in_reactor(ticker.close)
    heard(closed=True)
    in_reactor(ticker.stop)
    ticker.websocket_thread.join()


def trade(future):
    order_id = place("regular", "OPEN", price=1490, disclosed_quantity=5, validity="TTL", validity_ttl=60, tag="a b")
    assert kite.modify_order("regular", order_id, price=1495.1 + 0.1, quantity=12) == order_id
    order_with(order_id=order_id, status="OPEN", price=1495.2, tags=["a b"])
    ask("fill", order_id)
    assert has(kite.order_history(order_id)[-1], status="COMPLETE", average_price=1495.2)
    assert sum(each["quantity"] for each in kite.order_trades(order_id)) == 12
    assert isinstance(kite.trades()[-1]["fill_timestamp"], datetime)
    assert kite.convert_position("NSE", "INFY", "BUY", "day", 12, "MIS", "CNC") is True
    assert {row["product"]: row["quantity"] for row in kite.positions()["net"] if row["quantity"]} == {"CNC": 13}
    assert [(row["tradingsymbol"], row["quantity"]) for row in kite.holdings()] == [("INFY", 100)]

    stop = place("regular", "TRIGGER PENDING", order_type="SL-M", trigger_price=1550, market_protection=-1)
    assert kite.cancel_order("regular", stop) == order_with(order_id=stop, status="CANCELLED")["order_id"]

    allowed = kite.trigger_range("BUY", "NSE:INFY")["NSE:INFY"]
    assert allowed["lower"] < 1450 < allowed["upper"]
    ask("fill", entry := place("co", "OPEN", price=1495, trigger_price=1450))
    leg = order_with(parent_order_id=entry, status="TRIGGER PENDING")["order_id"]
    kite.modify_order("co", leg, parent_order_id=entry, trigger_price=1455)
    order_with(order_id=leg, status="TRIGGER PENDING", trigger_price=1455)
    kite.exit_order("co", leg, parent_order_id=entry)
    order_with(order_id=leg, status="OPEN")
    ask("fill", leg, None, 1495)
    order_with(order_id=leg, status="COMPLETE", transaction_type="SELL")

    ask("fill", first := place("iceberg", "OPEN", price=1495, iceberg_legs=2, iceberg_quantity=5))
    second = order_with(parent_order_id=first, status="OPEN", quantity=5)
    assert second["meta"]["iceberg"]["leg"] == 2
    kite.cancel_order("iceberg", second["order_id"])

    sliced = kite.place_autoslice_order("regular", "NFO", future["tradingsymbol"], "BUY", 1820, "NRML", "MARKET")
    assert order_with(**sliced["children"][0])["tags"][-1] == f"autoslice:{sliced['order_id']}"
    assert refusal(lambda: place("regular", "OPEN", price=1490.01)) == (exceptions.InputException, 400)


def calculate():
    order = ORDER | {"variety": "regular", "order_type": "LIMIT", "price": 1500, "product": "CNC"}
    assert kite.order_margins([order])[0]["total"] == 15_000
    assert kite.basket_order_margins([order] * 2, consider_positions=False, mode="compact")["final"]["total"] == 30_000
    (executed,) = kite.get_virtual_contract_note([order | {"order_id": "any", "average_price": 1500}])
    assert executed["charges"]["transaction_tax"] == 15


def read_prices(future):
    quote = kite.quote("NSE:INFY", "NSE:NIFTY 50")["NSE:INFY"]
    assert quote["last_price"] == kite.ltp([INFY])[str(INFY)]["last_price"] == 1495
    assert quote["ohlc"] == kite.ohlc("NSE:INFY")["NSE:INFY"]["ohlc"]
    now = quote["last_trade_time"]
    today = eventually(lambda: kite.historical_data(INFY, now.replace(hour=9, minute=0), now, "minute"))
    assert (today[0]["date"].utcoffset(), today[0]["open"]) == (timedelta(hours=5.5), 1499)
    days = kite.historical_data(future["instrument_token"], now.date() - timedelta(30), now.date(), "day", True, True)
    assert (len(days) > 15, type(days[0]["oi"])) == (True, int)


def set_triggers():
    def terms(*values):
        legs = [ORDER | {"order_type": "LIMIT", "product": "CNC", "price": 1400}] * len(values)
        return "single" if len(values) == 1 else "two-leg", "INFY", "NSE", list(values), 1495, legs

    spare, both = (kite.place_gtt(*terms(*values))["trigger_id"] for values in ([1400], [1450, 1560]))
    assert kite.modify_gtt(both, *terms(1450, 1520)) == {"trigger_id": both}
    assert kite.delete_gtt(spare) == {"trigger_id": spare}
    ask("move_price", "NSE:INFY", 1520)
    order_id = eventually(
        lambda: (kite.get_gtt(both)["orders"][1]["result"] or {}).get("order_result", {}).get("order_id")
    )
    order_with(order_id=order_id, status="OPEN", price=1400)
    assert {each["id"]: each["status"] for each in kite.get_gtts()} == {spare: "deleted", both: "triggered"}


def next_day():
    ask("open_auction")
    (auction,) = eventually(kite.get_auction_instruments)
    offer = {"transaction_type": "SELL", "product": "CNC", "quantity": 6, "price": 1600}
    order_id = place("auction", "OPEN", auction_number=auction["auction_number"], **offer)
    ask("close")
    order_with(order_id=order_id, status="COMPLETE")
    kite.cancel_order("amo", place("amo", "AMO REQ RECEIVED", price=1500, product="CNC"))


def log_out(refresh_token):
    expiries = []
    kite.set_session_expiry_hook(lambda: expiries.append(True))
    assert kite.invalidate_refresh_token(refresh_token) is True
    assert refusal(kite.profile) == (exceptions.TokenException, 403)
    kite.set_access_token(given["access_token"])
    assert kite.profile()
    assert kite.invalidate_access_token() is True
    assert (refusal(kite.profile), len(expiries)) == ((exceptions.TokenException, 403), 2)


sys.setprofile(note_call)
threading.setprofile(note_call)
kite = KiteConnect(given["api_key"], root=given["api"], timeout=30)
refresh_token = log_in()
future = next(row for row in kite.instruments("NFO") if has(row, name="NIFTY", instrument_type="FUT"))
assert isinstance(future["expiry"], date)
assert future in kite.instruments()
stream()
trade(future)
calculate()
read_prices(future)
set_triggers()
next_day()
log_out(refresh_token)
methods = [each for kind in (KiteConnect, KiteTicker) for each in inspect.getmembers(kind, inspect.isfunction)]
public = {name: method for name, method in methods if not name.startswith("_") and "mf" not in name.split("_")}
ask("finish", {"methods": len(public), "uncalled": [name for name in public if public[name].__code__ not in called]})
