import hashlib
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import pyotp
import pytest
from cryptography.fernet import Fernet
from django.db import connection
from django.db.models.functions import Now
from django.test import Client as Browser

from accounts import login_throttle, services
from accounts.models import AccessToken, App, Authenticator, Guesses, RequestToken, User
from backoffice.onboarding import open_account
from common.clock import IST
from common.errors import TokenError
from ledger.models import BankAccount
from sandbox.population import made_up_details
from tests.accounts.support import JUNK, Caller, Program, another_account

pytestmark = pytest.mark.django_db
FORM = "application/x-www-form-urlencoded"


def sign_in(account, link=(), address="127.0.0.1", **typed):
    form = {"user_id": account.user_id, "password": account.password, "totp": pyotp.TOTP(account.totp_secret).now()}
    query = urlencode({"v": 3, "api_key": account.api_key, **dict(link)})
    return Browser().post(f"/connect/login?{query}", form | typed, REMOTE_ADDR=address)


def request_token(account):
    return services.issue_request_token(app=App.objects.get(api_key=account.api_key))


def checksum(account, token):
    return hashlib.sha256((account.api_key + token + account.api_secret).encode()).hexdigest()


def exchange(account, token, **changes):
    form = {"api_key": account.api_key, "request_token": token, "checksum": checksum(account, token)} | changes
    return Browser().post("/session/token", urlencode(form), FORM, headers={"Authorization": "token KEY:null"})


def profile(api_key, access_token):
    return Browser().get("/user/profile", headers={"Authorization": f"token {api_key}:{access_token}"})


def logout(api_key, access_token):
    return Browser().delete(f"/session/token?{urlencode({'api_key': api_key, 'access_token': access_token})}")


def refusal(response):
    return response.status_code, response.json()["error_type"], response.json()["code"]


def test_from_the_login_page_to_logout(account):
    response = sign_in(account, {"redirect_params": "next=a%26b&request_token=planted"}, user_id=" dc1 ")
    url = urlsplit(response.headers["Location"])
    *pairs, (name, token) = parse_qsl(url.query)
    assert (url.netloc, url.path, name) == ("127.0.0.1", "/back", "request_token")
    assert pairs == [("a", "1"), ("next", "a&b"), ("action", "login"), ("status", "success")]

    session = exchange(account, token).json()["data"]
    assert len(session["login_time"]) == 19
    keys = account.api_key, session["access_token"]
    assert profile(*keys).json()["data"]["user_name"] == "Demo Client 1"
    assert logout(*keys).json() == {"status": "success", "data": True}
    assert refusal(profile(*keys)) == refusal(logout(*keys)) == (403, "TokenException", "INVALID_TOKEN")
    assert profile(account.api_key, account.access_token).status_code == 200


def shape(value):
    match value:
        case dict():
            return {name: shape(each) for name, each in value.items()}
        case list():
            return [shape(each) for each in value[:1]]
    return type(value)


@pytest.fixture
def detailed():
    account = another_account(details=made_up_details(2)._replace(segments=["NSE"], has_ddpi=False))
    BankAccount.objects.create(client_id="DC2", ifsc="DEMO0000001", number="000012345678", verified_at=Now())
    return account


def test_replies_have_the_keys_and_types_of_kites_samples(detailed, shared):
    for name, response in {
        "generate_session": exchange(detailed, request_token(detailed)),
        "profile": Program(detailed).ask("GET", "/user/profile"),
        "full_profile": Program(detailed).ask("GET", "/user/profile/full"),
        "session_logout": logout(detailed.api_key, detailed.access_token),
    }.items():
        assert shape(response.json()) == shape(json.loads(shared(f"reference/kite-samples/{name}.json").read_text()))


def test_the_full_profile_masks_the_clients_details(detailed):
    full = Program(detailed).data("GET", "/user/profile/full")
    assert (full["pan"], full["phone"], full["bank_accounts"][0]["account"]) == ("*002X", "*0002", "*5678")
    assert (full["exchanges"], full["dp_ids"], full["meta"]["poa"]) == (["NSE"], ["0000000000000002"], "consent")
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM accounts_client")
        assert "DEMOX" not in repr(cursor.fetchall())


def renew(account, token, **changes):
    form = {"api_key": account.api_key, "refresh_token": token, "checksum": checksum(account, token)} | changes
    return Caller(Authorization="token KEY:null").ask("POST", "/session/refresh_token", **form)


def test_only_an_approved_app_renews_its_token(account):
    assert exchange(account, request_token(account)).json()["data"]["refresh_token"] == ""
    App.objects.update(may_renew=True)
    first = exchange(account, request_token(account)).json()["data"]
    token = first["refresh_token"]
    assert refusal(renew(account, token, checksum="0" * 64))[2] == "INVALID_CHECKSUM"
    assert refusal(renew(another_account(), token))[2] == "INVALID_REFRESH_TOKEN"
    second = renew(account, token).json()["data"]
    assert (second["user_id"], second["refresh_token"]) == ("DC1", token)
    assert [profile(account.api_key, each["access_token"]).status_code for each in (first, second)] == [403, 200]
    App.objects.update(may_renew=False)
    assert refusal(renew(account, token)) == (403, "TokenException", "INVALID_REFRESH_TOKEN")


@pytest.mark.parametrize("how", ["by the app", "one login", "everywhere"])
def test_ending_a_refresh_token_ends_its_access_token(account, terminal, how):
    App.objects.update(may_renew=True)
    session = exchange(account, request_token(account)).json()["data"]
    newest, *others = terminal.data("GET", "/auth/logins")
    assert len(others) == 2
    if how == "by the app":
        query = {"api_key": account.api_key, "access_token": "null", "refresh_token": session["refresh_token"]}
        assert Caller().data("DELETE", "/session/token", **query) is True
    else:
        terminal.data("DELETE", "/auth/logins" if how == "everywhere" else f"/auth/logins/{newest['id']}")
    assert renew(account, session["refresh_token"]).status_code == 403
    assert profile(account.api_key, session["access_token"]).status_code == 403


def test_the_documented_script_logs_in(live_server, account):
    page = (Path(__file__).parents[2] / "docs/trading/login.md").read_text()
    script = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], script)
    secrets = (account.api_key, account.api_secret, account.user_id, account.password, account.totp_secret)
    assert profile(account.api_key, script["log_in"](live_server.url, *secrets)).status_code == 200


def test_the_form_needs_its_csrf_token(account):
    response = Browser(enforce_csrf_checks=True).post(f"/connect/login?api_key={account.api_key}")
    assert response.status_code == 403
    assert "Open the login link again" in response.text


def test_typed_markup_stays_text_and_the_password_is_not_echoed(account):
    page = sign_in(account, user_id='"><B>').text
    assert "&quot;&gt;&lt;B&gt;" in page
    assert account.password not in page


def test_each_factor_is_needed(account):
    other = open_account(client_id="DC2", name="Demo Client 2", cash_paise=0)
    for response in (
        sign_in(account, password="wrong"),
        sign_in(account, user_id="DC2"),
        sign_in(account, totp=pyotp.TOTP(account.totp_secret).at(time.time() - 90)),
        sign_in(other, {"api_key": account.api_key}),
    ):
        assert response.status_code == 403
        assert "password or TOTP is wrong" in response.text
    assert not RequestToken.objects.exists()


def test_a_totp_works_once(account):
    code = pyotp.TOTP(account.totp_secret).now()
    read_before = Authenticator.objects.get()
    assert sign_in(account, totp=f"{code[:3]} {code[3:]}").status_code == 302
    assert sign_in(account, totp=code).status_code == 403
    assert not read_before.verify_token(code)


def test_guessing_passwords_stops_only_that_address_and_only_for_a_while(account):
    statuses = [
        sign_in(account, password="wrong", address="127.0.0.2").status_code for _ in range(login_throttle.MAX_GUESSES)
    ]
    assert set(statuses) == {403}
    assert sign_in(account, address="127.0.0.2").status_code == 429
    assert sign_in(account).status_code == 302
    Guesses.objects.update(expires_at=datetime.now(UTC))
    assert sign_in(account, password="wrong", address="127.0.0.2").status_code == 403


def test_guessing_codes_is_limited_across_addresses(account):
    stale = pyotp.TOTP(account.totp_secret).at(time.time() - 90)
    for number in range(login_throttle.MAX_GUESSES):
        sign_in(account, totp=stale, address=f"127.0.1.{number}")
    assert sign_in(account).status_code == 429


def test_a_deactivated_client_is_shut_out(account):
    token = request_token(account)
    User.objects.update(is_active=False)
    responses = sign_in(account), exchange(account, token), profile(account.api_key, account.access_token)
    assert [response.status_code for response in responses] == [403] * 3


def test_a_request_token_needs_its_own_apps_checksum_and_works_once(account):
    other = open_account(client_id="DC2", name="Demo Client 2", cash_paise=0)
    token = request_token(account)
    assert refusal(exchange(account, token, checksum="0" * 64)) == (403, "TokenException", "INVALID_CHECKSUM")
    assert refusal(exchange(other, token)) == (403, "TokenException", "INVALID_REQUEST_TOKEN")
    assert exchange(account, token).status_code == 200
    assert exchange(account, token).json()["message"] == "Token is invalid or has expired."


@pytest.mark.django_db(transaction=True)
def test_a_raced_request_token_works_once(account):
    token = request_token(account)

    def attempt(_):
        try:
            return services.exchange_request_token(
                api_key=account.api_key, request_token=token, checksum=checksum(account, token)
            )
        except TokenError:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert sum(result is not None for result in pool.map(attempt, range(8))) == 1


def test_expired_tokens_are_refused_and_then_deleted(account):
    token = request_token(account)
    RequestToken.objects.update(expires_at=Now())
    AccessToken.objects.update(expires_at=Now())
    fresh = services.mint_token(app=App.objects.get())
    assert exchange(account, token).status_code == profile(account.api_key, account.access_token).status_code == 403
    services.delete_expired()
    assert (RequestToken.objects.count(), AccessToken.objects.count()) == (0, 1)
    assert profile(account.api_key, fresh).status_code == 200


@pytest.mark.parametrize("issued", ["2027-01-04T00:01+05:30", "2027-01-04T23:59+05:30", "2027-01-03T19:00+00:00"])
def test_a_token_dies_at_six_the_next_morning(issued):
    assert services.access_token_expiry(datetime.fromisoformat(issued)) == datetime(2027, 1, 5, 6, tzinfo=IST)


@pytest.mark.parametrize("junk", JUNK, ids=range(len(JUNK)))
def test_junk_is_refused(account, junk):
    responses = [
        *(sign_in(account, **{field: junk}) for field in ("user_id", "password", "totp")),
        sign_in(account, {"api_key": junk}),
        *(exchange(account, "x", **{field: junk}) for field in ("api_key", "request_token", "checksum")),
        logout(junk, account.access_token),
        logout(account.api_key, junk),
        profile(junk, account.access_token),
        profile(account.api_key, junk),
    ]
    assert {response.status_code for response in responses} <= {400, 403}


@pytest.mark.parametrize("path", ["/connect/login", "/session/token"])
def test_a_charset_cannot_smuggle_in_half_a_character(path, client):
    response = client.generic("POST", f"{path}?api_key=%2B2AA-", "api_key=%2B2AA-", f"{FORM}; charset=utf-7")
    assert response.status_code == 400


def test_other_refusals(account, client):
    assert refusal(client.get("/user/profile")) == (403, "TokenException", "INVALID_TOKEN")
    assert refusal(client.post("/session/token", "", FORM)) == (400, "InputException", "MISSING_FIELD")
    assert client.get("/session/token").json()["code"] == "METHOD_NOT_ALLOWED"
    assert sign_in(account, {"redirect_params": "a=" + "é" * 1000}).status_code == 400


def test_nothing_secret_is_stored_in_the_clear():
    account = open_account(client_id="DC1", name="Demo Client 1", cash_paise=0)
    secrets = account.password, account.totp_secret, account.api_secret, account.access_token, request_token(account)
    with connection.cursor() as cursor:
        stored = ""
        for model in (User, Authenticator, App, AccessToken, RequestToken):
            cursor.execute(f"SELECT * FROM {model._meta.db_table}")
            stored += repr(cursor.fetchall())
    assert "argon2id" in stored
    assert [secret for secret in secrets if secret in stored] == []


def test_an_encryption_key_can_be_replaced(account, settings):
    new_key = Fernet.generate_key().decode()
    settings.ENCRYPTION_KEYS = [new_key, *settings.ENCRYPTION_KEYS]
    App.objects.get().save()
    settings.ENCRYPTION_KEYS = [new_key]
    assert App.objects.get().api_secret == account.api_secret
