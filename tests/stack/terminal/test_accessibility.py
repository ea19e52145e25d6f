import json
import re

import pytest
from playwright.sync_api import expect

from dashboard import bundle
from tests.browser import serious_findings

ROUTES = (bundle.FRONTEND / "src/shell/routes.tsx").read_text()
PAGES = re.findall(r'^  \["([\w/]*)", ', ROUTES, re.MULTILINE)
OPEN_PAGE = "(path) => { history.pushState(null, '', `/app/${path}`); dispatchEvent(new Event('popstate')) }"


def fill_the_pages(trader, market):
    strikes = trader.get("/option-chain/NFO/NIFTY")["strikes"]
    put = strikes[len(strikes) // 2]["put"]
    market.fill(trader.rest("BUY", 65, put["last_price"], put["tradingsymbol"], "NRML", exchange="NFO"))
    trader.rest("SELL", price=1600)
    trader.wait(trader.place(quantity=5000), "REJECTED")
    trader.data("POST", "/funds/withdraw", data={"amount": 100})
    trader.data("POST", "/baskets", data={"name": "Dips", "items": json.dumps([trader.form()])})


@pytest.mark.parametrize(("theme", "width"), [("light", 1440), ("dark", 1440), ("light", 375)])
def test_every_page_passes_axe_and_fits_its_window(visitor, trader, market, theme, width):
    page, findings = visitor.page, []

    def examine(name):
        expect(page.locator(".loading")).to_have_count(0)
        overflow = page.evaluate(
            "[...document.querySelectorAll('html, main')].some(e => e.scrollWidth > e.clientWidth)"
        )
        findings.extend(f"{name}: {found}" for found in serious_findings(page) + ["it scrolls sideways"] * overflow)

    fill_the_pages(trader, market)
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 700})
    page.goto("/app/watchlist")
    expect(page.get_by_role("button", name="Enter the demo")).to_be_visible()
    examine("sign-in")
    visitor.sign_in()
    expect(page.locator(".watchlist")).to_be_visible()

    visitor.draft(Quantity="x")
    visitor.send()
    examine("order window")
    page.keyboard.press("Escape")
    for name, key in {"GTT": "g", "alert": "a", "help": "?"}.items():
        page.keyboard.press(key)
        expect(visitor.dialog).to_be_visible()
        examine(name)
        page.keyboard.press("Escape")
        expect(visitor.dialog).to_have_count(0)

    assert len(PAGES) >= 20
    for path in PAGES:
        page.evaluate(OPEN_PAGE, path)
        expect(visitor.main.get_by_role("heading", level=1)).to_be_attached()
        examine(path)
    assert not findings, "\n".join(findings)
