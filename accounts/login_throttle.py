"""Throttles sign-in attempts, so that guessing is useless and yet cannot lock a client out.

A browser in which the client has signed in before has counts of its own, which no stranger can use up.
"""

import math
import secrets
from datetime import timedelta
from ipaddress import IPv6Address, ip_network

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

from accounts.callers import caller_of, parse_address
from accounts.models import Guesses, User
from common.errors import ApiError

MAX_GUESSES = 10
GUESS_WINDOW = timedelta(minutes=15)
BROWSER_MEMORY = timedelta(days=365)


class TooManyAttemptsError(ApiError):
    status = 429


@transaction.atomic
def count(key: str, limit: int = MAX_GUESSES) -> int:
    """Counts an attempt and returns how many are left. Call it before the check, so parallel guesses all count."""
    now = timezone.now()
    guesses, _ = Guesses.objects.select_for_update().get_or_create(key=key, defaults={"expires_at": now})
    if guesses.count == 0 or guesses.expires_at <= now:
        guesses.count, guesses.expires_at = 0, now + GUESS_WINDOW
    if guesses.count >= limit:
        minutes = math.ceil((guesses.expires_at - now) / timedelta(minutes=1))
        raise TooManyAttemptsError("TOO_MANY_ATTEMPTS", f"Too many failed attempts. Try again in {minutes} min.")
    guesses.count += 1
    guesses.save()
    return limit - guesses.count


def forget(*keys: str) -> None:
    Guesses.objects.filter(key__in=keys).delete()


def network_of(request: HttpRequest) -> str:
    """Returns the caller's IPv4 address or IPv6 /64, since one subscriber has a whole /64."""
    address = parse_address(caller_of(request).address)
    return str(ip_network((address, 64), strict=False) if isinstance(address, IPv6Address) else address)


def known_browser(request: HttpRequest, user: User) -> str:
    """Returns the id of a browser in which the user has signed in since the last password change, or ""."""
    return request.get_signed_cookie(_cookie_name(), "", _salt(user), BROWSER_MEMORY) or ""


def remember_browser(response: HttpResponseBase, user: User) -> None:
    response.set_signed_cookie(
        _cookie_name(),
        secrets.token_hex(8),
        _salt(user),
        max_age=BROWSER_MEMORY,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def _cookie_name() -> str:
    return f"{settings.NAMESPACE}_browser"


def _salt(user: User) -> str:
    return f"{user.pk} {user.password_set_at.timestamp()}"
