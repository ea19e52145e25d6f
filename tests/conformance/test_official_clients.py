"""The official Python, JavaScript, Go and Java clients, unmodified, given only our three URLs."""

import json
import os
import shutil
import subprocess
import tempfile
from datetime import datetime

import msgspec
import pytest

from dashboard import bundle
from tests.common.outbox.receiver import receiving
from tests.conformance.support import open_auction, request_token
from tests.stack.support import OFFICIAL, succeed
from tests.support import eventually


def run(command, stack, account, market, **favours):
    """Does what the program asks for, and returns what it says as it finishes."""
    demo, finished = stack.demo, []

    def log_in(url):
        assert url.startswith(f"{demo.web}/")
        return request_token(url, account)

    favours |= {"log_in": log_in, "finish": finished.append}
    settings = msgspec.structs.asdict(account) | {"web": demo.web, "api": demo.api, "ticker": demo.ticker}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {"PATH": bundle.path_with_node() if command[0] == "node" else os.environ["PATH"], "TZ": "UTC"}
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen([*command, json.dumps(settings)], stderr=errors, env=environment, **pipes) as program:
            for name, *arguments in map(json.loads, program.stdout):
                answer = (favours.get(name) or getattr(market, name))(*arguments)
                print(json.dumps(answer), file=program.stdin, flush=True)
        errors.seek(0)
        assert program.returncode == 0, errors.read()
    return finished[0]


def test_every_method_of_the_python_client(official_python, stack, market, trader, new_trader):
    command, seller = [official_python, OFFICIAL / "every_method.py"], new_trader()
    report = run(command, stack, trader.credentials, market, open_auction=lambda: open_auction(market, seller))
    assert report["uncalled"] == []
    assert report["methods"] > 40


def test_the_javascript_clients_main_flows_and_ticker(stack, market, trader):
    bundle.install(OFFICIAL / "js")
    account = trader.credentials
    with receiving() as receiver:

        def postback():
            return json.loads(eventually(lambda: receiver.received)[0][1])

        succeed(stack, "create_app", account.user_id, "--api-key", account.api_key, "--postback-url", receiver.url)
        report = run(["node", OFFICIAL / "js" / "trade.js"], stack, account, market, postback=postback)
    assert report == {"connections": 1}


@pytest.fixture(scope="session")
def go_tour(tmp_path_factory):
    if not (go := shutil.which("go")):
        pytest.skip("go is not on PATH")
    program = tmp_path_factory.mktemp("go") / "tour"
    offline = os.environ | {"GOPROXY": "off", "GONOPROXY": "none", "GOTOOLCHAIN": "local"}
    command = [go, "build", "-buildvcs=false", "-o", program]
    built = subprocess.run(command, cwd=OFFICIAL / "go", env=offline, capture_output=True, text=True, check=False)
    if "GOPROXY=off" in built.stderr:
        pytest.skip("gokiteconnect or a module it needs is not cached: run `go vet` in tests/stack/official/go")
    assert built.returncode == 0, built.stderr
    return [program]


@pytest.fixture(scope="session")
def java_tour():
    if not ((java := shutil.which("java")) and (javap := shutil.which("javap"))):
        pytest.skip("no JDK is on PATH")
    classpath = ["-cp", os.environ.get("CLASSPATH", ".")]
    lookup = [javap, *classpath, "com.zerodhatech.kiteconnect.KiteConnect"]
    if subprocess.run(lookup, capture_output=True, check=False).returncode:
        pytest.skip("javakiteconnect is not on CLASSPATH")
    return [java, *classpath, "-Duser.timezone=Asia/Kolkata", OFFICIAL / "java" / "Tour.java"]


def numbers(row, *names):
    """The Java client keeps many numbers as text."""
    return [float(row[name]) for name in names]


def check_tour(command, stack, market, trader):
    """Each tour bids twice for 10 INFY at 1490. It raises the first to 1496.2, which fills, and cancels the second."""

    def todays_candles():
        day = trader.get("/trades")[0]["fill_timestamp"][:10]
        return trader.get("/instruments/historical/408065/day", **{"from": day, "to": day})["candles"]

    report = run(command, stack, trader.credentials, market, await_candle=lambda: eventually(todays_candles))
    assert report["profile"]["email"] == f"{trader.credentials.user_id.lower()}@clients.example"
    assert numbers(report["margins"], "net") == [7_000_000]
    assert [numbers(row, "quantity", "average_price") for row in report["holdings"]] == [[100, 1400]]
    assert report["instrument"] == ["NSE", "INFY", 0.1, 1]

    filled, cancelled = report["orders"]
    assert cancelled["status"] == "CANCELLED"
    for order in filled, report["update"], report["history"][-1]:
        assert (order["order_id"], order["status"]) == (filled["order_id"], "COMPLETE")
        assert numbers(order, "filled_quantity", "average_price") == [10, 1496.2]
    assert [float(row["price"]) for row in report["history"] if row["status"] == "OPEN"] == [1490, 1496.2]
    (trade,), (position,) = report["trades"], report["positions"]
    assert (trade["order_id"], position["product"]) == (filled["order_id"], "MIS")
    for row in trade, position:
        assert numbers(row, "instrument_token", "quantity", "average_price") == [408065, 10, 1496.2]

    traded_at = datetime.fromisoformat(trader.get("/trades")[0]["fill_timestamp"] + "+05:30")
    assert datetime.fromisoformat(trade["fill_timestamp"]) == traded_at
    assert report["tick"]["mode"] == "full"
    for prices in report["tick"], report["quote"]:
        assert (prices["last_price"], datetime.fromisoformat(prices["last_trade_time"])) == (1496.2, traded_at)
        assert prices["depth"]["buy"][0] == {"price": 1490, "quantity": 10, "orders": 1}
    start, close, volume = report["candle"]
    assert (datetime.fromisoformat(start), close, volume) == (traded_at.replace(hour=0, minute=0, second=0), 1496.2, 10)

    gtt, (margin,) = report["gtt"], report["order_margins"]
    assert (gtt["status"], gtt["condition"]["trigger_values"], gtt["orders"][0]["price"]) == ("active", [1450], 1400)
    assert trader.get(f"/gtt/triggers/{gtt['id']}")["status"] == "deleted"
    assert (margin["total"], margin["charges"]["transaction_tax"]) == (14_000, 14)
    assert report["error"] == ["InputException", 400]


def test_a_tour_with_the_go_client(go_tour, stack, market, trader):
    check_tour(go_tour, stack, market, trader)


def test_a_tour_with_the_java_client(java_tour, stack, market, trader):
    check_tour(java_tour, stack, market, trader)
