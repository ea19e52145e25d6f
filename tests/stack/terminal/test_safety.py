"""The screens approve what the RMS accepts, and say what it keeps back."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.stack.support import shell
from tests.support import eventually

# The RMS waits for ten seconds of silence, and the page then has to ask.
FEED_SILENCE_MS = 60_000
HOLD_BACK = """
from funds import payouts
payouts.note_held_back({{{reference!r}: "It is for ₹25,000.00, and only ₹900.00 can be withdrawn now."}})
"""


def protect(trader, market, symbol="ITC", price=410):
    """Buys 50 for the day, and returns the id of a stop on them, ₹5 lower."""
    market.move_price(f"NSE:{symbol}", price)
    market.fill(trader.rest(symbol=symbol, quantity=50, price=price, product="MIS"))
    stop = trader.place("SELL", 50, price - 6, symbol, "MIS", order_type="SL", trigger_price=price - 5)
    return trader.wait(stop, "TRIGGER PENDING")["order_id"]


def fill_what_is_open(trader, market):
    (order,) = eventually(lambda: [each for each in trader.get("/orders") if each["status"] == "OPEN"])
    market.fill(order["order_id"])
    return order


@pytest.fixture
def halt(market):
    yield market.halt
    market.resume()


def test_the_order_window_approves_a_market_order_only_if_the_rms_does(screen, trader, market):
    market.move_price("NSE:INFY", 1500)
    screen.open("orders")
    screen.draft("Market", Quantity=66)
    expect(screen.ticket.locator(".estimate")).to_contain_text("Margin ₹1,01,970.00")
    expect(screen.ticket).to_contain_text("Not enough funds.")
    screen.send()
    expect(screen.toasts).to_contain_text(re.compile("Rejected.*needs ₹1,01,970"))

    screen.click("Change and try again")
    screen.fill(screen.ticket, Quantity=64)
    expect(screen.ticket.locator(".estimate")).to_contain_text("Margin ₹98,880.00")
    expect(screen.ticket).not_to_contain_text("Not enough funds.")
    screen.send()
    expect(screen.toasts).to_contain_text("Open · Buy 64 INFY")


def test_pledged_shares_are_not_offered_for_a_delivery(screen, trader):
    trader.data("POST", "/portfolio/pledges", data={"exchange": "NSE", "tradingsymbol": "INFY", "quantity": 100})
    screen.open("orders")
    screen.draft(Quantity=80, Price=1400)
    expect(screen.ticket).to_contain_text("₹99,964.60 is available.")
    screen.fill(screen.ticket, "Intraday")
    expect(screen.ticket.locator(".estimate")).to_contain_text("Margin (5\N{MULTIPLICATION SIGN}) ₹22,400.00")
    expect(screen.ticket).not_to_contain_text("Not enough funds.")


def test_exit_cuts_a_stop_and_then_replaces_it(screen, trader, market):
    stop = protect(trader, market)
    screen.open("positions")
    screen.click("Exit ITC")
    expect(screen.ticket).to_contain_text("has a stop for 50 at ₹405.00. Once this exit can be sent, that is cancelled")
    expect(screen.ticket.locator(".estimate summary")).to_have_text(re.compile(r"^Margin ₹0.00Charges "))
    screen.fill(screen.ticket, Quantity=20)
    screen.send()
    trader.wait(stop, "TRIGGER PENDING", quantity=30)
    assert fill_what_is_open(trader, market)["quantity"] == 20

    expect(screen.rows("Positions")).to_contain_text("MIS30")
    screen.click("Exit ITC")
    screen.send()
    trader.wait(stop, "CANCELLED", status_code="REPLACED_BY_EXIT")
    assert fill_what_is_open(trader, market)["quantity"] == 30


def test_exit_closes_a_cover_order(screen, trader, market):
    market.move_price("NSE:ITC", 410)
    form = trader.form("BUY", 50, 410, "ITC", "MIS", trigger_price=405)
    market.fill(trader.wait(trader.data("POST", "/orders/co", data=form)["order_id"], "OPEN")["order_id"])
    screen.open("positions")
    screen.click("Exit ITC")
    expect(screen.ticket).to_contain_text("has a stop for 50 at ₹405.00.")
    screen.send()
    fill_what_is_open(trader, market)
    expect(screen.main).to_contain_text("Open positions0")
    assert [each["status"] for each in trader.get("/orders")] == ["COMPLETE", "CANCELLED", "COMPLETE"]


def test_a_sale_that_offsets_a_position_shows_no_leverage(screen, trader, market):
    market.fill(trader.rest(product="MIS", price=1500))
    screen.open("positions")
    screen.draft("Intraday", key="s", Quantity=11, Price=1510)
    expect(screen.ticket.locator(".estimate summary")).to_have_text(re.compile(r"^Margin ₹\d"))


def test_exit_all_in_a_halt_says_that_it_left_the_stop(screen, trader, market, halt):
    stop = protect(trader, market)
    screen.open("positions")
    halt()
    expect(screen.warnings).to_contain_text("Trading is halted")
    screen.click("Exit all")
    screen.click("Exit all", screen.dialog)
    expect(screen.dialog.get_by_role("heading")).to_have_text(
        ["No exit was placed", "Positions left open", "Orders left open"]
    )
    expect(screen.dialog).to_contain_text("Sell 50 ITC (stop). Left as it is, because no exit can be sent.")
    assert trader.order(stop)["status"] == "TRIGGER PENDING"


def test_exit_all_names_what_it_cancelled(screen, trader, market):
    protect(trader, market)
    trader.rest(quantity=3)
    screen.open("positions")
    screen.click("Exit all")
    screen.click("Exit all", screen.dialog)
    expect(screen.dialog.get_by_role("heading")).to_have_text(
        ["Placed 1 exit order", "Exit orders", "Orders cancelled"]
    )
    expect(screen.dialog.get_by_role("region", name="Orders cancelled").get_by_role("status")).to_contain_text(
        ["Buy 3 INFY. Cancelled", "Sell 50 ITC (stop). Cancelled"]
    )
    fill_what_is_open(trader, market)
    expect(screen.dialog.get_by_role("region", name="Exit orders")).to_contain_text("Sold 50 at")


def test_the_kill_switch_says_that_stops_stay_and_why_the_rest_went(screen, trader, market):
    protect(trader, market)
    trader.rest()
    screen.open("settings")
    screen.click("Stop my trading")
    expect(screen.dialog).to_contain_text("so do the stops that guard them")
    screen.click("Turn on")
    screen.go("Orders")
    expect(screen.rows("Orders")).to_contain_text(["your kill switch was", "Waiting for the price to reach ₹405.00"])


def test_a_basket_shows_live_prices_and_keeps_its_short_back_until_the_hedge_fills(screen, trader, market):
    strikes = trader.get("/option-chain/NFO/NIFTY")["strikes"]
    short, hedge = (each["call"] for each in strikes[len(strikes) // 2 + 2 :][:2])
    items = [
        trader.form(side, 65, call["last_price"], call["tradingsymbol"], "NRML", exchange="NFO")
        for side, call in (("SELL", short), ("BUY", hedge))
    ]
    basket = trader.data("POST", "/baskets", data={"name": "Spread", "items": json.dumps(items)})
    screen.open("orders/baskets")
    saved, moved = hedge["last_price"], round(hedge["last_price"] + 2, 2)
    expect(screen.rows(f"Orders of basket {basket['id']}").last).to_contain_text(f"{saved:.2f}{saved:.2f}")
    market.move_price(f"NFO:{hedge['tradingsymbol']}", moved)
    expect(screen.rows(f"Orders of basket {basket['id']}").last).to_contain_text(f"{saved:.2f}{moved:.2f}")
    # The short alone would need more than the account has.
    margins = trader.data("POST", "/margins/basket?funds=true", json=items)
    assert margins["required"] < 100_000 < margins["initial"]["total"]
    expect(screen.main).to_contain_text(f"Needed to place₹{margins['required']:,.2f}")
    expect(screen.main).not_to_contain_text("Not enough funds.")

    screen.click("Place")
    expect(screen.dialog).to_contain_text("A short waits until its hedge has filled")
    screen.click("Place", screen.dialog)
    expect(screen.dialog).to_contain_text(f"Sell 65 {short['tradingsymbol']} is waiting. It will be sent once")
    screen.click("Close", screen.dialog)
    screen.page.get_by_role("link", name="Orders", exact=True).first.click()
    expect(screen.rows("Orders").first).to_contain_text("WaitingIt will be sent once")
    expect(screen.page.get_by_role("button", name=f"Modify Sell 65 {short['tradingsymbol']}")).to_be_disabled()
    fill_what_is_open(trader, market)
    expect(screen.rows("Orders").first).to_contain_text("Waiting for a buyer")


def test_a_basket_that_the_funds_do_not_cover_says_so(screen, trader):
    trader.data("POST", "/baskets", data={"name": "Big", "items": json.dumps([trader.form(quantity=40)] * 2)})
    screen.open("orders/baskets")
    expect(screen.main).to_contain_text(re.compile("Not enough funds. It needs ₹1,12,1.*₹1,00,000.00 is available"))


def test_a_close_only_account_is_told_why_for_as_long_as_it_lasts(screen, trader, market):
    market.fill(trader.rest(product="MIS", price=1500))
    screen.open("positions")
    market.fault("frozen_feed")
    paused = "New positions and withdrawals are paused. No prices have come from the exchange"
    expect(screen.warnings).to_contain_text(paused, timeout=FEED_SILENCE_MS)
    market.clear_faults()
    expect(screen.warnings).to_be_empty(timeout=FEED_SILENCE_MS)


def test_a_withdrawal_that_was_held_back_shows_its_reason(screen, trader, stack):
    shell(stack, HOLD_BACK.format(**trader.data("POST", "/funds/withdraw", data={"amount": 25_000})))
    screen.open("funds")
    expect(screen.rows("Withdrawals")).to_contain_text("₹25,000.00Held back")
    expect(screen.main.get_by_role("alert")).to_contain_text("only ₹900.00 can be withdrawn now.")
