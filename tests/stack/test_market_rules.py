"""The demo's examples, and the exchange's own rules, through a running broker and its end of day."""

import os

import pytest

from tests.stack.support import Trader, database, database_of_its_own, reset_market, shell, started, succeed
from tests.support import eventually

CALL, SAIL = "NIFTY27JAN25000CE", "SAIL27JANFUT"
AT_MARKET = {"order_type": "MARKET", "price": 0}
# The quantity and the price, and then the STT on the purchase, its stamp duty, and the STT on the sale, in rupees.
EXAMPLES = {
    "BGRENERGY-BE": (250, 400, 100, 15, 100),
    "ALPEXSOLAR-SM": (100, 900, 90, 13.5, 90),
    "718GS2033-GS": (1000, 105, 0, 0, 0),
    "SGBFEB32IV-GB": (7, 14_000, 0, 0, 0),
    "76NHAI31-NA": (100, 1140, 0, 0.11, 0),
    "NIFTYBEES": (400, 280, 0, 16.8, 1.12),
    "LIQUIDBEES": (100, 1000, 0, 15, 0),
    "CRAMC": (300, 320, 96, 14.4, 96),
}
FORGET_THE_RULES = """
from datetime import date
from marketdata.models import Series
from risk.models import BanList
BanList.objects.create(since=date(2027, 1, 4), symbols=[])
Series.objects.filter(exchange="NSE", series="GB").update(tax_group="")
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with database_of_its_own() as url:
        servers = {"DATABASE_URL": url, "REDIS_URL": os.environ["REDIS_URL"]}
        with started(tmp_path_factory.mktemp("rules"), "--still", variables=servers) as its:
            yield its


@pytest.fixture
def market(stack):
    return reset_market(stack)


@pytest.fixture
def trader(stack, market):
    return Trader(stack, stack.demo.clients[0])


def refusal(trader, *terms, **more):
    return trader.wait(trader.place(*terms, **more), "REJECTED")["status_code"]


def ask(stack, query):
    with database(stack) as connection:
        return connection.execute(query).fetchall()


def close_the_day(stack, market):
    """Returns the STT and the stamp duty on the day's note, in rupees."""
    market.close()
    assert succeed(stack, "eod").endswith("All holds.\n")
    market.next_day()
    latest = "SELECT data::json -> 'parts' -> 0 -> 'charges' FROM backoffice_contractnote ORDER BY trade_date DESC"
    charges = ask(stack, latest)[0][0]
    return charges["tax"] / 100, charges["stamp"] / 100


@pytest.mark.timeout(300)
def test_the_examples_are_bought_and_sold_with_no_break(stack, market, trader):
    for symbol, (quantity, price, *_) in EXAMPLES.items():
        market.fill(trader.rest("BUY", quantity, price, symbol))
    assert refusal(trader, "SELL", 250, 400, "BGRENERGY-BE") == "TRADE_FOR_TRADE"
    assert refusal(trader, "BUY", 1, 400, "BGRENERGY-BE", "MIS") == "TRADE_FOR_TRADE"
    assert refusal(trader, "BUY", 1, 320, "CRAMC", "MTF") == "NOT_FOR_MTF"
    assert refusal(trader, "BUY", 4700, 140, SAIL, "NRML", exchange="NFO") == "IN_BAN_PERIOD"
    trader.cancel(trader.rest("BUY", 1, 280, "NIFTYBEES", "MTF"))
    market.ban("NSE:INFY")
    market.ban("NSE:SAIL", lifted=True)
    on_purchases, stamp, on_sales = (round(sum(each[at] for each in EXAMPLES.values())) for at in (2, 3, 4))
    assert close_the_day(stack, market) == (on_purchases, stamp)

    assert refusal(trader, "BUY", 400, 1500, "INFY27JANFUT", "NRML", exchange="NFO") == "IN_BAN_PERIOD"
    trader.cancel(trader.rest("BUY", 4700, 140, SAIL, "NRML", exchange="NFO"))
    close_the_day(stack, market)

    for symbol, (quantity, price, *_) in EXAMPLES.items():
        market.fill(trader.rest("SELL", quantity, price, symbol))
    market.fill(trader.rest("BUY", 100, 400, "BGRENERGY-BE"))
    assert close_the_day(stack, market) == (on_sales + 40, 6)
    close_the_day(stack, market)
    held = {each["tradingsymbol"]: each["quantity"] for each in trader.get("/portfolio/holdings")}
    assert held == {"INFY": 100, "BGRENERGY-BE": 100}
    assert ask(stack, "SELECT kind FROM reconciliation_break") == []


def test_a_trade_after_the_close_is_on_the_days_note(stack, market, trader):
    market.move_price("NSE:INFY", 1500, 20)
    market.move_price("NSE:INFY", 1530, 10)
    market.post_close()
    assert trader.get("/market/status")["venues"]["NSE"]["phase"] == "POST_CLOSE"
    assert refusal(trader, "BUY", 1, 3000, "TCS") == "POST_CLOSE"
    filled, unfilled = trader.rest("BUY", 100, **AT_MARKET), trader.rest("BUY", 5, 1520)
    trader.modify(unfilled, quantity=4)
    trader.wait(unfilled, "OPEN", quantity=4, price=1510)
    market.fill(filled)
    trader.wait(filled, "COMPLETE", average_price=1510)
    assert close_the_day(stack, market) == (151, 23)


def test_market_protection_passes_lpp_and_a_limit_beyond_it_is_explained(market, trader):
    market.move_price(f"NFO:{CALL}", 100)
    terms = {"symbol": CALL, "product": "NRML", "exchange": "NFO"}
    assert trader.order(trader.rest("BUY", 65, market_protection=100, **AT_MARKET, **terms))["price"] == 140
    rejected = trader.wait(trader.place("BUY", 65, 141, **terms), "REJECTED", status_code="REJECTED_BY_EXCHANGE")
    assert "may be priced up to 140.00" in rejected["status_message"]


def test_a_square_off_that_falls_due_in_a_halt_goes_at_the_reopening(market, trader):
    market.fill(trader.rest("BUY", 10, 320, "CRAMC", "MIS"))
    resting = trader.rest("BUY", 1, 300, "CRAMC")
    market.move_price("NSE:NIFTY 50", 20_000)
    purged = trader.wait(resting, "CANCELLED", status_code="CANCELLED_BY_EXCHANGE")
    assert "NIFTY 50 fell 20% and the market is halted for the day" in purged["status_message"]
    assert refusal(trader, "SELL", 10, 320, "CRAMC", "MIS") == "MARKET_HALTED"
    market.skip_to("15:26")
    market.resume()
    (sale,) = eventually(
        lambda: [o for o in trader.get("/orders") if (o["tag"], o["status"]) == ("square-off", "OPEN")]
    )
    assert (sale["transaction_type"], sale["quantity"]) == ("SELL", 10)


def test_a_broker_that_forgets_a_rule_gets_a_break(stack, market, trader):
    """Last, because a reset does not restore the series."""
    shell(stack, FORGET_THE_RULES)
    terms = "BUY", 4700, 140, SAIL, "NRML"
    # The RMS hears of the new list a moment after its commit.
    taken = eventually(
        lambda: (order := trader.order(trader.place(*terms, exchange="NFO")))["status"] != "REJECTED" and order
    )
    market.fill(trader.wait(taken["order_id"], "OPEN")["order_id"])
    market.fill(trader.rest("BUY", 7, 14_000, "SGBFEB32IV-GB"))
    market.close()
    result = stack.command("eod")
    assert "Open breaks: 2" in result.stdout + result.stderr
    found = dict(ask(stack, "SELECT kind, theirs FROM reconciliation_break"))
    assert found["TAX"] == {"stt_paise": 0, "stamp_paise": 0}
    assert (found["PENALTY"]["rule"], found["PENALTY"]["amount_paise"]) == ("BAN", 6580_00)
