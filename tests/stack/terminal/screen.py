"""Using the terminal as a person does: by labels and keys."""

import time

import pyotp
from playwright.sync_api import expect


class Screen:
    def __init__(self, page, client):
        self.page, self.client, self.errors = page, client, []
        self._last_step = 0
        self.ticket = page.get_by_role("dialog", name="Order window")
        self.dialog = page.locator("dialog")
        self.main = page.get_by_role("main")
        self.toasts = page.get_by_role("region", name="Updates")
        self.warnings = page.get_by_role("region", name="Warnings")
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", self._note)

    def _note(self, message):
        if message.type == "error" and not message.text.startswith(("Failed to load resource", "WebSocket conn")):
            self.errors.append(message.text)

    def proofs(self):
        """A code works once, so a second sign-in takes the next."""
        self._last_step = max(self._last_step + 1, int(time.time()) // 30)
        code = pyotp.TOTP(self.client.totp_secret).at(30 * self._last_step)
        return {"user_id": self.client.user_id, "password": self.client.password, "totp": code}

    def sign_in(self, **typed):
        proofs = self.proofs() | typed
        self.fill(self.page, Client_ID=proofs["user_id"], Password=proofs["password"])
        self.fill(self.page, Authenticator_code=proofs["totp"])
        self.click("Sign in")

    def open(self, path=""):
        self.page.goto(f"/app/{path}")
        expect(self.page.locator(".indices .live").first).to_contain_text(",")

    def go(self, *links):
        for name in links:
            self.page.get_by_role("link", name=name, exact=True).last.click()

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def choose(self, menu, item):
        self.click(menu)
        self.page.get_by_role("menuitem", name=item, exact=True).click()

    @staticmethod
    def fill(within, *options, **fields):
        for option in options:
            within.get_by_role("radio", name=option, exact=True).check()
        for label, text in fields.items():
            within.get_by_label(label.replace("_", " "), exact=True).fill(str(text))

    def select(self, symbol):
        expect(self.page.get_by_role("button", name="New watchlist")).to_be_visible()
        self.page.keyboard.press("/")
        self.page.keyboard.type(symbol.lower())
        self.page.keyboard.press("Enter")
        expect(self.page.locator("#watchlist-search")).not_to_be_focused()
        expect(self.page.locator(".watchlist .selected b")).to_have_text(symbol)

    def draft(self, *options, key="b", symbol="INFY", **fields):
        self.select(symbol)
        self.page.keyboard.press(key)
        self.fill(self.ticket, *options, **fields)

    def send(self):
        self.ticket.locator("[type=submit]").click()

    def rows(self, table):
        return self.main.get_by_role("region", name=table, exact=True).locator("tbody tr[aria-rowindex]")
