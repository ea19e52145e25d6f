"""No process serves with a missing or weak secret."""

import base64
import sys
from collections.abc import Iterator

from django.conf import settings

SHORTEST_KEY = 50
SHORTEST_PAYMENT_SECRET = 32
FEWEST_CHARACTERS = 9
FERNET_BYTES = 32
_MAKE = "python3 -c 'import secrets; print(secrets.token_urlsafe(48))'"
_MAKE_FERNET = "python3 -c 'import base64, os; print(base64.urlsafe_b64encode(os.urandom(32)).decode())'"


def refuse_if_unsafe() -> None:
    if problems := list(_problems()):
        sys.exit("\n".join(problems))


def _problems() -> Iterator[str]:
    if not settings.IS_CONFIGURED:
        yield (
            f"No demo is running in {settings.DATA_DIR}: start one with the `demo` command, "
            "point KITE_DATA_DIR at one, or set KITE_SECRET_KEY and the other settings of a deployment."
        )
        return
    if _is_weak(settings.SECRET_KEY, SHORTEST_KEY) or settings.SECRET_KEY.startswith("django-insecure-"):
        yield f"KITE_SECRET_KEY must be {SHORTEST_KEY} or more random characters. Make one with: {_MAKE}"
    if not settings.ENCRYPTION_KEYS or not all(map(_is_fernet_key, settings.ENCRYPTION_KEYS)):
        yield f"KITE_ENCRYPTION_KEYS must be one or more random Fernet keys. Make one with: {_MAKE_FERNET}"
    if settings.PAYMENT_SECRET and _is_weak(settings.PAYMENT_SECRET, SHORTEST_PAYMENT_SECRET):
        yield f"KITE_PAYMENT_SECRET must be {SHORTEST_PAYMENT_SECRET} or more random characters, or not be set."


def _is_weak(secret: str, shortest: int) -> bool:
    """Too short, too few different characters, or a phrase typed over and over."""
    is_repeated = secret[: shortest // 4] in secret[1:]
    return len(secret) < shortest or len(set(secret)) < FEWEST_CHARACTERS or is_repeated


def _is_fernet_key(key: str) -> bool:
    try:
        raw = base64.urlsafe_b64decode(key)
    except ValueError:
        return False
    return len(raw) == FERNET_BYTES and len(set(raw)) >= FEWEST_CHARACTERS
