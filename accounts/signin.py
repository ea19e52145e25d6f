"""Checking a password and a second factor."""

from django.contrib.auth.hashers import make_password
from django.http import HttpRequest

from accounts import login_throttle, second_factor, security_mail
from accounts.models import Client
from common.errors import TokenError


def sign_in(request: HttpRequest, *, user_id: str, password: str, totp: str, only: Client | None = None) -> Client:
    """Checks a user ID, password and TOTP, and that the client is `only`. An error does not say which was wrong.

    Passwords are counted per address. Codes are counted per client, but only after the right password, and a
    recovery code is too long to guess and is not counted at all.
    """
    client, password_key = _check_password(request, user_id, password, only)
    check_code(request, client, totp)
    login_throttle.forget(password_key)
    return client


def check_password(request: HttpRequest, *, user_id: str, password: str) -> Client:
    """The first half of a sign-in that is made in two requests. `check_code` is the second."""
    client, password_key = _check_password(request, user_id, password, None)
    login_throttle.forget(password_key)
    return client


def check_code(request: HttpRequest, client: Client, code: str) -> None:
    verify_second_factor(client, code, f"totp:{client.id}:{login_throttle.known_browser(request, client.user)}")


def _check_password(request: HttpRequest, user_id: str, password: str, only: Client | None) -> tuple[Client, str]:
    """Returns the client, and the key under which this guess was counted."""
    client = Client.objects.select_related("user").filter(id=user_id).first()
    if only is not None and client != only:
        client = None
    browser = login_throttle.known_browser(request, client.user) if client else ""
    password_key = f"password:{user_id}:{browser or login_throttle.network_of(request)}"
    login_throttle.count(password_key)
    if client is None:
        make_password(password)  # so that the time taken does not tell which user IDs exist
    if client is None or not (client.user.check_password(password) and client.user.is_active):
        raise wrong_credentials()
    return client, password_key


def verify_second_factor(client: Client, code: str, key: str) -> None:
    if second_factor.use_recovery_code(client.user, code):
        security_mail.warn(client, "One of your recovery codes was used")
        return
    left = login_throttle.count(key)
    if not second_factor.use_totp(client.user, code):
        if not left:
            security_mail.warn(client, "Someone who has your password or a reset link is guessing your TOTP")
        raise wrong_credentials()
    login_throttle.forget(key)


def wrong_credentials() -> TokenError:
    return TokenError(
        "WRONG_CREDENTIALS",
        "The user ID, password or TOTP is wrong. A TOTP works once: if you have just used it, wait for the next.",
    )
