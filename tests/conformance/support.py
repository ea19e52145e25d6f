import csv
import re
from functools import cache
from urllib.parse import parse_qs, urlsplit

import pyotp

from tests.stack.support import new_session
from tests.support import eventually


def proofs(account):
    return {"user_id": account.user_id, "password": account.password, "totp": pyotp.TOTP(account.totp_secret).now()}


def request_token(login_url, account):
    """What a person does with the login link."""
    with new_session() as browser:
        csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(login_url).text)[1]
        reply = browser.post(login_url, proofs(account) | {"csrfmiddlewaretoken": csrf}, allow_redirects=False)
    return parse_qs(urlsplit(reply.headers["Location"]).query)["request_token"][0]


def open_auction(market, seller):
    """The seller fails to deliver INFY, so the next day's market buys it in."""
    market.set_holding(seller.credentials.user_id, "NSE:INFY", 0)
    market.fill(seller.rest("SELL", 6, 1530))
    market.next_day()
    eventually(lambda: seller.get("/market/status")["venues"]["NSE"]["phase"] == "OPEN" and market.auctions())


@cache
def nifty_future(trader):
    rows = csv.DictReader(trader.call("GET", "/instruments/NFO").text.splitlines())
    return next(row["tradingsymbol"] for row in rows if (row["name"], row["instrument_type"]) == ("NIFTY", "FUT"))


def operations_of(document):
    return {
        f"{method.upper()} {path}": details
        for path, methods in document["paths"].items()
        for method, details in methods.items()
    }
