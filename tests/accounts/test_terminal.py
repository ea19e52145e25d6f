import re
from urllib.parse import parse_qs, urlsplit

import pyotp
import pytest
from django.core import mail
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.db.models.functions import Now

from accounts import encrypted_mail, login_throttle, services, urls
from accounts.authentication import cookie_name
from accounts.models import App, Broker, RecoveryCode, RequestToken, ResetToken, User
from accounts.terminal import PublicView
from common.outbox.models import Message
from tests.accounts.support import JUNK, Caller, Program, Terminal, another_account, fresh_code

pytestmark = pytest.mark.django_db
NEW_PASSWORD = "a kite in a gale"
WRONG_CODE = "00000"


def mails():
    mail.outbox.clear()
    for message in Message.objects.filter(topic=encrypted_mail.TOPIC).order_by("pk"):
        encrypted_mail.send(message)
    return [{"to": each.to[0], "subject": each.subject, "body": each.body} for each in mail.outbox]


def mailed_token():
    return re.search(r"/app/reset#(\w+)", mails()[-1]["body"])[1]


def reset_token(account):
    Caller().data("POST", "/auth/password/reset", user_id=account.user_id, email="DC1@clients.example")
    return mailed_token()


def test_from_sign_in_to_sign_out(account, settings):
    settings.SESSION_COOKIE_SECURE = True
    terminal = Terminal()
    response = terminal.sign_in(account, user_id="dc1")
    cookie = response.cookies[cookie_name()]
    assert (cookie["httponly"], cookie["secure"], cookie["samesite"]) == (True, True, "Lax")
    assert response.headers["Cache-Control"] == "no-store"
    assert terminal.data("GET", "/auth/me") == response.json()["data"]
    assert terminal.data("GET", "/user/profile")["user_id"] == "DC1"
    copy = Caller(Cookie=f"{cookie_name()}={cookie.value}")
    assert copy.is_logged_in
    terminal.data("POST", "/auth/logout")
    assert copy.refusal("GET", "/auth/me") == (403, "INVALID_TOKEN")


def test_every_wrong_sign_in_gets_the_same_answer(account):
    User.objects.create_user("BOSS", password=account.password, is_staff=True)
    used = fresh_code(account)
    assert Terminal().sign_in(account, totp=used).status_code == 200
    attempts = [{"totp": used}, {"totp": WRONG_CODE}, {"password": "wrong"}, {"user_id": "DC9"}, {"user_id": "BOSS"}]
    (answer,) = {(reply.status_code, reply.text) for reply in (Terminal().sign_in(account, **x) for x in attempts)}
    assert answer[0] == 403


def test_a_write_needs_this_logins_csrf_token(account, terminal):
    for token in ("", "é", Terminal.of(account).headers["X-CSRF-Token"]):
        terminal.headers["X-CSRF-Token"] = token
        assert terminal.refusal("POST", "/auth/logout") == (403, "CSRF_FAILED")
    assert terminal.is_logged_in


def test_another_site_cannot_sign_a_browser_in(account, settings):
    for origin in ("http://elsewhere.example", "null"):
        assert Terminal(Origin=origin).sign_in(account).json()["code"] == "WRONG_ORIGIN"
    assert Terminal.of(account, Origin=settings.WEB_URL).is_logged_in


def test_an_api_token_can_use_no_security_or_app_route(account, program):
    tried = 0
    for route in urls.urlpatterns:
        path = re.sub("<.*>", "00000000-0000-0000-0000-000000000000", f"/{route.pattern}")
        if path.startswith(("/auth", "/apps")) and not issubclass(route.callback.cls, PublicView):
            tried += 1
            for method in ("GET", "POST", "PUT", "DELETE"):
                assert program.refusal(method, path, password=account.password) == (403, "TERMINAL_ONLY")
    assert tried == 11


def test_tokens_cookies_and_staff_sessions_do_not_stand_in_for_each_other(account, terminal, settings):
    assert not Caller(Cookie=f"{cookie_name()}={account.access_token}").is_logged_in
    token = terminal.browser.cookies[cookie_name()].value
    for header in (f"token {account.api_key}:{token}", f"token :{token}", f"cookie {token}"):
        assert not Caller(Authorization=header).is_logged_in
    assert settings.SESSION_COOKIE_NAME not in terminal.browser.cookies
    staff = Caller()
    staff.browser.force_login(User.objects.get())
    assert not staff.is_logged_in


def test_a_stranger_at_the_same_address_cannot_lock_out_a_known_browser(account, terminal):
    for _ in range(login_throttle.MAX_GUESSES):
        Terminal().sign_in(account, password="wrong")
    assert Terminal().sign_in(account).status_code == 429
    assert terminal.sign_in(account).status_code == 200


def test_a_thief_of_the_password_cannot_lock_the_client_out(account, terminal):
    code, *_ = terminal.data("POST", "/auth/recovery-codes", password=account.password)["recovery_codes"]
    for number in range(login_throttle.MAX_GUESSES):
        Terminal(f"127.0.1.{number}").sign_in(account, totp=WRONG_CODE)
    assert "guessing your TOTP" in mails()[-1]["subject"]
    assert Terminal().sign_in(account).status_code == 429
    assert terminal.sign_in(account).status_code == 200
    assert Terminal().sign_in(account, totp=code).status_code == 200


def test_neither_ipv6_nor_a_forged_header_gives_more_guesses(account):
    for number in range(login_throttle.MAX_GUESSES + 1):
        stranger = Terminal(f"2001:db8::{number + 1}", **{"X-Forwarded-For": f"203.0.113.{number}"})
        last = stranger.sign_in(account, password="wrong")
    assert last.status_code == 429


def test_enrolment_replaces_the_authenticator_only_once_confirmed(account, terminal):
    assert terminal.refusal("POST", "/auth/totp", password="wrong") == (403, "WRONG_PASSWORD")
    enrolment = terminal.data("POST", "/auth/totp", password=account.password)
    assert enrolment["qr"].startswith("data:image/svg+xml")
    assert parse_qs(urlsplit(enrolment["uri"]).query)["issuer"] == ["Kite Demo Broker"]
    new = pyotp.parse_uri(enrolment["uri"])
    assert Terminal().sign_in(account, totp=new.now()).status_code == 403
    assert Terminal().sign_in(account).status_code == 200
    assert terminal.refusal("POST", "/auth/totp/confirm", totp=WRONG_CODE) == (400, "INVALID_FIELD")

    code = new.now()
    assert len(terminal.data("POST", "/auth/totp/confirm", totp=code)["recovery_codes"]) == 10
    assert Terminal().sign_in(account, totp=code).status_code == 403
    assert Terminal().sign_in(account).status_code == 403
    assert Terminal().sign_in(account, totp=new.now()).status_code == 200


def test_a_recovery_code_works_once_with_its_own_password(account, terminal):
    old, *_ = terminal.data("POST", "/auth/recovery-codes", password=account.password)["recovery_codes"]
    code, *_ = terminal.data("POST", "/auth/recovery-codes", password=account.password)["recovery_codes"]
    assert code.replace("-", "") not in repr(list(RecoveryCode.objects.values()))
    assert Terminal().sign_in(account, totp=old).status_code == 403
    assert Terminal().sign_in(account, totp=code, password="wrong").status_code == 403
    assert Terminal().sign_in(another_account(), totp=code).status_code == 403
    assert Terminal().sign_in(account, totp=code.lower()).json()["data"]["recovery_codes_left"] == 9
    assert Terminal().sign_in(account, totp=code).status_code == 403


def test_a_stolen_cookie_gives_few_guesses_at_the_password(account, terminal):
    for _ in range(login_throttle.MAX_GUESSES):
        terminal.ask("POST", "/auth/recovery-codes", password="wrong")
    assert terminal.refusal("POST", "/auth/totp", password=account.password) == (429, "TOO_MANY_ATTEMPTS")
    assert Terminal.of(account).data("POST", "/auth/totp", password=account.password)


def test_changing_the_password_ends_the_other_logins(account, terminal, program):
    other, link = Terminal.of(account), reset_token(account)
    assert terminal.refusal("POST", "/auth/password", password="wrong", new_password=NEW_PASSWORD)[0] == 403
    assert terminal.refusal("POST", "/auth/password", password=account.password, new_password="password")[0] == 400
    assert other.is_logged_in
    terminal.data("POST", "/auth/password", password=account.password, new_password=NEW_PASSWORD)
    assert [each.is_logged_in for each in (terminal, other, program)] == [True, False, False]
    assert Caller().refusal("POST", "/auth/password/reset/check", token=link) == (400, "INVALID_LINK")
    assert other.sign_in(account).status_code == 403
    assert other.sign_in(account, password=NEW_PASSWORD).status_code == 200


def test_asking_for_a_reset_tells_nothing_and_cannot_flood_a_mailbox(account):
    for user_id, email in [("DC9", "dc1@clients.example"), ("DC1", "other@clients.example")]:
        assert Caller().data("POST", "/auth/password/reset", user_id=user_id, email=email) is True
    assert mails() == []
    first, *_ = [reset_token(account) for _ in range(6)]
    assert [mail["to"] for mail in mails()] == ["dc1@clients.example"] * 3
    assert Caller().data("POST", "/auth/password/reset/check", token=first) == {"user_id": "DC1", "enrolment": None}
    ResetToken.objects.update(expires_at=Now())
    assert Caller().refusal("POST", "/auth/password/reset/check", token=first) == (400, "INVALID_LINK")


def test_a_reset_needs_the_second_factor_works_once_and_ends_every_login(account, terminal, program):
    route, form = (
        ("POST", "/auth/password/reset/confirm"),
        {"token": reset_token(account), "new_password": NEW_PASSWORD},
    )
    assert Caller().refusal(*route, **form, totp=WRONG_CODE) == (403, "WRONG_CREDENTIALS")
    assert terminal.is_logged_in
    code = fresh_code(account)
    assert Caller().refusal(*route, **form | {"new_password": "short"}, totp=code) == (400, "INVALID_FIELD")
    assert Caller().data(*route, **form, totp=code) == {"recovery_codes": []}
    assert Caller().refusal(*route, **form, totp=fresh_code(account)) == (400, "INVALID_LINK")
    assert not terminal.is_logged_in
    assert not program.is_logged_in
    assert terminal.sign_in(account, password=NEW_PASSWORD).status_code == 200


def test_an_invited_client_chooses_a_password_and_enrols(account, terminal):
    call_command("invite_client", "dc1")
    assert not terminal.is_logged_in
    assert terminal.sign_in(account).status_code == 403
    route, form = ("POST", "/auth/password/reset/confirm"), {"token": mailed_token(), "new_password": NEW_PASSWORD}
    account.totp_secret = Caller().data("POST", "/auth/password/reset/check", **form)["enrolment"]["secret"]
    assert Caller().refusal(*route, **form, totp=WRONG_CODE) == (400, "INVALID_FIELD")
    assert len(Caller().data(*route, **form, totp=fresh_code(account))["recovery_codes"]) == 10
    assert terminal.sign_in(account, password=NEW_PASSWORD).status_code == 200


def test_logins_are_listed_and_ended_one_by_one_or_all_together(account, terminal, program):
    phone, stranger = Terminal.of(account, "2001:db8::7", **{"User-Agent": "Phone/1"}), Terminal.of(another_account())
    listed = {(each["kind"], each["address"]): each for each in terminal.data("GET", "/auth/logins")}
    assert {key: (each["app"], each["device"], each["current"]) for key, each in listed.items()} == {
        ("terminal", "127.0.0.1"): (None, "", True),
        ("terminal", "2001:db8::7"): (None, "Phone/1", False),
        ("api", ""): ("My app", "", False),
    }
    path = f"/auth/logins/{listed['terminal', '2001:db8::7']['id']}"
    assert stranger.refusal("DELETE", path) == (404, "LOGIN_NOT_FOUND")
    terminal.data("DELETE", path)
    assert [each.is_logged_in for each in (phone, terminal, program)] == [False, True, True]
    services.issue_request_token(app=App.objects.get(api_key=account.api_key))
    terminal.data("DELETE", "/auth/logins")
    assert [each.is_logged_in for each in (terminal, program, stranger)] == [False, False, True]
    assert not RequestToken.objects.exists()


def test_an_app_from_creation_to_deletion(account, terminal):
    made = terminal.data("POST", "/apps", name="<b>Bot</b>", redirect_url="http://127.0.0.1/", read_only="true")
    secret, path = made.pop("api_secret"), f"/apps/{made['api_key']}"
    assert list(made["limits"].values()) == [10, 10, 400, 5000, 1, 3, 10]
    assert terminal.data("GET", "/apps")[1] == made
    changed = terminal.data("PUT", path, static_ips="203.0.113.7, 2001:DB8::/32", tag_as_key="True")
    assert changed == made | {"static_ips": ["203.0.113.7", "2001:db8::/32"], "tag_as_key": True}
    assert terminal.data("PUT", path, static_ips="", read_only="false", tag_as_key="false") == made | {
        "read_only": False
    }

    account.api_key, account.access_token = made["api_key"], services.mint_token(app=App.objects.latest("id"))
    assert secret != terminal.data("POST", f"{path}/secret")["api_secret"] == App.objects.latest("id").api_secret
    assert Program(account).is_logged_in
    assert Terminal.of(another_account()).refusal("DELETE", path) == (404, "APP_NOT_FOUND")
    terminal.data("DELETE", path)
    assert not Program(account).is_logged_in


def test_a_client_cannot_raise_its_own_limits_or_have_endless_apps(account, terminal, monkeypatch):
    for field in ("orders_per_second", "algo_id", "may_renew"):
        assert terminal.refusal("PUT", f"/apps/{account.api_key}", **{field: "1"}) == (403, "BROKERS_SETTING")
    monkeypatch.setattr(services, "MAX_APPS", 1)
    assert terminal.refusal("POST", "/apps", name="Bot", redirect_url="http://127.0.0.1/") == (400, "TOO_MANY_APPS")


@pytest.mark.parametrize("junk", [*JUNK[:-1], "http://[", "10.0.0.1/8"], ids=range(len(JUNK) + 1))
def test_junk_is_refused(account, terminal, junk):
    anything = dict.fromkeys(("user_id", "email", "password", "new_password", "totp", "token"), junk)
    for route in ("login", "totp", "totp/confirm", "password", "password/reset", "password/reset/confirm"):
        assert terminal.refusal("POST", f"/auth/{route}", **anything)[0] in (400, 403)
    assert Terminal().sign_in(account, totp=junk).status_code in (400, 403)
    for field in ("redirect_url", "postback_url", "static_ips", "read_only"):
        response = terminal.ask("PUT", f"/apps/{account.api_key}", **{field: junk})
        assert (response.status_code, response.json()["message"].split("`")[1]) == (400, field)
    assert not Caller(Cookie=f"{cookie_name()}={junk}".encode().decode("latin-1")).is_logged_in


def test_the_broker_is_a_demo_until_it_is_named():
    assert "Demo" in Caller().data("GET", "/broker")["name"]
    assert Caller().refusal("GET", "/broker/logo")[0] == 404
    Broker(name="Example Securities").logo.save("logo.png", ContentFile(b"\x89PNG"))
    shown = Caller().data("GET", "/broker")
    assert shown["name"] == "Example Securities"
    assert Caller().ask("GET", shown["logo_url"]).content == b"\x89PNG"


def test_a_link_is_not_kept_where_a_reader_of_the_database_could_use_it(account):
    token = reset_token(account)
    assert token not in str(list(Message.objects.values()))
