import re

from playwright.sync_api import expect

from tests.support import eventually


def test_a_frozen_feed_is_announced_with_its_time(screen, market):
    screen.open()
    screen.click("Market panel")
    freeze = screen.dialog.get_by_label("Freeze the price feed")
    freeze.click()
    expect(screen.warnings).to_contain_text(re.compile(r"Prices are delayed since \d\d:\d\d:\d\d"))
    expect(screen.page.locator(".indices .live").first).to_have_css("font-style", "italic")
    freeze.click()
    expect(screen.warnings).to_be_empty()


def test_a_reconnect_catches_up_by_sequence_number(screen, trader, market):
    page, sockets, is_cut = screen.page, [], False

    def connect(socket):
        if is_cut:
            socket.close()
        else:
            sockets.append((socket, socket.connect_to_server()))

    page.route_web_socket(re.compile(""), connect)
    screen.open("orders")
    order_id = trader.rest(symbol="TRENT", price=4650, quantity=2)
    expect(screen.rows("Orders")).to_contain_text("Open")
    sequence = trader.order(order_id)["sequence"]

    # With the order book out of reach, only the socket can bring the news.
    page.route("**/orders", lambda route: route.abort())
    is_cut = True
    for end in sockets.pop():
        end.close()
    expect(screen.warnings).to_contain_text("Connection lost.")
    market.fill(order_id)
    market.move_price("NSE:TRENT", 4660)
    expect(screen.rows("Orders")).to_contain_text("Open")

    is_cut = False
    expect(screen.rows("Orders")).to_contain_text("Bought 2 at ₹4,650.00.")
    expect(screen.warnings).to_be_empty()
    assert sockets[0][0].url.endswith(f"/?since={sequence}")
    screen.select("TRENT")
    expect(page.locator(".watchlist .selected")).to_contain_text("4,660.00")


def test_the_chart_is_fetched_only_when_opened_and_follows_trades(screen, market):
    scripts = []
    screen.page.on("request", lambda request: "ChartPage" in request.url and scripts.append(request.url))
    market.move_price("NSE:TITAN", 3801)
    screen.open()
    screen.select("TITAN")
    assert scripts == []
    screen.page.keyboard.press("c")
    expect(screen.main.locator(".legend")).to_contain_text("C 3,801.00")
    for name in ("RSI 14", "Bollinger", "VWAP", "EMA 50"):
        screen.click(name)
    screen.page.mouse.move(0, 0)
    market.move_price("NSE:TITAN", 3805)
    expect(screen.main.locator(".legend")).to_contain_text("C 3,805.00")
    screen.fill(screen.main, "1D")
    expect(screen.main.locator(".legend")).to_contain_text("C 3,805.00")


def test_one_click_enters_the_demo_and_its_panel_drives_the_market(visitor, market):
    visitor.page.goto("/")
    visitor.click("Enter the demo")
    expect(visitor.main).to_contain_text("Demo Client 1")
    visitor.select("TECHM")
    visitor.click("Market panel")
    visitor.fill(visitor.dialog, To_this_price=1420)
    visitor.click("Move")
    expect(visitor.page.locator(".watchlist .selected")).to_contain_text("1,420.00")
    try:
        visitor.click("Halt")
        expect(visitor.warnings).to_contain_text("Trading is halted on NSE")
    finally:
        visitor.click("Resume")
        eventually(lambda: market.status()["phases"]["NSE"] == "OPEN")
    expect(visitor.warnings).to_be_empty()


def test_an_open_tab_forgets_its_orders_after_a_reset(screen, trader, market):
    trader.rest(quantity=1)
    order_id = trader.rest(quantity=2)
    with screen.page.expect_response(f"**/orders/{order_id}"):
        screen.open("orders")
    expect(screen.rows("Orders")).to_have_count(2)
    market.reset()
    trader.rest(quantity=3)
    expect(screen.rows("Orders")).to_contain_text(["0 / 3"])
    expect(screen.rows("Orders")).to_have_count(1)
