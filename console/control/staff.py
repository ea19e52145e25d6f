"""Staff accounts: creation, invitations, and checking passwords and second factors."""

import re
import secrets
from collections.abc import Collection
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db import IntegrityError, transaction
from django.db.models import F
from django.http import HttpRequest
from django.utils import timezone

from accounts import login_throttle, second_factor
from accounts.callers import caller_of
from accounts.encryption import digest
from accounts.models import Authenticator, User
from accounts.signin import wrong_credentials
from accounts.validation import validate
from common.errors import InputError
from console.blocks import url
from console.control import log
from console.models import STAFF_NAME_PATTERN, Staff

INVITATION_LIFE = timedelta(days=3)
NAME_RULE = "A name is 2 to 30 lower-case letters, digits, dots, hyphens and underscores, and begins with a letter."


def check_mailbox(email: str) -> None:
    """Refuses an e-mail address that is in use. Its owner could accept both invitations, and approve their own work."""
    if holder := Staff.objects.filter(user__email__iexact=email).first():
        raise InputError("STAFF_EXISTS", f"{holder} has that e-mail address, and nobody may hold two accounts.")


def create(*, name: str, full_name: str, email: str, roles: Collection[str], is_superuser: bool) -> Staff:
    """Creates a member of staff, who cannot sign in until they accept an invitation."""
    if not re.match(STAFF_NAME_PATTERN, name):
        raise InputError("INVALID_FIELD", NAME_RULE)
    user = User(username=name, first_name=full_name, email=email, is_staff=True, is_superuser=is_superuser)
    validate(user, "first_name", "email")
    check_mailbox(email)
    user.set_unusable_password()
    try:
        with transaction.atomic():
            user.save()
            return Staff.objects.create(name=name, user=user, roles=sorted(roles))
    except IntegrityError:
        raise InputError("STAFF_EXISTS", f"The name {name} is taken.") from None


@transaction.atomic
def invite(member: Staff) -> str:
    """Returns a link that sets a new password and authenticator. The old ones stop working, and all sessions end."""
    token = secrets.token_urlsafe(32)
    member.user.set_unusable_password()
    member.user.save(update_fields=["password"])
    Authenticator.objects.filter(user=member.user).delete()
    member.user.recovery_codes.all().delete()
    member.invitation, member.invited_until = digest(token), timezone.now() + INVITATION_LIFE
    member.save(update_fields=["invitation", "invited_until"])
    end_sessions(member)
    # After the #, the token reaches no server's log and no Referer header.
    return f"{settings.WEB_URL.rstrip('/')}{url('enrol')}#{token}"


def invited(token: str) -> Staff:
    good = Staff.objects.filter(invited_until__gt=timezone.now(), user__is_active=True)
    member = good.select_related("user").filter(invitation=digest(token)).first()
    if member is None:
        raise InputError("INVALID_LINK", "This link has expired or been used. Ask for another.")
    return member


@transaction.atomic
def enrol(member: Staff, *, password: str, totp: str) -> list[str]:
    """Completes an invitation. Returns the recovery codes, or an empty list if the TOTP code is wrong."""
    if codes := second_factor.confirm_enrolment(member.user, totp):
        set_password(member, password)
        Staff.objects.filter(pk=member.pk).update(invitation="", invited_until=None)
    return codes


def set_password(member: Staff, password: str) -> None:
    """Sets the password. Django then ends the sessions that began under the old one."""
    member.user.set_password(password)
    member.user.password_set_at = timezone.now()
    member.user.save(update_fields=["password", "password_set_at"])


def end_sessions(member: Staff) -> None:
    Staff.objects.filter(pk=member.pk).update(generation=F("generation") + 1)


def sign_in(request: HttpRequest, *, name: str, password: str, totp: str) -> Staff:
    """Checks a member's credentials. Attempts are limited as for clients, to stop both guessing and lock-outs."""
    member = Staff.objects.select_related("user").filter(name=name).first()
    browser = login_throttle.known_browser(request, member.user) if member else ""
    password_key, totp_key = (
        f"staff:{name}:{browser or login_throttle.network_of(request)}",
        f"staff-totp:{name}:{browser}",
    )
    login_throttle.count(password_key)
    if member is None:
        make_password(password)  # so that the time taken does not tell which names exist
    if member is None or not (member.user.check_password(password) and member.user.is_active):
        raise wrong_credentials()
    actor = log.StaffActor(member, caller_of(request).address)
    if second_factor.use_recovery_code(member.user, totp):
        log.record_event(actor, "used a recovery code")
    else:
        login_throttle.count(totp_key)
        if not second_factor.use_totp(member.user, totp):
            log.record_event(actor, "gave a wrong code", note="The password was right.")
            raise wrong_credentials()
    login_throttle.forget(password_key, totp_key)
    return member
