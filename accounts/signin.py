"""Checking a password and a TOTP, at a pace that makes guessing useless."""

import math
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.models import Authenticator, Client, Guesses
from common.errors import ApiError, TokenError

MAX_GUESSES = 10
GUESS_WINDOW = timedelta(minutes=15)


def sign_in(client: Client, *, user_id: str, password: str, totp: str, address: str) -> None:
    """Raises unless all three are the client's. A refusal does not say which was wrong.

    Passwords are counted per address, so a stranger cannot lock a client out. Codes are counted per client, but
    only after the right password.
    """
    wrong = TokenError(
        "WRONG_CREDENTIALS",
        "The user ID, password or TOTP is wrong. A TOTP works once: if you have just used it, wait for the next.",
    )
    password_key, totp_key = f"password:{client.id}:{address}", f"totp:{client.id}"
    _count_guess(password_key)
    if not (client.user.check_password(password) and user_id == client.id and client.user.is_active):
        raise wrong
    _count_guess(totp_key)
    if not any(device.verify_token(totp) for device in Authenticator.objects.devices_for_user(client.user, True)):
        raise wrong
    Guesses.objects.filter(key__in=[password_key, totp_key]).delete()


@transaction.atomic
def _count_guess(key: str) -> None:
    """Counted before it is checked, so that guesses sent together do not all slip under the limit."""
    now = timezone.now()
    guesses, _ = Guesses.objects.select_for_update().get_or_create(key=key, defaults={"expires_at": now})
    if guesses.count == 0 or guesses.expires_at <= now:
        guesses.count, guesses.expires_at = 0, now + GUESS_WINDOW
    if guesses.count >= MAX_GUESSES:
        minutes = math.ceil((guesses.expires_at - now) / timedelta(minutes=1))
        raise ApiError("TOO_MANY_ATTEMPTS", f"Too many failed attempts. Try again in {minutes} min.", status=429)
    guesses.count += 1
    guesses.save()
