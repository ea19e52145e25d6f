"""Compares the bank statement with the ledger's bank book. A statement line's reference is its entry's key."""

from collections.abc import Iterator
from datetime import date, datetime

from django.db.models import Max, Q, Sum

from ledger.models import Book, Leg, Withdrawal
from reconciliation import breaks
from reconciliation.files.statements import BankStatement
from reconciliation.models import BankLine, Break, Kind, Night, Obligation

# These are posted at one time and reach the bank at another.
_CLEARING, _PAYOUTS = Q(entry__key__startswith="clearing:"), Q(entry__key__regex="^(withdrawal|bounce):")
_OPENING = "Opening balance of "
_AT_ONCE = 20_000


def compare(day: date, statement: BankStatement) -> None:
    BankLine.objects.filter(day=day).delete()
    lines = (BankLine(reference=name, day=day, amount_paise=paise) for name, paise in statement.paise.items())
    BankLine.objects.bulk_create(lines, batch_size=5000)

    previous = Night.objects.filter(day__lt=day).order_by("day").last()
    # Includes the previous night's obligations, which have been posted to the ledger since.
    due = [
        each.reference for each in Obligation.objects.filter(settles_on__range=(previous.day if previous else day, day))
    ]
    opening = f"{_OPENING}{day}"
    known = Break.objects.filter(kind=Kind.BANK).exclude(Q(subject__startswith=_OPENING) & ~Q(subject=opening))
    doubted = set(known.filter(closed_at=None).values_list("subject", flat=True)) - {opening}
    references = sorted({*statement.paise, *due, *doubted, *_posted_for(statement, previous)})
    found = list(_opening_difference(opening, day, statement, previous))
    for start in range(0, len(references), _AT_ONCE):
        found += _differences(day, references[start : start + _AT_ONCE])
    breaks.record(found, known)


def _legs(after: datetime | None, until: datetime) -> Q:
    return Q(book=Book.BANK, entry__posted_at__lte=until) & (Q(entry__posted_at__gt=after) if after else Q())


def _posted_for(statement: BankStatement, previous: Night | None) -> set[str]:
    """Returns the keys of the entries that this statement should show. A payout may wait until the next one."""
    expected = _legs(statement.since, statement.until) & ~_PAYOUTS
    if previous:
        expected |= _legs(previous.bank_from, statement.since) & _PAYOUTS
    keys = set(Leg.objects.filter(expected).exclude(_CLEARING).values_list("entry__key", flat=True))
    on_their_way = Withdrawal.objects.filter(state=Withdrawal.State.SENT).values_list("reference", flat=True)
    return keys - {f"withdrawal:{reference}" for reference in on_their_way}


def _opening_difference(subject: str, day: date, statement: BankStatement, previous: Night | None) -> Iterator[Break]:
    """Checks the opening balance against the last statement's close, plus the ledger's entries in between."""
    between = Leg.objects.filter(_legs(previous.bank_until if previous else None, statement.since))
    ours = (previous.bank_paise if previous else 0) - between.aggregate(net=Sum("amount", default=0))["net"]
    if ours != statement.opening_paise:
        sides = {"ours": {"amount_paise": ours}, "theirs": {"amount_paise": statement.opening_paise}}
        yield Break(kind=Kind.BANK, subject=subject, client_id="", day=day, **sides)


def _differences(day: date, references: list[str]) -> Iterator[Break]:
    lines = BankLine.objects.filter(reference__in=references).values_list("reference")
    theirs = dict(lines.annotate(net=Sum("amount_paise")))
    legs = Leg.objects.filter(entry__key__in=references)
    posted = legs.filter(book=Book.BANK).values_list("entry__key").annotate(net=-Sum("amount"))
    # The clearing house's money moves before the night's settlement posts it, or a correction to it.
    latest = Night.objects.filter(day__gt=day).aggregate(last=Max("day", default=day))["last"]
    owed = Obligation.objects.filter(settles_on__lte=latest)
    ours = dict(posted) | {each.reference: each.amount_paise for each in owed}
    differing = [each for each in references if ours.get(each, 0) != theirs.get(each, 0)]
    clients = dict(legs.filter(entry__key__in=differing).exclude(client=None).values_list("entry__key", "client"))
    for each in differing:
        sides = {
            name: {"amount_paise": side[each]} if each in side else None
            for name, side in (("ours", ours), ("theirs", theirs))
        }
        yield Break(kind=Kind.BANK, subject=each, client_id=clients.get(each, ""), day=day, **sides)
