"""The broker keeps in step with a market whose time only controls move."""

import json
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from common.clock import SECOND_US, timestamp_text
from marketdata.calendar_files import shipped_calendar
from sandbox.demo.market import DemoMarket
from sandbox.exchange.demo import pricing
from sandbox.market_model.assets import Security
from tests.sandbox.exchange.harness import INFY, MONDAY
from tests.stack.support import Trader, database, kill, succeed
from tests.support import eventually


def price_of(trader, name):
    return trader.get("/quote/ltp", i=name)[name]["last_price"]


def placed(market, trader, side, quantity, name, product="MIS", variety="regular", **terms):
    exchange, symbol = name.split(":")
    form = trader.form(side, quantity, 0, symbol, product, exchange=exchange, order_type="MARKET") | terms
    order_id = trader.data("POST", f"/orders/{variety}", data=form | {"market_protection": -1})["order_id"]
    market.catch_up()
    return trader.order(order_id)


def straddle(trader):
    strike = round(price_of(trader, "NSE:NIFTY 50") / 50) * 50
    return [f"NFO:NIFTY27105{strike}{kind}" for kind in ("CE", "PE")]


def trades(trader):
    shown = ("fill_timestamp", "tradingsymbol", "transaction_type", "quantity", "average_price")
    return sorted([each[name] for name in shown] for each in trader.get("/trades"))


def set_gtt(trader, trigger, price):
    condition = {"exchange": "NSE", "tradingsymbol": "INFY", "trigger_values": [trigger]}
    condition["last_price"] = price_of(trader, "NSE:INFY")
    order = trader.form("SELL", 10, price)
    form = {"type": "single", "condition": json.dumps(condition), "orders": json.dumps([order])}
    trader.data("POST", "/gtt/triggers", data=form)


def test_time_stands_still_until_it_is_moved(stack, market, trader):
    order = placed(market, trader, "BUY", 10, "NSE:INFY")
    assert (order["status"], order["order_timestamp"]) == ("COMPLETE", "2027-01-04 09:15:00")
    for minute in range(16, 30):
        market.advance("1m")
        assert trader.get("/market/status")["market_time"] == f"2027-01-04 09:{minute}:00"
        assert price_of(trader, "BSE:TCS") == market.book("BSE:TCS")["last_price"]
    assert json.loads(succeed(stack, "market", "run-until", "10:00"))["market_time"] == "2027-01-04 10:00:00"
    assert json.loads(succeed(stack, "market", "advance", "90s"))["market_time"] == "2027-01-04 10:01:30"


def test_a_gtt_fires_at_its_own_second_in_the_middle_of_a_skip(market, trader):
    first_s, trigger = market.status()["market_time_us"] // SECOND_US, round(price_of(trader, "NSE:INFY") * 0.985)
    path = pricing.build(1, MONDAY, shipped_calendar(), "crash").path(Security("INFY"), first_s, first_s + 20_000)
    touch = int(np.argmax(np.round(path, 1) <= trigger))
    set_gtt(trader, trigger, trigger - 10)
    market.skip_to("15:00")
    ((filled_at, *_, price),) = trades(trader)
    assert filled_at == timestamp_text((first_s + touch) * SECOND_US)
    assert price == pytest.approx(path[touch], abs=1.5)


def test_the_same_orders_give_the_same_trades_whatever_the_steps(stack, market, trader):
    def day(step):
        market.reset()
        market.run_until("09:20")
        for name in straddle(trader):
            stop = round(placed(market, trader, "SELL", 65, name)["average_price"] * 1.3)
            placed(market, trader, "BUY", 65, name, order_type="SL", trigger_price=stop, price=round(stop * 1.1))
        price = price_of(trader, "NSE:TCS")
        placed(market, trader, "BUY", 20, "NSE:TCS", variety="co", trigger_price=round(price * 0.99))
        set_gtt(trader, trigger := round(price_of(trader, "NSE:INFY") * 0.98), trigger - 10)
        while market.advance(step)["market_time"] < "2027-01-04 15:40":
            price_of(trader, "NSE:SBIN")
        return trades(trader), trader.get("/user/margins/equity")["net"]

    made, net = day("380m")
    assert day("10m") == (made, net)
    assert len({each[0] for each in made}) >= 5  # the entries, a stop, the cover's stop, the GTT and the square-off
    assert not any(each["quantity"] for each in trader.get("/portfolio/positions")["net"] if each["product"] != "CNC")


def test_margin_calls_and_the_square_off_come_on_the_way_down(stack, market):
    trader = Trader(stack, stack.demo.clients[1])
    for name, percent in (("first_call", "2"), ("second_call", "3"), ("square_off", "4")):
        succeed(stack, "limit", f"{name}_percent", percent, "--client", "DM0002")
    bought = placed(market, trader, "BUY", 260, "NFO:NIFTY27JANFUT", "NRML")["average_price"]
    market.skip_to("15:20")
    with database(stack) as connection:
        notices = dict(connection.execute("SELECT code, at_us FROM orders_notice WHERE client_id = 'DM0002'"))
    assert notices["MARGIN_CALL_1"] <= notices["MARGIN_CALL_2"] <= notices["LOSS_SQUARE_OFF"]
    (closing,) = [each for each in trader.get("/orders") if each["tag"] == "square-off"]
    assert (closing["status"], closing["order_timestamp"]) == ("COMPLETE", timestamp_text(notices["LOSS_SQUARE_OFF"]))
    assert 40_000 < (bought - closing["average_price"]) * 260 < 70_000


def test_next_day_returns_with_the_expired_straddle_settled(market, trader):
    market.next_day("15:00")
    for name in straddle(trader):
        assert placed(market, trader, "SELL", 65, name, "NRML")["status"] == "COMPLETE"
    market.run_until("20:00")
    assert placed(market, trader, "BUY", 1, "NSE:INFY", "CNC", "amo")["status"] == "AMO REQ RECEIVED"
    market.run_until("2027-01-06 09:16")
    assert [each["tradingsymbol"] for each in trader.get("/portfolio/positions")["net"]] == ["INFY"]
    assert trader.get("/user/margins/equity")["utilised"]["span"] == 0
    assert trades(trader)[0][0] < "2027-01-06 09:15"  # in the pre-open's auction
    assert len(trader.get("/contract-notes")) == 1


def test_a_step_returns_once_its_tick_and_order_updates_are_on_the_socket(market, trader):
    def arrived():
        socket.ping().wait()
        while True:
            try:
                yield socket.recv(timeout=0)
            except TimeoutError:
                return

    with trader.socket() as socket:
        socket.send(json.dumps({"a": "subscribe", "v": [INFY]}))
        while len(socket.recv(timeout=30)) == 1:
            pass
        for _ in range(5):
            market.advance("10m")
            (frame,) = [each for each in arrived() if len(each) > 1]
            assert struct.unpack(">ii", frame[4:12]) == (INFY, round(market.book("NSE:INFY")["last_price"] * 100))
        placed(market, trader, "BUY", 1, "NSE:INFY")
        texts = [json.loads(each) for each in arrived() if isinstance(each, str)]
        assert [each["data"]["status"] for each in texts if each["type"] == "order"][-1] == "COMPLETE"


def test_faults_last_for_market_time(market, trader):
    market.fault("slow_ack", times=1, seconds=30)
    order_id = placed(market, trader, "BUY", 1, "NSE:INFY")["order_id"]
    for seconds, status in ((29, "OPEN PENDING"), (1, "COMPLETE")):
        market.advance(seconds)
        assert trader.order(order_id)["status"] == status
    market.fault("drop_before_order", times=1, seconds=5)
    order_id = placed(market, trader, "BUY", 1, "NSE:INFY")["order_id"]
    market.advance(10)
    assert trader.order(order_id)["status_code"] == "NOT_PLACED"


def test_a_reset_waits_for_an_end_of_day_that_is_running(stack, market):
    waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    market.advance("1m")
    with ThreadPoolExecutor() as thread, database(stack) as end_of_day:
        end_of_day.execute("SELECT pg_advisory_lock(hashtext('end of day'), 0)")
        resetting = thread.submit(DemoMarket(stack.demo).reset)
        eventually(lambda: end_of_day.execute(waiting).fetchone()[0])
        assert market.status()["market_time"] == "2027-01-04 09:16:00"
    assert resetting.result()["market_time"] == "2027-01-04 09:15:00"


@pytest.mark.parametrize("name", ["rms", "feed", "gateway", "triggers"])
def test_a_step_waits_for_a_process_that_has_died(stack, market, trader, name):
    stop = round(price_of(trader, "NSE:INFY") * 0.998)
    order = placed(market, trader, "SELL", 10, "NSE:INFY", "CNC", order_type="SL-M", trigger_price=stop)
    kill(stack, name)
    market.run_until("10:30")
    assert trader.order(order["order_id"])["average_price"] == pytest.approx(stop, abs=2)


def test_a_slow_machine_times_nothing_out_and_sheds_nothing(stack, market, trader):
    with ThreadPoolExecutor() as thread, database(stack) as connection:
        connection.execute("BEGIN; LOCK TABLE orders_order")
        placing = thread.submit(placed, market, trader, "BUY", 1, "NSE:INFY")
        time.sleep(6)
        connection.execute("COMMIT")
    assert placing.result()["status"] == "COMPLETE"
    assert trader.get("/market/status")["degradation"] == "NORMAL"
    assert {trader.call("GET", "/reports/tradebook.xlsx").status_code for _ in range(20)} == {200}
