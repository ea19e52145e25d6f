"""Whole backtests, each on a private broker."""

import json
import os
import re
import subprocess
import textwrap
import time
from datetime import date
from pathlib import Path

import pytest

from accounts import logins
from sandbox.backtest import session
from sandbox.demo.background import KITE

STRADDLE = Path(__file__).parents[3] / "examples" / "straddle.py"
pytestmark = pytest.mark.timeout(600)

# It buys on the ticker's thread, leaves the position to be squared off, and reads its funds the next morning.
ON_THE_TICKER = """
import hashlib, json, sys, time
from datetime import datetime
from kiteconnect import KiteConnect, KiteTicker

kite, ticker = KiteConnect("key", "token"), KiteTicker("key", "token")
seen, said, slowness = hashlib.sha256(), {"updates": []}, float(sys.argv[1])

def buy(quantity, **terms):
    return kite.place_order("regular", "NSE", "INFY", "BUY", quantity, "MIS", "MARKET", tag="dip", **terms)

def refusal(call, *args, **terms):
    try:
        call(*args, **terms)
    except Exception as error:
        return str(error)

def on_ticks(socket, ticks):
    seen.update(repr((time.time(), ticks)).encode())
    sum(range(int(slowness * 200_000)))
    if datetime.now().strftime("%d %X") == "04 10:00:00":
        said["unprotected"] = refusal(buy, 1)
        buy(100, market_protection=-1)
        buy(20_000, market_protection=-1)

ticker.on_connect = lambda socket, _: (socket.subscribe([408065]), socket.set_mode("full", [408065]))
ticker.on_ticks = on_ticks
ticker.on_order_update = lambda socket, order: said["updates"].append([order["transaction_type"], order["status"]])
ticker.connect(threaded=True)
said["quotes"] = [refusal(kite.ltp, "NSE:INFY") for _ in range(2)]
time.sleep(1)
said["quotes"].append(refusal(kite.ltp, "NSE:INFY"))
time.sleep(86_400)
said |= {"woke": str(datetime.now()), "cash": kite.margins("equity")["net"], "ticks": seen.hexdigest()}
print(json.dumps(said))
"""
# It sells a put that is in the money on its last day, and keeps it.
INTO_A_DELIVERY = """
import json, time
from kiteconnect import KiteConnect

kite, PUT = KiteConnect("key", "token"), "INFY27JAN1480PE"
time.sleep(3600)
quote = kite.quote(f"NFO:{PUT}")[f"NFO:{PUT}"]
kite.place_order("regular", "NFO", PUT, "SELL", 400, "NRML", "LIMIT", quote["depth"]["buy"][0]["price"], tag="wheel")
used = kite.margins("equity")["utilised"]
sold, margin = kite.trades()[0]["average_price"], used["span"] + used["exposure"] + used["delivery"]
print(json.dumps({"last": quote["last_price"], "sold": sold, "margin": margin}))
"""
# It trades on Saturday, closes its ticker, and is left waiting for nothing with a file open.
OVER_A_WEEKEND = """
import time
from kiteconnect import KiteConnect, KiteTicker

kite, ticker, log = KiteConnect("key", "token"), KiteTicker("key", "token"), open("log.txt", "w")
time.sleep(86_400)
log.write(kite.place_order("regular", "NSE", "INFY", "BUY", 1, "CNC", "LIMIT", 1500))
ticker.on_connect = lambda socket, _: socket.subscribe([408065])
ticker.on_ticks = lambda socket, _: socket.close()
with log:
    ticker.connect()
"""
# A shell has no shim. This one fails on the second morning.
OVER_HTTP = """
call() { curl --silent "$@"; echo; }
call "$KITE_CLOCK_URL"
[ -e ran ] && exit 7
touch ran
call "$KITE_CLOCK_URL/advance" --data '{"by": "1h30m"}'
call "$KITE_API_URL/orders/regular" \\
    --data 'exchange=NSE&tradingsymbol=TCS&transaction_type=BUY&quantity=5&product=CNC&order_type=MARKET'
call "$KITE_CLOCK_URL/run-until" --data '{"to": "09:00"}'
call "$KITE_CLOCK_URL/run-until" --data '{"to": "15:15"}'
call "$KITE_API_URL/market/status"
"""


@pytest.fixture
def backtest(tmp_path):
    def run(options, *command, status=0):
        arguments = [*KITE, "backtest", "--first-day=2027-01-04", *options.split(), "--", *command]
        environment = os.environ | {"PYTHONPATH": str(STRADDLE.parents[1])}
        done = subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return [
            json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")
        ], done.stdout + done.stderr

    return run


def test_a_program_on_the_ticker_repeats_exactly_however_slow_it_is(backtest, official_python, tmp_path):
    options = "--days=2 --tick=300 --strict --cash=2,00,000"
    runs = [backtest(options, official_python, "-c", ON_THE_TICKER, slowness)[0] for slowness in ("0", "5")]
    for _, figures in runs:
        del figures["seconds"]
    assert runs[0] == runs[1]

    said, figures = runs[0]
    assert said["woke"] == "2027-01-05 09:15:01"
    assert said["quotes"] == [None, "Too many requests", None]
    assert {("BUY", "COMPLETE"), ("BUY", "REJECTED"), ("SELL", "COMPLETE")} <= {*map(tuple, said["updates"])}
    assert figures["pnl"] == round(said["cash"] - 200_000, 2)
    assert (figures["days"], figures["rejections"], figures["square_offs"]) == (2, 3, 1)
    assert 0 < figures["charges"] < figures["peak_margin"]
    page = (tmp_path / "backtest.html").read_text()
    for text in (
        "without market protection",
        "Square-off",
        "SELL 100 INFY MIS",
        "<td>dip<",
        'class="sold"',
        "forecast",
    ):
        assert text in page


def test_the_example_straddle_is_stopped_out_in_a_crash(backtest, official_python, tmp_path):
    (figures,), _ = backtest("--days=1 --scenario=crash", official_python, STRADDLE)
    assert figures["trades"] >= 4
    assert figures["pnl"] < -10 * figures["charges"]
    assert re.search(r"<title>2027-01-04 (09|10):[\d:]+: bought 65", (tmp_path / "backtest.html").read_text())


def test_each_run_on_a_recorded_day_counts_the_shares_that_a_put_delivers(backtest, official_python, tmp_path):
    (tmp_path / "data").mkdir()
    ticks = [f"2027-01-25 {minute // 60}:{minute % 60:02}:00,1400" for minute in range(555, 930)]
    (tmp_path / "data" / "INFY.csv").write_text("\n".join(["timestamp,ltp", *ticks]))
    options = "--days=1 --runs=2 --data=data --first-day=2027-01-25"
    (*said, figures), _ = backtest(options, official_python, "-c", INTO_A_DELIVERY)
    assert [each["seed"] for each in figures["runs"]] == [1, 2]
    for seen, run in zip(said, figures["runs"], strict=True):
        assert run["pnl"] + run["charges"] == pytest.approx(400 * (seen["sold"] - 80))
        assert run["slippage"] == pytest.approx(400 * (seen["last"] - seen["sold"]))
        assert run["peak_margin"] >= seen["margin"] > 100_000
    page = (tmp_path / "backtest.html").read_text()
    assert ("Recorded, +400 open" in page, "<td>Model" in page, "(no tag)" in page) == (True, True, False)


def test_a_weekends_rejection_is_told_and_a_program_that_waits_for_nothing_ends(backtest, official_python, tmp_path):
    (figures,), _ = backtest("--days=2 --first-day=2027-01-08", official_python, "-c", OVER_A_WEEKEND)
    assert (figures["days"], figures["rejections"]) == (2, 1)
    assert (tmp_path / "log.txt").read_text().startswith("2701")


def test_another_language_steps_over_http_is_started_daily_and_its_failure_is_told(backtest):
    lines, printed = backtest("--days=3 --daily", "sh", "-c", textwrap.dedent(OVER_HTTP), status=1)
    first, advanced, _, backwards, _, status, second, figures = lines
    times = [each["data"]["market_time"] for each in (first, advanced, status, second)]
    assert times == ["2027-01-04 09:15:00", "2027-01-04 10:45:00", "2027-01-04 15:15:00", "2027-01-05 09:15:00"]
    assert "cannot go back" in backwards["message"]
    assert (figures["days"], figures["exit_status"]) == (2, 7)
    assert figures["trades"] >= 1
    assert "The program failed at 2027-01-05 09:15:00, with status 7." in printed


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--days=0", "from 1 to"),
        ("--cash=lots", "must be rupees"),
        ("--report=no/r.html", "cannot be written"),
        ("--first-day=2027-01-09", "The next is 2027-01-11"),
        ("--scenario=nope", "crash"),
    ],
)
def test_a_bad_option_is_named(backtest, option, cause):
    assert cause in backtest(option, "true", status=2 if "days" in option else 1)[1]


@pytest.mark.django_db
def test_the_accounts_token_outlives_the_real_morning():
    account = session.open_backtest_account(100_000_00, date(2027, 1, 4))
    assert logins.require(logins.header(account.api_key, account.access_token)).expires_s > time.time() + 30 * 86_400
