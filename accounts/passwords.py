"""Changing a password, and setting one from a link in an e-mail."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from accounts import login_throttle, second_factor, security_mail, services, signin
from accounts.encryption import digest
from accounts.models import Authenticator, Client, ResetToken
from accounts.validation import invalid
from common.errors import InputError

RESET_MINUTES = 30
INVITATION_DAYS = 3
MAX_RESET_MAILS = 3


@transaction.atomic
def change(client: Client, new_password: str, *, sparing: str = "") -> None:
    """Sets a new password, and ends every login but the one whose digest is `sparing`."""
    _check_strength(client, new_password)
    user = client.user
    user.set_password(new_password)
    user.password_set_at = timezone.now()
    services.end_all_logins(client.id, sparing=sparing)
    user.save(update_fields=["password", "password_set_at"])
    ResetToken.objects.filter(client=client).delete()
    security_mail.warn(client, "Your password was changed")


def offer_reset(*, user_id: str, email: str) -> None:
    """E-mails a reset link, without revealing if the account exists. Earlier links stay valid, so none is spoilt."""
    try:
        login_throttle.count(f"reset-mail:{user_id}:{digest(email.lower())}", MAX_RESET_MAILS)
    except login_throttle.TooManyAttemptsError:
        return
    client = Client.objects.select_related("user").filter(id=user_id, user__is_active=True).first()
    if client is not None and client.email.lower() == email.lower():
        with transaction.atomic():
            link = _link(client, timedelta(minutes=RESET_MINUTES), enrols=False)
            text = f"Open this link within {RESET_MINUTES} minutes. You will need a TOTP or a recovery code.\n\n{link}"
            security_mail.write(client, "Reset your password", f"{text}\n\nIf you did not ask for it, do nothing.")


@transaction.atomic
def invite(client: Client) -> None:
    """Invites a new client, or one who has lost both authenticator and recovery codes. The old ones stop working."""
    if not client.email:
        raise InputError("MISSING_FIELD", f"{client} has no e-mail address to send an invitation to.")
    services.end_all_logins(client.id)
    Authenticator.objects.filter(user=client.user).delete()
    client.user.recovery_codes.all().delete()
    ResetToken.objects.filter(client=client).delete()
    link = _link(client, timedelta(days=INVITATION_DAYS), enrols=True)
    text = f"Open this link within {INVITATION_DAYS} days to choose a password and set up an authenticator app."
    security_mail.write(client, "Set up your login", f"{text}\n\n{link}")


def open_link(token: str) -> ResetToken:
    good = ResetToken.objects.filter(expires_at__gt=timezone.now(), client__user__is_active=True)
    link = good.select_related("client__user").filter(digest=digest(token)).first()
    if link is None:
        raise _bad_link()
    return link


def reset(*, token: str, new_password: str, totp: str) -> list[str]:
    """Sets a password from a link, and returns an invited client's recovery codes. A reset needs a second factor."""
    link = open_link(token)
    client, codes = link.client, []
    _check_strength(client, new_password)  # before a code is used up
    if not link.enrols:
        signin.verify_second_factor(client, totp, f"reset:{client.id}")
    with transaction.atomic():
        services.lock_client(client.id)
        if not link.delete()[0]:
            raise _bad_link()
        if link.enrols and not (codes := second_factor.confirm_enrolment(client.user, totp)):
            raise wrong_enrolment_code()
        change(client, new_password)
    return codes


def wrong_enrolment_code() -> InputError:
    return invalid("totp", "This is not the new authenticator's code, or the QR code has expired.")


def _link(client: Client, life: timedelta, *, enrols: bool) -> str:
    # After the #, the token reaches no server's log and no Referer header.
    token = services.issue(ResetToken, client.id, timezone.now() + life, enrols=enrols)
    return f"{settings.WEB_URL.rstrip('/')}/app/reset#{token}"


def _bad_link() -> InputError:
    return InputError("INVALID_LINK", "This link has expired or been used. Ask for another.")


def _check_strength(client: Client, password: str) -> None:
    try:
        validate_password(password, client.user)
    except ValidationError as error:
        raise invalid("new_password", " ".join(error.messages)) from None
