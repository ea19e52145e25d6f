from urllib.parse import urlencode

import pyotp
from django.test import Client

from accounts.models import Authenticator
from backoffice.onboarding import open_account
from common.http.hot import Request

JUNK = ["\0", "a\0b", "é" * 20, "x" * 5000, "१२३४५६", "' OR 1=1 --", ""]


class Caller:
    def __init__(self, address="127.0.0.1", **headers):
        self.browser = Client(enforce_csrf_checks=True, REMOTE_ADDR=address)
        self.headers = headers

    def ask(self, method, path, /, **fields):
        form = urlencode(fields, doseq=True)
        if method in ("GET", "DELETE"):
            return self.browser.generic(method, f"{path}?{form}", headers=self.headers)
        return self.browser.generic(method, path, form, "application/x-www-form-urlencoded", headers=self.headers)

    def data(self, method, path, /, **fields):
        response = self.ask(method, path, **fields)
        assert response.status_code == 200, response.text
        return response.json()["data"]

    def refusal(self, method, path, /, **fields):
        response = self.ask(method, path, **fields)
        return response.status_code, response.json().get("code")

    @property
    def is_logged_in(self):
        return self.ask("GET", "/user/profile").status_code == 200


class Program(Caller):
    def __init__(self, account, address="127.0.0.1"):
        super().__init__(address, Authorization=account.authorization)


class Terminal(Caller):
    @classmethod
    def of(cls, account, address="127.0.0.1", **headers):
        terminal = cls(address, **headers)
        assert terminal.sign_in(account).status_code == 200
        return terminal

    def sign_in(self, account, **typed):
        form = {"user_id": account.user_id, "password": account.password} | typed
        response = self.ask("POST", "/auth/login", **{"totp": typed.get("totp") or fresh_code(account)} | form)
        if response.status_code == 200:
            self.headers["X-CSRF-Token"] = response.json()["data"]["csrf_token"]
        return response


def hot_request(method, path, address="127.0.0.1", **headers):
    pairs = [(name.lower().encode(), text.encode()) for name, text in headers.items()]
    scope = {"method": method, "path": path, "client": (address, 1), "headers": pairs, "query_string": b""}
    return Request(scope, dict(pairs), b"")


def fresh_code(account):
    """As if 30 seconds had passed since the last was used."""
    Authenticator.objects.update(last_step=-1)
    return pyotp.TOTP(account.totp_secret).now()


def another_account(**changes):
    return open_account(client_id="DC2", name="Demo Client 2", cash_paise=0, **changes)
