"""The risk desk, in a browser, against a running RMS and exchange."""

import re
from uuid import uuid4

import pyotp
from playwright.sync_api import expect

from tests.stack.console import signed_in, staff_session
from tests.stack.support import database
from tests.support import eventually


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def notice(page):
    return page.locator("#blocks .notice").first


def test_raising_a_limit_takes_two_people(browser, stack, trader):
    client_id = trader.credentials.user_id
    asker = signed_in(browser, stack, "demo.admin1")
    asker.goto(f"/admin/clients/{client_id}/")
    asker.get_by_role("row", name="Order rupees").get_by_role("link", name="Change").click()
    asker.get_by_label("Value").fill("200000000")
    asker.get_by_label("Reason").fill("A larger client")
    asker.get_by_role("button", name="Set a limit").dblclick()
    expect(notice(asker)).to_contain_text("Nothing changes until a second person")
    expect(asker.get_by_role("button", name="Approve")).to_have_count(0)
    assert trader.get("/user/risk")["limits"]["order_rupees"] == 100_000_000

    member = next(each for each in stack.demo.staff if each.user_id == "demo.risk")
    approver = browser.new_context(base_url=stack.demo.web).new_page()
    approver.goto("/admin/approvals/")
    approver.get_by_label("Name").fill(member.user_id)
    approver.get_by_label("Password").fill(member.password)
    approver.get_by_label("TOTP").fill(pyotp.TOTP(member.totp_secret).now())
    press(approver, "Sign in")
    approver.get_by_role("link", name=f"Set order rupees for {client_id}").click()
    expect(approver.get_by_role("row", name="Order rupees")).to_contain_text(re.compile("10,00,00,000.*20,00,00,000"))
    press(approver, "Approve")
    expect(notice(approver)).to_contain_text("It is in force")
    assert trader.get("/user/risk")["limits"]["order_rupees"] == 200_000_000
    asker.close(), approver.close()


def test_a_bulk_square_off_closes_what_it_can_and_names_what_it_missed(browser, stack, new_trader):
    closed, banned, late, maker = (new_trader() for _ in range(4))
    ids = [each.credentials.user_id for each in (closed, banned, late)]
    maker.rest("SELL", 2, 1500, product="MIS")
    page = signed_in(browser, stack, "demo.dealer")
    page.goto(f"/admin/do/place-order/?client={ids[0]}&tradingsymbol=infy&quantity=1&product=MIS&price=1500")
    page.get_by_label("BUY").check()
    page.get_by_label("instruction").fill("By phone")
    press(page, "Place an order")
    press(page, "Confirm")
    order_id = re.search(r"Order (\d+) is placed", notice(page).inner_text())[1]
    closed.wait(order_id, "COMPLETE")
    banned.wait(banned.place("BUY", 1, 1500, product="MIS"), "COMPLETE")
    resting, delivery = closed.rest("BUY", 1, 1400, product="MIS"), closed.rest("BUY", 1, 1400)
    maker.rest("BUY", 1, 1499, product="MIS")
    assert stack.command("restrict", "NSE", "banned", "--client", ids[1]).returncode == 0
    eventually(lambda: banned.order(banned.place(quantity=1))["status"] == "REJECTED")

    page.goto("/admin/risk/")
    expect(page.get_by_role("link", name=ids[0], exact=True).first).to_be_visible()
    page.get_by_role("link", name="Square off in bulk").click()
    page.get_by_label("Clients").fill(", ".join(ids))
    page.get_by_label("Product").select_option("MIS")
    page.get_by_label("Reason").fill("A test")
    press(page, "Square off in bulk")
    expect(page.locator(".tile strong")).to_have_text(["2", "1", "2"])
    unseen = late.rest("BUY", 1, 1400, product="MIS")
    assert closed.order(resting)["status"] == "OPEN"
    page.get_by_role("button", name="Confirm").dblclick()

    expect(page.locator("pre")).to_have_text(" ".join(sorted(ids[1:])))
    expect(page.get_by_role("row", name="not enabled for NSE")).to_contain_text(ids[1])
    closed.wait(resting, "CANCELLED")
    eventually(lambda: closed.get("/portfolio/positions")["net"][0]["quantity"] == 0)
    assert (closed.order(delivery)["status"], late.order(unseen)["status"]) == ("OPEN", "OPEN")
    with database(stack) as connection:
        sold = connection.execute(
            "SELECT placed_by FROM orders_order WHERE client_id = %s AND price > 140000", [ids[0]]
        )
        assert sold.fetchall() == [("dealer demo.dealer",)] * 2
    page.close()


def test_the_board_is_live_and_says_when_it_is_not(browser, stack):
    page = signed_in(browser, stack, "demo.support")
    expect(page.locator(".tile", has_text="No lost or doubled order")).to_be_visible()
    page.wait_for_function("PLOTS.every((plot) => plot.chart.data.datasets[0]?.data.length)")
    page.route("**/board.json*", lambda route: route.abort())
    expect(page.locator("#stale")).to_contain_text("is not answering. This page shows things as they were at")
    page.unroute("**/board.json*")
    expect(page.locator("#stale")).to_be_hidden()
    page.close()


def ask(stack, session, operation, **fields):
    reply = session.post(f"{stack.demo.web}/admin/do/{operation}/", {"nonce": uuid4(), "reason": "A test"} | fields)
    assert reply.status_code == 200, reply.text
    return reply


def test_one_order_is_cancelled_and_then_the_rest_in_bulk(stack, trader, other):
    dealer = staff_session(stack, "demo.dealer")
    first, second, kept = trader.rest(quantity=1), trader.rest(quantity=2), trader.rest(quantity=1, product="MIS")
    anothers = other.rest(quantity=1)
    assert "The cancel is on its way" in ask(stack, dealer, "cancel-order", order=first).text
    trader.wait(first, "CANCELLED")
    assert "Not done" in ask(stack, dealer, "cancel-order", order=first).text

    preview = ask(stack, dealer, "cancel-in-bulk", clients=trader.credentials.user_id, product="CNC")
    assert (second in preview.text, kept in preview.text, trader.order(second)["status"]) == (True, False, "OPEN")
    assert "Sent for 1 of 1 accounts" in dealer.post(preview.url, {"step": "confirm"}).text
    trader.wait(second, "CANCELLED")
    assert (trader.order(kept)["status"], other.order(anothers)["status"]) == ("OPEN", "OPEN")
    assert "dealer demo.dealer" in dealer.get(f"{stack.demo.web}/admin/audit/{second}/").text


def test_an_instrument_is_blocked_by_one_and_opened_by_two(stack, trader):
    def is_banned():
        order = trader.order(trader.place(quantity=1, exchange="BSE"))
        return "Trading in INFY is banned" in (order["status_message"] or "")

    risk, share = staff_session(stack, "demo.risk"), {"exchange": "BSE", "symbol": "infy"}
    ask(stack, risk, "block-instrument", access="banned", **share)
    lifting = ask(stack, risk, "block-instrument", access="open", **share)
    try:
        eventually(is_banned)
        trader.rest(quantity=1)
    finally:
        staff_session(stack, "demo.admin1").post(lifting.url, {"step": "approve"})
    eventually(lambda: not is_banned())
