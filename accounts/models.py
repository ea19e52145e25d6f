import base64

import pgtrigger
from django.contrib.auth.models import AbstractUser
from django.core.validators import RegexValidator, URLValidator
from django.db import models
from django.db.models.functions import Now
from django_otp.models import Device
from django_otp.oath import TOTP

from accounts.encryption import EncryptedField

CLIENT_ID_PATTERN = r"\A[A-Z0-9]{1,12}\Z"
MAX_URL_LENGTH = 1000

_web_url = URLValidator(["http", "https"], message="It must be a full http:// or https:// URL.")


def _note_login_change(
    operation: pgtrigger.Operation, client_ids: str, condition: str | None = None
) -> pgtrigger.Trigger:
    return pgtrigger.Trigger(
        name="note_login_change",
        when=pgtrigger.After,
        operation=operation,
        condition=pgtrigger.Condition(condition) if condition else None,
        func=f"""
            INSERT INTO accounts_loginchange (transaction_id, client_id) SELECT txid_current(), {client_ids}
            ON CONFLICT (client_id) DO UPDATE SET transaction_id = excluded.transaction_id;
            RETURN NULL;
        """,
    )


class User(AbstractUser):  # type: ignore[django-manager-missing]  # django-otp has no types
    """Anyone who signs in. A client's user name is the client's id."""

    class Meta:
        triggers = [
            _note_login_change(
                pgtrigger.Update, "id FROM accounts_client WHERE user_id = OLD.id", "OLD.is_active <> NEW.is_active"
            )
        ]


class Authenticator(Device):  # type: ignore[misc]
    """A TOTP device. django-otp's own keeps its key in the clear."""

    secret = EncryptedField(help_text="Base32, as authenticator apps take it.")
    last_step = models.BigIntegerField(default=-1)

    def verify_token(self, token: str) -> bool:
        """Accepts the code of this 30-second step or a neighbour, and then never that step or an earlier one."""
        totp = TOTP(base64.b32decode(self.secret))
        totp.time = totp.time  # pinned, so that the step recorded is the step verified
        if not (len(token) == totp.digits and token.isdecimal() and totp.verify(int(token), tolerance=1)):
            return False
        return bool(Authenticator.objects.filter(pk=self.pk, last_step__lt=totp.t()).update(last_step=totp.t()))


class Client(models.Model):
    # The id goes into FIX fields and Redis keys as it is.
    id = models.CharField(
        "user ID",
        primary_key=True,
        max_length=12,
        validators=[RegexValidator(CLIENT_ID_PATTERN, "It must be 1 to 12 capital letters and digits.")],
    )
    user = models.OneToOneField(User, models.PROTECT)
    name = models.CharField(max_length=200)

    class Meta:
        constraints = [models.CheckConstraint(name="client_id_plain", condition=models.Q(id__regex=CLIENT_ID_PATTERN))]

    def __str__(self) -> str:
        return self.id


class App(models.Model):
    """A Kite Connect app. Only its own client can log in through it."""

    id = models.AutoField(primary_key=True)
    client = models.ForeignKey(Client, models.PROTECT, related_name="apps")
    api_key = models.CharField(max_length=64, unique=True)
    api_secret = EncryptedField()
    redirect_url = models.CharField("redirect URL", max_length=MAX_URL_LENGTH, validators=[_web_url])
    postback_url = models.CharField("postback URL", max_length=MAX_URL_LENGTH, validators=[_web_url], blank=True)

    class Meta:
        triggers = [_note_login_change(pgtrigger.Update, "OLD.client_id")]

    def __str__(self) -> str:
        return self.api_key


class Token(models.Model):
    digest = models.CharField(primary_key=True, max_length=64)
    app = models.ForeignKey(App, models.CASCADE)
    client = models.ForeignKey(Client, models.CASCADE)
    created_at = models.DateTimeField(db_default=Now())
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.client_id} until {self.expires_at}"


class RequestToken(Token):
    """Proof of a sign-in. Using it deletes it."""


class AccessToken(Token):
    """Revoking it deletes it."""

    class Meta:
        triggers = [_note_login_change(pgtrigger.Update | pgtrigger.Delete, "OLD.client_id", "OLD.expires_at > now()")]


class LoginChange(models.Model):
    """The last transaction that may have ended or altered one of a client's logins. Only triggers write it."""

    client_id = models.TextField(primary_key=True)
    transaction_id = models.BigIntegerField(db_index=True)

    def __str__(self) -> str:
        return self.client_id


class Guesses(models.Model):
    """Sign-in attempts since the last that succeeded. In Postgres, so that losing Redis does not lift the limit."""

    key = models.TextField(primary_key=True)
    count = models.IntegerField(default=0)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.key
