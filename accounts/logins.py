"""What an access token stands for, according to Postgres."""

import re
from collections.abc import Collection
from typing import NamedTuple

import msgspec
from django.db import connection
from django.utils import timezone

from accounts.encryption import digest
from accounts.models import AccessToken
from common.errors import TokenError

_AUTHORIZATION = re.compile(r"(?i:token) ([\w-]{1,64}):([\w-]{1,64})", re.ASCII)


class Credential(NamedTuple):
    api_key: str
    token_digest: str


class Login(msgspec.Struct, frozen=True, gc=False):
    client_id: str
    app_id: int
    wants_postbacks: bool
    credential: Credential
    expires_s: float  # Unix time


def bad_token() -> TokenError:
    return TokenError("INVALID_TOKEN", "Incorrect `api_key` or `access_token`.")


def header(api_key: str, access_token: str) -> str:
    return f"token {api_key}:{access_token}"


def parse(authorization: str) -> Credential:
    match = _AUTHORIZATION.fullmatch(authorization)
    if match is None:
        raise bad_token()
    return Credential(match[1], digest(match[2]))


def find(credentials: Collection[Credential]) -> dict[Credential, Login]:
    """The logins of those credentials that are good now, in one query."""
    rows = AccessToken.objects.filter(
        digest__in=[credential.token_digest for credential in credentials],
        expires_at__gt=timezone.now(),
        client__user__is_active=True,
    ).values_list("app__api_key", "digest", "client_id", "app_id", "app__postback_url", "expires_at")
    logins = [
        Login(client_id, app_id, bool(postback_url), Credential(api_key, token_digest), expires_at.timestamp())
        for api_key, token_digest, client_id, app_id, postback_url, expires_at in rows
    ]
    return {login.credential: login for login in logins}


def require(authorization: str) -> Login:
    credential = parse(authorization)
    login = find([credential]).get(credential)
    if login is None:
        raise bad_token()
    return login


def changes_since(snapshot: str | None) -> tuple[str, list[str]]:
    """A new snapshot, and the clients whose logins were changed by a transaction that the old one could not see.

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
