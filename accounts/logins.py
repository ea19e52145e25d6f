"""Looks up in Postgres the login that an access token belongs to."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from django.conf import settings
from django.db import connection
from django.utils import timezone

from accounts.callers import Networks, networks
from accounts.encryption import digest
from accounts.limits import KITE_LIMITS, TERMINAL_ORDERS, TERMINAL_READS, OrderLimits, ReadLimits
from accounts.models import AccessToken
from common.errors import TokenError

TERMINAL_APP_ID = 0
# What Kite's website calls its token. A sandbox gives a program a terminal's token under this name.
ENCTOKEN = "enctoken"

_PROOF = re.compile(r"(?:(?i:token) ([\w-]{1,64}):|\ncookie )([\w-]{1,64})", re.ASCII)
_APP_FIELDS = ("id", "api_key", "postback_url", "read_only", "static_ips", "algo_id", "tag_as_key", *KITE_LIMITS)


class Credential(NamedTuple):
    api_key: str  # empty for the terminal
    token_digest: str


class Login(msgspec.Struct, frozen=True, gc=False):
    client_id: str
    app_id: int
    wants_postbacks: bool
    credential: Credential
    expires_s: float  # Unix time
    order_limits: OrderLimits = TERMINAL_ORDERS
    read_limits: ReadLimits = TERMINAL_READS
    algo_id: str = ""
    tag_as_key: bool = False
    read_only: bool = False
    static_ips: Networks = ()

    @property
    def is_terminal(self) -> bool:
        return self.app_id == TERMINAL_APP_ID

    @property
    def csrf_token(self) -> str:
        return digest(f"csrf {self.credential.token_digest}")


def bad_token() -> TokenError:
    return TokenError("INVALID_TOKEN", "Incorrect `api_key` or `access_token`.")


def header(api_key: str, access_token: str) -> str:
    return f"token {api_key}:{access_token}"


def cookie(token: str) -> str:
    """Formats a cookie's token for `parse`. No header holds a line break, so none can pass for a cookie."""
    return f"\ncookie {token}"


def parse(proof: str) -> Credential:
    """Parses what `header` or `cookie` returns or, in a sandbox, the header `enctoken TOKEN`."""
    scheme, _, token = proof.partition(" ")
    if scheme == ENCTOKEN and settings.SANDBOX:
        proof = cookie(token)
    match = _PROOF.fullmatch(proof)
    if match is None:
        raise bad_token()
    return Credential(match[1] or "", digest(match[2]))


def find(credentials: Collection[Credential]) -> dict[Credential, Login]:
    """Returns the logins of the credentials that are valid now, in one query."""
    rows = AccessToken.objects.filter(
        digest__in=[credential.token_digest for credential in credentials],
        expires_at__gt=timezone.now(),
        client__user__is_active=True,
    ).values("digest", "client_id", "expires_at", *(f"app__{field}" for field in _APP_FIELDS))
    return {login.credential: login for login in map(_login, rows)}


def _login(row: dict[str, Any]) -> Login:
    credential, expires_s = Credential(row["app__api_key"] or "", row["digest"]), row["expires_at"].timestamp()
    if row["app__id"] is None:
        return Login(row["client_id"], TERMINAL_APP_ID, False, credential, expires_s)
    return Login(
        row["client_id"],
        row["app__id"],
        bool(row["app__postback_url"]),
        credential,
        expires_s,
        *_limits(**{name: row[f"app__{name}"] for name in KITE_LIMITS}),
        algo_id=row["app__algo_id"],
        tag_as_key=row["app__tag_as_key"],
        read_only=row["app__read_only"],
        static_ips=networks(*row["app__static_ips"]),
    )


@lru_cache(maxsize=1024)
def _limits(**app: int) -> tuple[OrderLimits, ReadLimits]:
    """Builds an app's limits. They are shared, because nearly all apps have the same and many logins are cached."""
    return (
        OrderLimits(app["orders_per_second"], app["order_burst"], app["orders_per_minute"], app["orders_per_day"]),
        ReadLimits(app["quotes_per_second"], app["historical_per_second"], app["others_per_second"]),
    )


def require(proof: str) -> Login:
    credential = parse(proof)
    login = find([credential]).get(credential)
    if login is None:
        raise bad_token()
    return login


def changes_since(snapshot: str | None) -> tuple[str, list[str]]:
    """Returns a new snapshot, and the clients whose logins were changed by a transaction the old one could not see.

    A timestamp would miss a transaction that commits long after it wrote. A snapshot misses none, and needs no clock.
    """
    with connection.cursor() as cursor:
        cursor.execute(
            """
            SELECT txid_current_snapshot()::text, ARRAY(
                SELECT client_id FROM accounts_loginchange
                WHERE transaction_id >= txid_snapshot_xmin(%(seen)s::txid_snapshot)
                AND NOT txid_visible_in_snapshot(transaction_id, %(seen)s::txid_snapshot)
            )
            """,
            {"seen": snapshot},
        )
        latest, client_ids = cursor.fetchone()
    return latest, client_ids
