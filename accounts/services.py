"""Opening accounts, setting up their apps, and issuing and ending their tokens."""

import base64
import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime, time, timedelta
from ipaddress import ip_network
from typing import Any, NamedTuple

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from accounts import logins
from accounts.encryption import digest
from accounts.limits import KITE_LIMITS, MAX_UNREGISTERED_PER_S, SANDBOX_LIMITS
from accounts.models import AccessToken, App, Authenticator, Client, Guesses, RequestToken, User
from accounts.validation import invalid, validate
from common.clock import IST
from common.errors import InputError, TokenError
from common.venues import VENUES

MAX_APPS = 20
MAX_STATIC_IPS = 20

CLIENTS_SETTINGS = ("name", "redirect_url", "postback_url", "read_only", "static_ips", "tag_as_key")
BROKERS_SETTINGS = ("algo_id", "may_renew", *KITE_LIMITS)

REQUEST_TOKEN_LIFE = timedelta(minutes=5)
ACCESS_TOKENS_DIE_AT = time(6, tzinfo=IST)


class Details(NamedTuple):
    """What documents and the depository need to know of a client."""

    phone: str = ""
    pan: str = ""
    address: str = ""
    state: str = ""
    demat_account: str = ""
    segments: Sequence[str] = VENUES
    has_ddpi: bool = True


def create_client(
    *, client_id: str, name: str, email: str = "", password: str | None, details: Details | None = None
) -> tuple[Client, str]:
    """The client, and its TOTP secret in base32. Without a password it cannot sign in, but can be given tokens."""
    details = details or Details()
    client = Client(id=client_id, name=name.strip(), **details._asdict() | {"segments": list(details.segments)})
    validate(client, "id", "name", *Details._fields)
    user = User(username=client_id, email=email)
    validate(user, "email")
    user.set_password(password)
    totp_secret = base64.b32encode(secrets.token_bytes(20)).decode()
    try:
        with transaction.atomic():
            user.save()
            client.user = user
            client.save(force_insert=True)
            Authenticator.objects.create(user=user, name="Authenticator", secret=totp_secret)
    except IntegrityError:
        raise InputError("CLIENT_EXISTS", f"The user ID {client_id} is taken.") from None
    return client, totp_secret


@transaction.atomic
def create_app(*, client: Client, redirect_url: str, **chosen: Any) -> App:
    """The limits that are not chosen are Kite's or, in a sandbox, roomy enough for tests."""
    Client.objects.select_for_update(no_key=True).get(id=client.id)
    if client.apps.count() >= MAX_APPS:
        raise InputError("TOO_MANY_APPS", f"An account may have {MAX_APPS} apps. Delete one first.")
    limits = SANDBOX_LIMITS if settings.SANDBOX else KITE_LIMITS
    app = App(client=client, api_key=secrets.token_hex(8), api_secret=secrets.token_hex(16), **limits)
    _apply(app, chosen | {"redirect_url": redirect_url})
    app.save()
    return app


def change_app(app: App, **chosen: Any) -> None:
    """None leaves a setting as it is. An empty postback URL stops postbacks."""
    app.save(update_fields=_apply(app, chosen))


def replace_secret(app: App) -> None:
    """As at Kite, access tokens already issued stay good."""
    app.api_secret = secrets.token_hex(16)
    app.save(update_fields=["api_secret"])


def describe_app(app: App) -> dict[str, Any]:
    shown = {name: getattr(app, name) for name in ("api_key", *CLIENTS_SETTINGS, "algo_id", "may_renew")}
    return shown | {"limits": {name: getattr(app, name) for name in KITE_LIMITS}}


def split_addresses(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _apply(app: App, chosen: dict[str, Any]) -> list[str]:
    if unknown := chosen.keys() - {*CLIENTS_SETTINGS, *BROKERS_SETTINGS}:
        raise TypeError(f"An app has no setting {unknown.pop()}.")
    changes = {name: value for name, value in chosen.items() if value is not None}
    if "static_ips" in changes:
        changes["static_ips"] = _static_ips(changes["static_ips"])
    for name, value in changes.items():
        setattr(app, name, value)
    validate(app, *changes)
    if app.orders_per_second > MAX_UNREGISTERED_PER_S and not app.algo_id:
        raise invalid("orders_per_second", f"More than {MAX_UNREGISTERED_PER_S} needs a registered algo id.")
    return list(changes)


def _static_ips(texts: Iterable[str]) -> list[str]:
    found = []
    for text in dict.fromkeys(texts):
        try:
            network = ip_network(text.partition("%")[0])
        except ValueError:
            raise invalid(
                "static_ips", f"{text[:50]!a} is not an address, or a network such as 203.0.113.0/24."
            ) from None
        found.append(str(network.network_address if network.num_addresses == 1 else network))
    if len(found) > MAX_STATIC_IPS:
        raise invalid("static_ips", f"An app may have {MAX_STATIC_IPS}.")
    return found


def access_token_expiry(issued_at: datetime) -> datetime:
    return datetime.combine(issued_at.astimezone(IST).date() + timedelta(days=1), ACCESS_TOKENS_DIE_AT)


def mint_token(*, app: App) -> str:
    """An access token for the app's client."""
    return _issue(AccessToken, app, access_token_expiry(timezone.now()))


def issue_request_token(*, app: App) -> str:
    return _issue(RequestToken, app, timezone.now() + REQUEST_TOKEN_LIFE)


@transaction.atomic
def exchange_request_token(*, api_key: str, request_token: str, checksum: str) -> tuple[App, str]:
    """The app and a new access token. A wrong checksum does not use up the request token."""
    app = App.objects.select_related("client__user").filter(api_key=api_key).first()
    if app is None:
        raise TokenError("INVALID_API_KEY", "Invalid `api_key`.")
    if not constant_time_compare(checksum.lower(), digest(api_key + request_token + app.api_secret)):
        raise TokenError("INVALID_CHECKSUM", "Invalid `checksum`.")
    # Of any number of racing deletes, Postgres lets one count the row.
    used, _ = RequestToken.objects.filter(digest=digest(request_token), app=app, expires_at__gt=timezone.now()).delete()
    if not used or not app.client.user.is_active:
        raise TokenError("INVALID_REQUEST_TOKEN", "Token is invalid or has expired.")
    return app, mint_token(app=app)


def revoke_token(*, api_key: str, access_token: str) -> None:
    login = logins.require(logins.header(api_key, access_token))
    AccessToken.objects.filter(digest=login.credential.token_digest).delete()


def delete_expired() -> None:
    for model in (RequestToken, AccessToken, Guesses):
        model.objects.filter(expires_at__lt=timezone.now()).delete()


def _issue(kind: type[RequestToken | AccessToken], app: App, expires_at: datetime) -> str:
    token = secrets.token_hex(16)
    kind.objects.create(digest=digest(token), app=app, client_id=app.client_id, expires_at=expires_at)
    return token
