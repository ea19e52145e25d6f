"""Start-up checks that refuse a missing or weak secret, or a deployment that still has a demo's addresses."""

import base64
import sys
from collections.abc import Iterator
from ipaddress import ip_network
from urllib.parse import urlsplit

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
    if not settings.SANDBOX and not _is_https_origin(settings.WEB_URL):
        yield "KITE_WEB_URL must be where clients open the terminal, such as https://broker.example."
    yield from _proxy_problems()


def _is_https_origin(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return bool(parts.hostname) and url.removesuffix("/") == f"https://{parts.netloc}"


def _proxy_problems() -> Iterator[str]:
    """Checks KITE_TRUSTED_PROXIES. HTTPS ends at a proxy, and unless it is trusted every caller has its address."""
    if not settings.SANDBOX and not settings.TRUSTED_PROXIES:
        yield "KITE_TRUSTED_PROXIES must give the address of the proxy in front, such as 127.0.0.1."
    for text in settings.TRUSTED_PROXIES:
        try:
            if ip_network(text.strip()).prefixlen == 0:
                yield f"KITE_TRUSTED_PROXIES holds {text}, which would let any caller choose its own address."
        except ValueError:
            yield f"KITE_TRUSTED_PROXIES holds {text!r}, which is not an address or a network such as 10.0.0.0/24."


def _is_weak(secret: str, shortest: int) -> bool:
    """Whether a secret is too short, has too few distinct characters, or repeats a phrase."""
    is_repeated = secret[: shortest // 4] in secret[1:]
    return len(secret) < shortest or len(set(secret)) < FEWEST_CHARACTERS or is_repeated


def _is_fernet_key(key: str) -> bool:
    try:
        raw = base64.urlsafe_b64decode(key)
    except ValueError:
        return False
    return len(raw) == FERNET_BYTES and len(set(raw)) >= FEWEST_CHARACTERS
