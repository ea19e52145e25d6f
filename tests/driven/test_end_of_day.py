"""Five market days on the real stack. Every balance is worked out here, from the published rates and the bhavcopies."""

import csv
import io
import os
import re
import signal
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import pytest

from tests.stack.support import Trader, database, shell, started, succeed
from tests.support import eventually

THURSDAY, EXPIRY, WEDNESDAY, EX_DATE = (f"2027-01-{day}" for day in (21, 25, 27, 28))
NIFTY, INFY_FUTURE, SBIN_FUTURE = "NIFTY27JANFUT", "INFY27FEBFUT", "SBIN27JANFUT"
DP_CHARGE = Decimal("15.34")
TELL_AGAIN = """
from orders.model.commands import Fill, ReportType, Report, VenueOrderStatus
from orders.models import Trade
from orders import client
trade = Trade.objects.get()
terms = {"quantity": trade.quantity, "price": trade.price}
fill = Fill(trade.trade_date, trade.trade_number, **terms)
order = trade.client_id, trade.order_id, 0, VenueOrderStatus.FILLED
report = Report(ReportType.FILL, "", *order, **terms, filled=10, fill=fill)
client.blocking(client.ask(report))
"""
# Out of the RMS's hearing, since only a trigger on the legs would tell it.
LOSE_A_PAISA = """
    SET session_replication_role = replica;
    UPDATE ledger_balance SET amount = amount - 1 WHERE client_id = 'DM0001' AND instrument_id IS NULL
"""

# Percentages: the exchange's charge, STT on a purchase and on a sale, and stamp duty.
RATES = {
    "delivery": ("0.00307", "0.1", "0.1", "0.015"),
    "intraday": ("0.00307", "0", "0.025", "0.003"),
    "futures": ("0.00183", "0", "0.05", "0.002"),
    "options": ("0.03553", "0", "0.15", "0.003"),
    "physical": ("0", "0.1", "0.1", "0.015"),
}


def rounded(amount, step="0.01"):
    return Decimal(amount).quantize(Decimal(step), ROUND_HALF_UP)


def charges(*orders, more_tax=0):
    """Of one segment of a note. Each order is its kind and its value, which is negative for a sale."""
    brokerage = exchange = sebi = stamp = 0
    tax = more_tax
    for kind, signed in orders:
        value, (fee, buy_tax, sell_tax, duty) = abs(signed), (Decimal(rate) / 100 for rate in RATES[kind])
        brokerage += {"delivery": 0, "options": 20, "physical": value / 400}.get(kind, min(20, value * 3 / 10_000))
        exchange, sebi = exchange + value * fee, sebi + value / 10**6
        tax += value * (buy_tax if signed > 0 else sell_tax)
        stamp += value * duty if signed > 0 else 0
    gst = (brokerage + exchange + sebi) * 9 / 100  # central, and as much again for the state
    return sum(map(rounded, (brokerage, exchange, sebi, gst, gst))) + rounded(tax, "1") + rounded(stamp, "1")


class Client(Trader):
    def __init__(self, stack, market, number):
        super().__init__(stack, stack.demo.clients[number])
        self.market, self.cash = market, Decimal(1_000_000)

    def last_price(self, name):
        return Decimal(str(self.get("/quote/ltp", i=name)[name]["last_price"]))

    def trade(self, quantity, name, product, above=0):
        """At the last price, or so much above. Returns its value, which is negative for a sale."""
        exchange, symbol = name.split(":")
        price, side = self.last_price(name) + above, "BUY" if quantity > 0 else "SELL"
        self.market.fill(self.rest(side, abs(quantity), str(price), symbol, product, exchange=exchange))
        return quantity * price

    @property
    def ledger_cash(self):
        return Decimal(str(self.get("/funds/statement")[-1]["balance"]))

    @property
    def withdrawable(self):
        return Decimal(str(self.get("/user/risk")["withdrawable"]))

    def holdings(self):
        return {row["tradingsymbol"]: (row["quantity"], row["t1_quantity"]) for row in self.get("/portfolio/holdings")}

    def positions(self):
        return {row["tradingsymbol"]: row["quantity"] for row in self.get("/portfolio/positions")["net"]}


def close(stack, market, *, holds=True):
    """Returns the day's settlement prices."""
    folder = Path(market.close()["clearing_folder"])
    result = stack.command("eod")
    assert (result.returncode == 0) == holds, result.stdout + result.stderr
    assert "FAILED" not in result.stdout, result.stdout
    prices = {}
    for path in folder.glob("BhavCopy_NSE_[CF]*.zip"):
        with zipfile.ZipFile(path) as archive:
            for row in csv.DictReader(io.StringIO(archive.read(path.stem).decode())):
                prices[row["FinInstrmNm" if row["XpryDt"] else "TckrSymb"]] = Decimal(row["SttlmPric"])
    return prices


def agree(*clients):
    assert [client.ledger_cash for client in clients] == [client.cash for client in clients]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with started(tmp_path_factory.mktemp("demo"), "--still", "--first-day", THURSDAY) as stack:
        yield stack


@pytest.mark.timeout(600)
def test_five_days_with_a_holiday_an_expiry_a_split_and_a_break(stack, market):
    investor, futures, options, doubted, short = everyone = [Client(stack, market, n) for n in range(5)]

    # Thursday: shares for delivery and for the day, three futures, two options, and a sale that is not covered.
    bought = investor.trade(40, "NSE:TCS", "CNC")
    sold = investor.trade(-30, "NSE:INFY", "CNC")
    went_in, came_out = investor.trade(100, "NSE:SBIN", "MIS"), investor.trade(-100, "NSE:SBIN", "MIS", above=2)
    resting = investor.rest("BUY", 1, 1400)
    lots = {NIFTY: 65, INFY_FUTURE: 400}
    costs = {symbol: futures.trade(quantity, f"NFO:{symbol}", "NRML") for symbol, quantity in lots.items()}
    spot = int(options.last_price("NSE:NIFTY 50")) // 50 * 50
    call, put = f"NIFTY27JAN{spot - 300}CE", f"NIFTY27JAN{spot - 400}PE"
    paid, received = options.trade(65, f"NFO:{call}", "NRML"), options.trade(-65, f"NFO:{put}", "NRML")
    stock_cost = options.trade(750, f"NFO:{SBIN_FUTURE}", "NRML")
    uncovered = short.trade(-10, "NSE:RELIANCE", "MIS")
    shown = investor.positions()

    marks = close(stack, market)
    average = (went_in - came_out) / 2
    taxes = rounded(bought / 1000, "1") + rounded(-sold / 1000, "1") + rounded(average / 4000, "1")
    untaxed = taxes - (bought - sold) / 1000 + came_out / 4000  # STT is rounded share by share
    orders = [("delivery", bought), ("delivery", sold), ("intraday", went_in), ("intraday", came_out)]
    investor.cash -= bought + sold + went_in + came_out + charges(*orders, more_tax=untaxed) + DP_CHARGE
    futures.cash += sum(lots[symbol] * marks[symbol] - cost for symbol, cost in costs.items())
    futures.cash -= charges(*(("futures", cost) for cost in costs.values()))
    options.cash += 750 * marks[SBIN_FUTURE] - stock_cost - paid - received
    options.cash -= charges(("options", paid), ("options", received), ("futures", stock_cost))
    short.cash -= uncovered + charges(("delivery", uncovered))
    agree(*everyone)
    assert investor.order(resting)["status"] == "CANCELLED"
    assert (investor.positions(), len(investor.get("/trades"))) == (shown, 4)

    # Friday: the shares are T1, the short is bought in, and a sale's proceeds cannot yet be taken out.
    market.next_day()
    assert investor.holdings() == {"INFY": (70, 0), "TCS": (0, 40)}
    assert (investor.positions(), investor.available) == ({}, float(investor.cash))
    carried = next(row for row in futures.get("/portfolio/positions")["net"] if row["tradingsymbol"] == NIFTY)
    assert (carried["overnight_quantity"], carried["buy_value"]) == (65, float(costs[NIFTY]))
    assert short.available == float(short.cash + uncovered * 6 / 5)
    settled_cash, sold = investor.cash, investor.trade(-20, "NSE:INFY", "CNC", above=10)
    futures.market.move_price("NSE:INFY", 1520)

    before, marks = marks, close(stack, market)
    investor.cash -= sold + charges(("delivery", sold)) + DP_CHARGE
    futures.cash += sum(quantity * (marks[symbol] - before[symbol]) for symbol, quantity in lots.items())
    options.cash += 750 * (marks[SBIN_FUTURE] - before[SBIN_FUTURE])
    short.cash -= 10 * marks["RELIANCE"] * 6 / 5
    agree(*everyone)

    # Monday is the month's expiry, because Tuesday is a holiday.
    market.next_day()
    assert investor.holdings() == {"INFY": (50, 0), "TCS": (40, 0)}
    assert (investor.available, investor.withdrawable) == (float(investor.cash), settled_cash - DP_CHARGE)
    assert short.available == float(short.cash)

    before, marks = marks, close(stack, market)
    futures.cash += sum(quantity * (marks[symbol] - before[symbol]) for symbol, quantity in lots.items())
    exercised, delivered = 65 * (marks[call] - (spot - 300)), 750 * marks[SBIN_FUTURE]
    options.cash += 750 * (marks[SBIN_FUTURE] - before[SBIN_FUTURE]) + exercised - delivered
    options.cash -= charges(("physical", delivered), more_tax=exercised * 15 / 10_000)
    agree(*everyone)

    # Wednesday: a fill that only the trade file knows of holds one client back, on the eve of a split.
    assert market.next_day()["trading_date"] == WEDNESDAY
    assert investor.withdrawable == investor.cash
    assert (futures.positions(), options.positions()) == ({INFY_FUTURE: 400}, {})
    assert options.holdings() == {"INFY": (100, 0), "SBIN": (0, 750)}
    succeed(stack, "corporate_action", "split", "NSE:INFY", "1:2", EX_DATE)
    known = doubted.trade(10, "NSE:INFY", "CNC")
    market.fault("fill_only_in_trade_file", times=1, client=doubted.credentials.user_id)
    missed = doubted.trade(5, "NSE:INFY", "CNC")

    before, marks = marks, close(stack, market, holds=False)
    futures.cash += 400 * (marks[INFY_FUTURE] - before[INFY_FUTURE])
    agree(*everyone)
    assert doubted.get("/contract-notes") == []

    # Thursday: its unposted purchase counts, and is split, before the staff book the other.
    market.next_day()
    owed = known + charges(("delivery", known))
    assert (doubted.available, doubted.holdings()) == (float(doubted.cash - owed), {"INFY": (200, 20)})
    assert (futures.positions(), investor.holdings()["INFY"]) == ({INFY_FUTURE: 800}, (100, 0))
    assert investor.get("/portfolio/holdings")[0]["average_price"] == 700
    (number,) = re.findall(r"Break (\d+) \(MISSING_TRADE", succeed(stack, "breaks"))
    succeed(stack, "breaks", "book", number, "--by", "Demo Staff 1", "--reason", "It is in the trade file.")
    closing = futures.trade(-800, f"NFO:{INFY_FUTURE}", "NRML", above=1)

    before, marks = marks, close(stack, market)
    doubted.cash -= known + missed + charges(("delivery", known), ("delivery", missed))
    futures.cash -= closing + 800 * rounded(before[INFY_FUTURE] / 2, "0.1") + charges(("futures", closing))
    agree(*everyone)
    assert doubted.holdings() == {"INFY": (230, 0)}
    assert [note["trade_date"] for note in doubted.get("/contract-notes")] == [WEDNESDAY]

    # The first day's jobs, run again, change nothing.
    succeed(stack, "eod", "--date", THURSDAY)
    market.next_day()
    agree(*everyone)
    eventually(lambda: [client.available for client in everyone] == [float(client.cash) for client in everyone])
    with database(stack) as connection:
        serials = [row[0] for row in connection.execute("SELECT serial FROM backoffice_contractnote ORDER BY 1")]
    assert serials == list(range(1, 11))
    succeed(stack, "verify")


def test_days_are_caught_up_oldest_first_while_trading_and_a_worker_dies(stack, market):
    client = Client(stack, market, 0)
    assert "No trading day has closed" in stack.command("eod").stderr
    succeed(stack, "corporate_action", "bonus", "NSE:TCS", "1:1", EXPIRY)
    first = client.trade(10, "NSE:INFY", "CNC")
    market.next_day()
    second = client.trade(5, "NSE:INFY", "CNC")
    market.close()
    waiting = client.data("POST", "/orders/amo", data=client.form("BUY", 1, str(client.last_price("NSE:TCS")), "TCS"))
    assert "`expire_orders` has yet to be done for 2027-01-21" in stack.command("settle").stderr

    with database(stack) as connection, ThreadPoolExecutor() as threads:
        with connection.transaction():
            connection.execute("LOCK backoffice_closing")  # the note's entry is written, and not committed
            ended = threads.submit(stack.command, "eod")
            eventually(lambda: connection.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0], 90)
            os.kill(stack.pid("worker"), signal.SIGKILL)
        seen = set()
        while not ended.done():
            order_id = client.data("POST", "/orders/amo", data=client.form("BUY", 1, 1400))["order_id"]
            client.data("DELETE", f"/orders/amo/{order_id}")
            seen.add(client.available)
            time.sleep(0.2)
    assert ended.result().returncode == 0, ended.result().stdout + ended.result().stderr
    client.cash -= first + second + charges(("delivery", first)) + charges(("delivery", second))
    assert (client.ledger_cash, client.available) == (client.cash, float(client.cash))
    assert client.order(waiting["order_id"])["status"] == "CANCELLED"
    assert seen
    # Only the estimate of the charges, and the order in TCS, ever differed.
    assert all(-5 - client.last_price("NSE:TCS") * Decimal("1.01") < Decimal(each) - client.cash < 1 for each in seen)

    os.kill(stack.pid("rms"), signal.SIGKILL)
    market.next_day()
    assert (client.available, client.holdings()) == (float(client.cash), {"INFY": (110, 5)})
    assert "lines, quotes and 1 accounts' views are ready" in succeed(stack, "pre_open")
    succeed(stack, "verify")


def test_a_fill_that_is_told_again_after_its_note_is_not_booked_again(stack, market):
    client = Client(stack, market, 0)
    client.trade(10, "NSE:INFY", "CNC")
    close(stack, market)
    available = client.available
    os.kill(stack.pid("rms"), signal.SIGKILL)
    shell(stack, TELL_AGAIN)
    assert (client.available, len(client.get("/trades"))) == (available, 1)


def test_a_fill_that_only_the_trade_file_has_is_one_break_and_is_booked(stack, market, trader):
    def open_breaks():
        with database(stack) as connection:
            return connection.execute("SELECT id, kind FROM reconciliation_break WHERE closed_at IS NULL").fetchall()

    trader.data("POST", "/demo/bank/pay-in", data={"amount": 5000})
    order_id = trader.rest("BUY", 10, 1500)
    market.fault("fill_only_in_trade_file", times=1)
    market.fill(order_id, 4)
    market.close()
    succeed(stack, "reconcile")
    assert [kind for _, kind in open_breaks()] == ["FILL_AWAITED"]
    assert "Open breaks: 1." in stack.command("eod").stderr
    ((number, kind),) = open_breaks()
    assert kind == "MISSING_TRADE"

    succeed(stack, "breaks", "book", str(number), "--by", "Staff 1", "--reason", "The exchange confirms it.")
    trader.wait(order_id, "CANCELLED", filled_quantity=4)
    assert "(MISSING_TRADE): book by Staff 1" in succeed(stack, "audit", order_id)
    market.next_day()
    eventually(lambda: trader.get("/portfolio/holdings")[0]["t1_quantity"] == 4)
    market.close()
    succeed(stack, "eod")
    assert "Volume 3" in succeed(stack, "audit", "--verify")

    trader.place()  # so that the RMS has the account in memory
    with database(stack) as connection:
        connection.execute(LOSE_A_PAISA)
    assert "1 differ" in succeed(stack, "check_rms")

    market.reset()
    assert (open_breaks(), [*stack.folder.glob("inbox/*"), *stack.folder.glob("archive/*")]) == ([], [])
