import re

from playwright.sync_api import expect

from tests.support import eventually

PLACING = "**/orders/regular"


def only_order(trader):
    [order] = eventually(lambda: trader.get("/orders"))
    return order


def test_from_signing_in_to_a_fill_and_an_exit(visitor, trader, market):
    page = visitor.page
    page.goto("/")
    visitor.sign_in()
    expect(visitor.main).to_contain_text("₹1,00,000.00")

    visitor.draft("Intraday", symbol="TITAN", Quantity=10, Price="3,800")
    expect(visitor.ticket.locator(".estimate")).to_contain_text("₹7,600.00")
    page.keyboard.press("Enter")
    expect(visitor.toasts).to_contain_text("Waiting for a seller at ₹3,800.00 or better.")

    market.fill(only_order(trader)["order_id"], [4, 6])
    expect(visitor.toasts).to_contain_text("Bought 10 at ₹3,800.00.")
    market.move_price("NSE:TITAN", 3812.5)
    expect(visitor.rows("Positions")).to_contain_text("+125.00")

    visitor.click("Exit TITAN")
    visitor.send()
    leaving = eventually(lambda: trader.get("/orders")[1:])[0]
    assert (leaving["transaction_type"], leaving["quantity"], leaving["product"]) == ("SELL", 10, "MIS")


def test_a_double_click_is_one_order(screen, trader):
    screen.open("orders")
    screen.draft(Quantity=3, Price=1400)
    screen.ticket.get_by_role("button", name="Buy").dblclick()
    expect(screen.rows("Orders")).to_contain_text("Open")
    assert only_order(trader)["quantity"] == 3


def test_lost_replies_are_one_order(screen, trader):
    keys = []

    def lose_the_reply(route):
        keys.append(route.request.headers["idempotency-key"])
        route.fetch()
        route.abort()

    screen.page.route(PLACING, lose_the_reply)
    screen.open("orders")
    screen.draft(Price=1400)
    screen.send()
    expect(screen.ticket).to_be_hidden()
    expect(screen.toasts).to_contain_text("Open · Buy 1 INFY")
    assert keys == [only_order(trader)["guid"]] * 3


def test_a_reload_during_a_placement_is_one_order_whether_or_not_it_arrived(screen, trader):
    page, held = screen.page, []
    page.route(PLACING, lambda route: held.append(route))  # noqa: PLW0108 - Playwright cannot take a builtin
    screen.open("orders")

    def reload_while_placing(quantity, *, arrives):
        screen.draft(Quantity=quantity, Price=1400)
        screen.send()
        eventually(lambda: page.wait_for_timeout(10) or held)
        route = held.pop()
        if arrives:
            route.fetch()
        page.reload()
        return route.request.headers["idempotency-key"]

    first = reload_while_placing(1, arrives=True)
    expect(screen.toasts).to_contain_text("Open · Buy 1 INFY")
    expect(screen.ticket).to_be_hidden()

    second = reload_while_placing(2, arrives=False)
    expect(screen.ticket).to_contain_text("We do not know yet whether this went through.")
    expect(screen.ticket.get_by_label("Quantity", exact=True)).to_be_disabled()
    page.unroute_all(behavior="ignoreErrors")
    screen.click("Send again")
    expect(screen.rows("Orders")).to_have_count(2)
    assert [(order["guid"], order["quantity"]) for order in trader.get("/orders")] == [(first, 1), (second, 2)]


def test_a_wrong_field_is_explained_and_nothing_is_sent(screen):
    sent = []
    screen.page.on("request", lambda request: request.url.endswith("/orders/regular") and sent.append(request))
    screen.open()
    screen.draft(Quantity="1.5", Price="1400.03")
    screen.send()
    quantity, price = (screen.ticket.get_by_label(name, exact=True) for name in ("Quantity", "Price"))
    expect(quantity).to_have_accessible_description("Enter a whole number above 0.")
    expect(quantity).to_be_focused()
    expect(price).to_have_accessible_description("Prices move in steps of 0.10. The nearest is 1,400.00.")
    screen.page.keyboard.press("Escape")
    expect(screen.ticket).to_be_hidden()
    assert sent == []


def test_a_rejection_gives_its_numbers(screen):
    screen.open("orders")
    screen.draft(Quantity=100, Price=1400)
    expect(screen.ticket).to_contain_text(re.compile("Not enough funds. It needs ₹1,40,1.*₹1,00,000.00 is available"))
    screen.send()
    expect(screen.toasts).to_contain_text(re.compile("Rejected.*needs ₹1,40,000.*available ₹1,00,000"))
    screen.click("Change and try again")
    expect(screen.ticket.get_by_label("Quantity", exact=True)).to_have_value("100")


def test_an_unanswered_order_says_so_until_the_exchange_answers(screen, trader, market):
    screen.open("orders")
    market.fault("slow_ack", seconds=600, client=trader.credentials.user_id)
    screen.draft(Price=1400)
    screen.send()
    expect(screen.rows("Orders")).to_contain_text("Unconfirmed")
    expect(screen.rows("Orders")).to_contain_text("awaiting its confirmation. Do not place it again.")
    expect(screen.warnings).to_contain_text("The exchange is slow to answer.")

    market.clear_faults()
    expect(screen.rows("Orders")).to_contain_text("Waiting for a seller")
    expect(screen.warnings).to_be_empty()
    screen.rows("Orders").click()
    expect(screen.dialog.locator(".timeline li")).to_contain_text(["Placing", "Sent", "Open"])


def test_modify_cancel_repeat_and_cancel_all(screen, trader):
    order_id = trader.rest(quantity=5, price=1400)
    screen.open("orders")
    screen.click("Modify Buy 5 INFY")
    screen.fill(screen.ticket, Quantity=6, Price=1401)
    screen.send()
    trader.wait(order_id, "OPEN", quantity=6, price=1401)
    screen.click("Cancel Buy 6 INFY")
    screen.click("Repeat Buy 6 INFY")
    screen.send()
    expect(screen.rows("Orders")).to_contain_text(["Waiting for a seller at ₹1,401.00", "Cancelled"])
    screen.click("Cancel all")
    screen.click("Cancel all", screen.dialog)
    expect(screen.rows("Orders")).to_contain_text(["Cancelled", "Cancelled"])


def test_the_order_window_places_stops_icebergs_and_cover_orders(screen, trader, market):
    screen.open("orders")
    drafts = [
        (["Stop limit"], {"Price": 4001, "Trigger": 4000}),
        (["Stop market"], {"Trigger": 4000}),
        (["Iceberg"], {"Quantity": 10, "Price": 3800, "Legs": 2}),
        (["Cover"], {"Price": 3900, "Stop-loss": 3880}),
    ]
    for options, fields in drafts:
        screen.draft(*options, symbol="LT", **fields)
        screen.send()
        expect(screen.ticket).to_be_hidden()
    resting = [("regular", "TRIGGER PENDING", 1)] * 2 + [("iceberg", "OPEN", 5), ("co", "OPEN", 1)]
    eventually(lambda: [(o["variety"], o["status"], o["quantity"]) for o in trader.get("/orders")] == resting)

    market.fill(trader.get("/orders")[3]["order_id"])
    screen.click("Modify Sell 1 LT")
    screen.fill(screen.ticket, **{"Stop-loss": 3890})
    screen.send()
    expect(screen.rows("Orders").first).to_contain_text("Waiting for the price to reach ₹3,890.00.")
    screen.click("Cancel Sell 1 LT")
    screen.click("Exit")
    eventually(lambda: trader.get("/orders")[-1]["status"] == "OPEN")
    market.fill(trader.get("/orders")[-1]["order_id"])
    expect(screen.rows("Orders").first).to_contain_text("Sold 1 at")


def test_a_gtt_fires_and_an_alert_tells(screen, trader, market):
    market.move_price("NSE:TECHM", 1410)
    screen.open("orders/gtt")
    screen.select("TECHM")
    screen.page.keyboard.press("a")
    screen.dialog.get_by_label("When the last price").select_option("<=")
    screen.fill(screen.dialog, Price=1400, Name="TECHM dips")
    screen.click("Save alert")
    expect(screen.dialog).to_be_hidden()

    screen.page.keyboard.press("g")
    screen.fill(screen.dialog, Quantity=2, Trigger=1409, Limit_price=1390)
    screen.click("Save GTT")
    expect(screen.dialog).to_contain_text("Put it at least 0.25% from the last price.")
    screen.fill(screen.dialog, Trigger=1400)
    screen.click("Save GTT")
    expect(screen.rows("GTTs")).to_contain_text("Active")

    market.move_price("NSE:TECHM", 1399)
    expect(screen.toasts).to_contain_text("TECHM dips")
    expect(screen.rows("GTTs")).to_contain_text("Its order was placed")
    assert (only_order(trader)["quantity"], only_order(trader)["price"]) == (2, 1390)


def test_the_chain_trades_in_one_click_and_the_position_has_a_payoff(screen, trader, market):
    strikes = trader.get("/option-chain/NFO/NIFTY")["strikes"]
    call = strikes[len(strikes) // 2]["call"]["tradingsymbol"]
    screen.open("options")
    screen.page.get_by_label("One-click trading").check()
    screen.page.get_by_role("button", name=f"Buy {call}").dblclick(delay=100)
    expect(screen.toasts).to_contain_text("Open · Buy 65")
    market.fill(only_order(trader)["order_id"])
    screen.go("Positions")
    expect(screen.main).to_contain_text(re.compile("NIFTY payoff at expiry.*Best caseUnlimited"))


def test_a_basket_shows_its_margin_and_is_placed(screen, trader):
    screen.open("orders/baskets")
    screen.click("New basket")
    screen.fill(screen.dialog, Name="Dips")
    screen.click("Save")
    screen.click("Add an order")
    screen.dialog.get_by_role("combobox").fill("infy")
    screen.page.keyboard.press("Enter")
    screen.fill(screen.ticket, Quantity=2, Price=1400)
    screen.send()
    expect(screen.main).to_contain_text("Hedged, once filled₹2,800.00")
    assert trader.get("/orders") == []
    screen.click("Place")
    screen.click("Place", screen.dialog)
    expect(screen.dialog).to_contain_text("Buy 2 INFY. Waiting for a seller")


def test_convert_pledge_and_exit_all(screen, trader, market):
    market.fill(trader.rest(symbol="TRENT", price=4650, quantity=2, product="MIS"))
    screen.open("positions")
    screen.choose("More for TRENT", "Convert")
    screen.click("Convert")
    expect(screen.rows("Positions").first).to_contain_text("CNC2")
    screen.click("Exit all")
    screen.click("Exit all", screen.dialog)
    expect(screen.toasts).to_contain_text("Placed 1 exit order")

    screen.go("Holdings")
    screen.choose("More for INFY", "Pledge")
    screen.fill(screen.dialog, Quantity=40)
    screen.click("Pledge")
    expect(screen.rows("Holdings")).to_contain_text("Pledged 40")
