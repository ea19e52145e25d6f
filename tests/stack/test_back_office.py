"""A book is imported, trades, breaks and settles, worked by staff in Chromium. It closes the market."""

import msgspec
import pytest
from playwright.sync_api import expect

from accounts.credentials import Credentials
from sandbox.demo.market import DemoMarket
from tests.console.pages.support import TYPED_TOTALS, write
from tests.stack.console import signed_in
from tests.stack.support import Trader, database, shell, started
from tests.support import eventually

LOG_IN = """
import msgspec
from accounts import selectors, services
app = services.create_app(client=selectors.client("IM1"), redirect_url="http://127.0.0.1/")
print(msgspec.json.encode([app.api_key, app.api_secret, services.mint_token(app=app)]).decode())
"""
A_FUTURE = """
    SELECT symbol, lot_size, last_price FROM marketdata_instrument
    WHERE name = 'NIFTY' AND instrument_type = 'FUT' ORDER BY expiry DESC LIMIT 1
"""


@pytest.fixture
def stack(tmp_path):
    with started(tmp_path, "--still") as stack:
        yield stack


class Member:
    def __init__(self, chromium, stack, name):
        self.page = signed_in(chromium, stack, name)

    def open(self, path):
        self.page.goto(f"/admin/{path}")

    def follow(self, text):
        self.page.get_by_role("link", name=text).first.click()

    def press(self, text):
        self.page.get_by_role("button", name=text, exact=True).click()

    def send(self, title, **fields):
        for name, value in (fields | {"reason": "The test says so."}).items():
            self.page.fill(f"[name={name}]", value)
        self.press(title)

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def approve(self, summary):
        self.open("approvals/")
        self.follow(summary)
        self.press("Approve")


def ask(stack, query):
    with database(stack) as connection:
        return connection.execute(query).fetchall()


def import_book(stack, folder, clerk, checker):
    ((future, lot, mark),) = ask(stack, A_FUTURE)
    positions = [f"IM1,NFO,{future},,{mark / 100:.2f},{-lot},1600000", "IM1,NSE,INFY,,,10,15000"]
    clerk.open("do/check-book/")
    for part, path in write(folder, positions=positions).items():
        clerk.page.set_input_files(f"[name={part}]", path)
    clerk.send("Check a book", **TYPED_TOTALS | {"total_open": str(lot + 10)})
    clerk.follow("Dry run of a book")
    clerk.follow("Import this book")
    clerk.send("Import the book")
    checker.approve("Import the book")
    checker.follow("Import of a book")
    checker.sees("Imported 2 clients, 3 holdings and 2 positions")
    keys = msgspec.json.decode(shell(stack, LOG_IN))
    trader = Trader(stack, Credentials("IM1", "", "", *keys))
    held = {each["tradingsymbol"]: each["quantity"] for each in trader.get("/portfolio/positions")["net"]}
    assert held[future] == -lot
    return trader


def close_the_day(market, clerk):
    market.close()
    clerk.open("end-of-day/")
    clerk.follow("Start or resume")
    clerk.send("Start or resume")
    clerk.sees("has been handed to a worker")
    clerk.open("end-of-day/")


def test_an_imported_client_trades_and_its_break_is_resolved_by_two(stack, browser, tmp_path):
    market = DemoMarket(stack.demo)
    clerk, checker = (Member(browser, stack, name) for name in ("demo.finance", "demo.admin1"))
    trader = import_book(stack, tmp_path, clerk, checker)

    before = trader.available
    reference = trader.data("POST", "/funds/withdraw", data={"amount": 1000})["reference"]
    assert trader.available == pytest.approx(before - 1000)
    clerk.open("withdrawals/")
    clerk.follow("Refuse")
    clerk.send("Refuse a withdrawal", message="The account is in doubt.")
    eventually(lambda: trader.available == pytest.approx(before))
    assert [(each["reference"], each["status"]) for each in trader.get("/funds/withdrawals")] == [
        (reference, "CANCELLED")
    ]

    market.fill(sale := trader.rest("SELL", 30, 1510))
    trader.wait(sale, "COMPLETE")
    order_id = trader.rest("BUY", 10, 1490)
    market.fault("fill_only_in_trade_file", times=1)
    market.fill(order_id, 4)

    clerk.open("do/edit-client/?client=IM1")
    clerk.page.uncheck("[name=segments][value=BSE]")
    clerk.send("Change details")
    clerk.sees("Changed, and the client has been told.")
    eventually(
        lambda: "only close positions on BSE" in (trader.order(trader.place(exchange="BSE"))["status_message"] or "")
    )

    close_the_day(market, clerk)
    clerk.sees("Open breaks: 1. `breaks`")
    clerk.follow("Work the queue")
    clerk.page.locator("table").get_by_role("link", name="Break").click()
    clerk.sees("missing from our books")
    clerk.follow("Book the missed trade")
    clerk.send("Resolve a break")
    clerk.press("Ask for approval")
    clerk.sees("Nothing changes until a second person")
    expect(clerk.page.get_by_role("button", name="Approve", exact=True)).to_have_count(0)
    assert trader.order(order_id)["filled_quantity"] == 0
    checker.approve("Resolve break")
    checker.sees("is resolved.")
    trader.wait(order_id, "CANCELLED", filled_quantity=4)
    checker.open(f"audit/?q={order_id}")
    checker.sees("demo.finance, approved by demo.admin1")
    checker.sees("35=D")

    market.next_day()
    close_the_day(market, clerk)
    runs = "SELECT state, summary FROM backoffice_run WHERE state IN ('DONE', 'FAILED') ORDER BY id"
    assert eventually(lambda: ask(stack, runs)[1:], 90) == [("DONE", "")]
    assert [each["quantity"] + each["t1_quantity"] for each in trader.get("/portfolio/holdings")] == [74]
