"""Checks in SQL that the ledger balances, and that it agrees with the pay-in and withdrawal records."""

from collections.abc import Iterator
from typing import Any

from django.db.models import F, QuerySet, Sum, TextField, Value
from django.db.models.functions import Concat

from ledger.models import Balance, Leg, PayIn, Withdrawal
from orders.selectors import snapshot


def differences() -> list[str]:
    with snapshot():
        return [*_ledger_differences(), *_funds_differences()]


def _ledger_differences() -> Iterator[str]:
    totals = Leg.objects.values_list("instrument__symbol").annotate(total=Sum("amount"))
    for instrument, total in totals.exclude(total=0):
        yield f"The ledger is out of balance by {total} in {instrument or 'paise'}."
    posted = Leg.objects.exclude(client=None).values_list("client", "instrument").annotate(total=Sum("amount"))
    kept = Balance.objects.exclude(client=None).exclude(amount=0).values_list("client", "instrument", "amount")
    for client_id in _on_one_side(posted.exclude(total=0), kept):
        yield f"The balance kept for {client_id} is not the sum of its postings."


def _funds_differences() -> Iterator[str]:
    """Checks that the ledger has each pay-in, withdrawal and bounce once, for its amount, and no others."""
    filed, paise = Withdrawal.objects.exclude(bank_file=None), F("amount_paise")
    kinds: dict[str, tuple[QuerySet[Any], str, Any]] = {
        "pay-in:": (PayIn.objects.exclude(bank_account=None), "payment_id", paise),
        "withdrawal:": (filed, "reference", -paise),
        "bounce:": (filed.filter(state=Withdrawal.State.BOUNCED), "reference", paise),
    }
    for prefix, (rows, name, amount) in kinds.items():
        expected = rows.values_list(Concat(Value(prefix), name, output_field=TextField()), "client_id", amount)
        legs = Leg.objects.exclude(client=None).filter(entry__key__startswith=prefix)
        for key in _on_one_side(expected, legs.values_list("entry__key", "client", "amount")):
            yield f"The ledger and the record of funds differ over {key}."


def _on_one_side(one: QuerySet[Any, Any], other: QuerySet[Any, Any]) -> set[str]:
    """The first column of the rows that only one of them has."""
    return {row[0] for row in (*one.difference(other), *other.difference(one))}
