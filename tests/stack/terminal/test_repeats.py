"""What is sent a second time must place nothing a second time."""

import json

from playwright.sync_api import expect

from tests.support import eventually
from tests.triggers.support import alert_form


def test_a_fired_alert_is_set_again_only_when_the_client_asks(screen, trader, market):
    market.move_price("NSE:ASIANPAINT", 2500)
    trader.data("POST", "/alerts", data=alert_form("<=", 2499, {}, lhs_tradingsymbol="ASIANPAINT", name="Dip"))
    screen.open("orders/alerts")

    screen.choose("More for Dip", "Modify")
    screen.fill(screen.dialog, Price=2497)
    market.move_price("NSE:ASIANPAINT", 2498)
    eventually(lambda: trader.get("/notifications"))
    screen.click("Save alert")
    expect(screen.dialog).to_contain_text("The alert has fired.")
    screen.click("Back")

    expect(screen.rows("Alerts")).to_contain_text("Fired 1 time")
    screen.choose("More for Dip", "Set again")
    screen.fill(screen.dialog, Price=2490)
    screen.click("Save alert")
    expect(screen.rows("Alerts")).to_contain_text("Watching")
    assert len(trader.get("/orders")) == 1


def test_a_basket_keeps_its_key_while_an_order_may_have_been_placed(screen, trader):
    def place_and_say_otherwise(route):
        route.fetch()
        error = {"code": "RMS_UNAVAILABLE", "error_type": "NetworkException", "message": "It cannot be reached."}
        route.fulfill(json={"status": "success", "data": [{"error": error}]})

    trader.data("POST", "/baskets", data={"name": "Dips", "items": json.dumps([trader.form()])})
    screen.page.route("**/baskets/*/orders", place_and_say_otherwise, times=1)
    screen.open("orders/baskets")
    screen.click("Place")
    screen.click("Place", screen.dialog)
    expect(screen.dialog).to_contain_text("It cannot be reached.")
    screen.click("Close", screen.dialog)
    screen.click("Place")
    screen.click("Send again", screen.dialog)
    expect(screen.dialog).to_contain_text("Waiting for a seller")
    assert len(trader.get("/orders")) == 1
