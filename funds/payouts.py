"""Approves, cancels, pays and settles withdrawals, whose money the RMS has already blocked."""

import csv
from collections.abc import Collection, Mapping
from typing import TextIO

from django.db import transaction
from django.db.models import Q, QuerySet, prefetch_related_objects

from common.errors import InputError
from common.money import PAISE_PER_RUPEE, decimal_text
from ledger import services
from ledger.models import BankFile, Book, Withdrawal

COLUMNS = ("Reference", "Beneficiary", "Account", "IFSC", "Amount")
MAX_LINES = 5000

State = Withdrawal.State


def waiting() -> dict[str, list[Withdrawal]]:
    """Returns the withdrawals that are ready to pay, by client and oldest first."""
    found: dict[str, list[Withdrawal]] = {}
    for withdrawal in _ready().order_by("client", "requested_at", "reference"):
        found.setdefault(withdrawal.client_id, []).append(withdrawal)
    return found


def _ready() -> QuerySet[Withdrawal]:
    """Selects the blocked withdrawals that are approved, and whose bank account is still verified."""
    return Withdrawal.objects.filter(state=State.BLOCKED).exclude(Q(bank_account__verified_at=None) | Q(approved_by=""))


def note_held_back(reasons: Mapping[str, str]) -> None:
    """Stores why each withdrawal is held back, by reference. The client and the staff see the reason."""
    for reference, reason in reasons.items():
        Withdrawal.objects.filter(reference=reference, state=State.BLOCKED).update(reason=f"Held back. {reason}")


@transaction.atomic
def pay(references: Collection[str]) -> BankFile | None:
    """Posts withdrawals and ends their blocks in one commit, so the RMS sees both or neither. Ask the RMS first."""
    blocked = _ready().filter(reference__in=references)
    # The ledger takes clients in order of id.
    due = list(blocked.select_for_update(skip_locked=True, of=["self"]).order_by("client", "reference"))
    if not due:
        return None
    bank_file = BankFile.objects.create()
    prefetch_related_objects(due, "bank_account")
    services.post_all([_payment(each) for each in due])
    Withdrawal.objects.filter(pk__in=[each.pk for each in due]).update(state=State.SENT, bank_file=bank_file, reason="")
    return bank_file


def _payment(withdrawal: Withdrawal) -> services.DraftEntry:
    paise = withdrawal.amount_paise
    postings = [services.Posting(Book.CLIENT, -paise, withdrawal.client_id), services.Posting(Book.BANK, paise)]
    return services.DraftEntry(
        f"withdrawal:{withdrawal.reference}", f"Withdrawal to {withdrawal.bank_account}", None, postings
    )


def approve(references: Collection[str], *, by: str) -> int:
    """Approves withdrawals, and returns how many were still waiting for approval."""
    if not by.strip():
        raise InputError("INVALID_FIELD", "An approval must say who gave it.")
    waiting = Withdrawal.objects.filter(reference__in=references, state=State.BLOCKED, approved_by="")
    return waiting.update(approved_by=by)


@transaction.atomic
def cancel(reference: str, *, reason: str, client_id: str | None = None) -> Withdrawal:
    """Cancels a withdrawal not yet in a bank file. A repeat changes nothing. `client_id`, if given, must own it."""
    rows = Withdrawal.objects.select_for_update()
    withdrawal = rows.filter(reference=reference).first() if reference.isprintable() else None
    if withdrawal is None or client_id not in (None, withdrawal.client_id):
        raise InputError("UNKNOWN_WITHDRAWAL", "There is no withdrawal with that reference.", status=404)
    if withdrawal.bank_file_id is not None:
        raise InputError("ALREADY_SENT", "It has gone to the bank, and can no longer be cancelled.")
    if withdrawal.state == State.BLOCKED:
        withdrawal.state, withdrawal.reason = State.CANCELLED, reason
        withdrawal.save(update_fields=["state", "reason"])
        services.announce_change([withdrawal.client_id])
    return withdrawal


def write_bank_file(bank_file: BankFile, output: TextIO) -> int:
    """Writes the file as CSV, and returns its total in paise."""
    writer, total = csv.writer(output, lineterminator="\n"), 0
    writer.writerow(COLUMNS)
    for each in bank_file.withdrawals.select_related("client", "bank_account").order_by("reference"):
        # Banks take plain names, and a spreadsheet would run one that began like a formula.
        name = " ".join("".join(c if c.isalnum() else " " for c in each.client.name).split())
        amount = decimal_text(each.amount_paise, PAISE_PER_RUPEE)
        writer.writerow([each.reference, name, each.bank_account.number, each.bank_account.ifsc, amount])
        total += each.amount_paise
    return total


@transaction.atomic
def settle(reference: str, *, has_bounced: bool, reason: str = "") -> str:
    """Records the bank's outcome, and returns the state. A paid withdrawal can still bounce, but a bounce is final."""
    withdrawal = Withdrawal.objects.select_for_update().filter(reference=reference).exclude(bank_file=None).first()
    if withdrawal is None:
        raise InputError("UNKNOWN_WITHDRAWAL", f"No bank file has the reference {reference}.", status=404)
    if withdrawal.state != State.BOUNCED:
        withdrawal.state, withdrawal.reason = State.BOUNCED if has_bounced else State.PAID, reason
        withdrawal.save(update_fields=["state", "reason"])
        if has_bounced:
            services.deposit(
                client_id=withdrawal.client_id,
                amount_paise=withdrawal.amount_paise,
                key=f"bounce:{reference}",
                narration=f"Withdrawal returned by the bank: {reason}",
            )
    return withdrawal.state
