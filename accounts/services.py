"""Opening accounts, and issuing and ending their tokens."""

import base64
import secrets
from datetime import datetime, time, timedelta

from django.core.exceptions import ValidationError
from django.db import IntegrityError, models, transaction
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from accounts import logins
from accounts.encryption import digest
from accounts.models import AccessToken, App, Authenticator, Client, Guesses, RequestToken, User
from common.clock import IST
from common.errors import InputError, TokenError

REQUEST_TOKEN_LIFE = timedelta(minutes=5)
ACCESS_TOKENS_DIE_AT = time(6, tzinfo=IST)


def create_client(*, client_id: str, name: str, email: str = "", password: str | None) -> tuple[Client, str]:
    """The client, and its TOTP secret in base32. Without a password it cannot sign in, but can be given tokens."""
    client = Client(id=client_id, name=name.strip())
    _validate(client, "id", "name")
    user = User(username=client_id, email=email)
    _validate(user, "email")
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


def create_app(*, client: Client, redirect_url: str, postback_url: str = "") -> App:
    app = App(
        client=client,
        api_key=secrets.token_hex(8),
        api_secret=secrets.token_hex(16),
        redirect_url=redirect_url,
        postback_url=postback_url,
    )
    _validate(app, "redirect_url", "postback_url")
    app.save()
    return app


def change_app(app: App, *, redirect_url: str | None = None, postback_url: str | None = None) -> None:
    """None leaves a URL as it is. An empty postback URL stops postbacks."""
    given = {"redirect_url": redirect_url, "postback_url": postback_url}
    changes = {field: url for field, url in given.items() if url is not None}
    for field, url in changes.items():
        setattr(app, field, url)
    _validate(app, *changes)
    app.save(update_fields=changes)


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


def _validate(record: models.Model, *names: str) -> None:
    for field in record._meta.fields:
        value = getattr(record, field.attname)
        if field.name in names and (value or not field.blank):
            try:
                if not value.isprintable():
                    raise ValidationError("It holds a character that cannot be printed.")
                field.clean(value, record)
            except ValidationError as error:
                problem = error.messages[0]
                raise InputError(
                    "INVALID_FIELD", f"The {field.verbose_name} is not valid: {problem[0].lower()}{problem[1:]}"
                ) from None
