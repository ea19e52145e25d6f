"""A client's bank accounts. Only the staff add and verify them, so a stolen token cannot redirect money."""

import re

from django.db import transaction
from django.utils import timezone

from accounts.models import Client
from common.errors import InputError
from ledger.models import BankAccount

_IFSC = re.compile(r"[A-Z]{4}0[A-Z0-9]{6}")
_NUMBER = re.compile(r"[0-9]{9,18}")


def check(ifsc: str, number: str) -> None:
    if not _IFSC.fullmatch(ifsc):
        raise InputError("INVALID_FIELD", "An IFSC is four letters, a zero, and six letters or digits.")
    if not _NUMBER.fullmatch(number):
        raise InputError("INVALID_FIELD", "An account number is 9 to 18 digits.")


@transaction.atomic
def register(*, client_id: str, ifsc: str, number: str, is_verified: bool) -> BankAccount:
    """Adds the account if it is new, and marks it as verified or not."""
    check(ifsc, number)
    client = Client.objects.select_for_update(no_key=True).get(id=client_id)
    account = find(client_id, ifsc, number) or BankAccount(client=client, ifsc=ifsc, number=number)
    account.verified_at = (account.verified_at or timezone.now()) if is_verified else None
    account.save()
    return account


def find(client_id: str, ifsc: str, number: str) -> BankAccount | None:
    # The numbers are encrypted, so Postgres cannot compare them.
    return next(
        (each for each in BankAccount.objects.filter(client=client_id, ifsc=ifsc) if each.number == number), None
    )


def verified(client_id: str, account_id: int | None = None) -> BankAccount:
    """Returns the verified account with this id, or with no id the client's first. Raises if there is none."""
    accounts = BankAccount.objects.filter(client=client_id).exclude(verified_at=None).order_by("id")
    account = (accounts if account_id is None else accounts.filter(id=account_id)).first()
    if account is None:
        raise InputError("NO_VERIFIED_BANK_ACCOUNT", "Money moves only from and to a bank account verified as yours.")
    return account


def verification_status(account: BankAccount | None) -> str | None:
    return ("verified" if account.verified_at else "stopped") if account else None
