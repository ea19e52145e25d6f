"""Programs that log in as at Kite's website, and then use the enctoken or go on to a request token."""

from hashlib import sha256
from urllib.parse import parse_qs, urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from accounts import logins
from common.errors import TokenError
from tests.conformance.support import proofs
from tests.stack.support import new_session, order_updates


def give_password(browser, trader, **changes):
    form = {"user_id": trader.credentials.user_id.lower(), "password": trader.credentials.password}
    return browser.post(f"{trader.root}/api/login", form | changes).json()


def give_code(browser, trader, request_id, **changes):
    account = trader.credentials
    form = {"user_id": account.user_id, "request_id": request_id, "twofa_value": proofs(account)["totp"]}
    return browser.post(f"{trader.root}/api/twofa", form | changes).json()


@pytest.fixture(scope="module")
def signed_in(new_trader):
    browser, trader = new_session(), new_trader()
    assert give_code(browser, trader, give_password(browser, trader)["data"]["request_id"])["status"] == "success"
    return browser, trader


@pytest.mark.parametrize("page", ["login", "finish"])
def test_the_cookie_leads_to_an_access_token_for_its_own_app_only(stack, signed_in, page):
    browser, trader = signed_in
    key, secret = trader.credentials.api_key, trader.credentials.api_secret
    landed = browser.get(f"{stack.demo.web}/connect/{page}?v=3&api_key={key}&skip_session=true").url
    (token,) = parse_qs(urlsplit(landed).query)["request_token"]
    form = {"api_key": key, "request_token": token, "checksum": sha256(f"{key}{token}{secret}".encode()).hexdigest()}
    assert trader.data("POST", "/session/token", data=form)["user_id"] == trader.credentials.user_id
    anothers = browser.get(f"{stack.demo.web}/connect/{page}?api_key={stack.demo.clients[0].api_key}")
    assert "request_token" not in anothers.url


def test_the_enctoken_reads_trades_and_opens_a_ticker(stack, signed_in):
    browser, trader = signed_in
    token, user_id, program = browser.cookies["enctoken"], browser.cookies["user_id"], new_session()
    program.headers["Authorization"] = f"enctoken {token}"
    assert program.get(f"{stack.demo.web}/oms/user/profile").json()["data"]["user_id"] == user_id
    for query in (f"api_key=kitefront&enctoken={token}", f"api_key=kitefront&access_token={token}&user_id={user_id}"):
        with connect(f"{stack.demo.ticker}/?{query}", proxy=None) as socket:
            order_id = program.post(f"{stack.demo.web}/oms/orders/regular", trader.form()).json()["data"]["order_id"]
            assert any(update["order_id"] == order_id for update in order_updates(socket))
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"{stack.demo.ticker}/?enctoken={trader.credentials.access_token}", proxy=None)


def test_no_authorization_header_lets_a_cookie_skip_its_csrf_token(trader):
    browser = new_session()
    assert browser.post(f"{trader.root}/auth/login", proofs(trader.credentials)).ok
    for header in (None, "Basic dXNlcjpwYXNz", "enctoken wrong"):
        reply = browser.post(f"{trader.root}/orders/regular", trader.form(), headers={"Authorization": header})
        assert reply.status_code == 403
    assert trader.get("/orders") == []


def test_neither_step_can_be_skipped(trader, new_trader):
    browser, other = new_session(), new_trader()
    assert give_password(browser, trader, password="wrong")["code"] == "WRONG_CREDENTIALS"
    anothers = give_password(browser, other)["data"]["request_id"]
    for request_id in (anothers, trader.credentials.user_id):
        assert give_code(browser, trader, request_id)["code"] == "INVALID_REQUEST_ID"
    assert give_code(browser, other, anothers, twofa_value="12345x")["code"] == "WRONG_CREDENTIALS"
    assert "enctoken" not in browser.cookies


def test_a_deployment_takes_no_enctoken(settings):
    assert logins.parse("enctoken abc") == logins.parse(logins.cookie("abc"))
    settings.SANDBOX = False
    with pytest.raises(TokenError):
        logins.parse("enctoken abc")
