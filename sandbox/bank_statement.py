"""The simulated bank's statement of the clients' account."""

import csv
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

from django.db.models import Sum
from django.utils import timezone

from common.clock import IST
from common.money import PAISE_PER_RUPEE, decimal_text
from ledger.models import Book, Leg, PayIn, Withdrawal
from orders import selectors
from sandbox.exchange.clearing.rates import csv_text

COLUMNS = ("Date", "Time", "Reference", "Amount", "Balance")
_OPENED = datetime(2000, 1, 1, tzinfo=IST)


def statement(day: date, earlier: Iterable[Path], obligation_files: Iterable[Path]) -> str:
    """The day's statement as CSV: every movement that is on none of the `earlier` statements, given oldest first."""
    stated = [row for path in earlier for row in _read(path)]
    since, balance = (stated[-1]["Time"], _paise(stated[-1]["Balance"])) if stated else (_text(_OPENED), 0)
    now, references = _text(timezone.now()), {row["Reference"] for row in stated}
    with selectors.snapshot():
        moves = [*_payments(), *_transfers(), *_settlements(day, obligation_files)]
    rows: list[tuple[object, ...]] = [COLUMNS, (day, since, "OPENING", "", decimal_text(balance, PAISE_PER_RUPEE))]
    for reference, paise in moves:
        if paise and reference not in references:
            balance += paise
            rows.append((day, now, reference, *(decimal_text(each, PAISE_PER_RUPEE) for each in (paise, balance))))
    return csv_text([*rows, (day, now, "CLOSING", "", decimal_text(balance, PAISE_PER_RUPEE))])


def _payments() -> Iterator[tuple[str, int]]:
    for pay_in in PayIn.objects.exclude(bank_account=None).order_by("received_at"):
        yield f"pay-in:{pay_in.payment_id}", pay_in.amount_paise
    paid = Withdrawal.objects.filter(state__in=[Withdrawal.State.PAID, Withdrawal.State.BOUNCED])
    for each in paid.order_by("requested_at"):
        yield f"withdrawal:{each.reference}", -each.amount_paise
        if each.state == Withdrawal.State.BOUNCED:
            yield f"bounce:{each.reference}", each.amount_paise


def _transfers() -> Iterable[tuple[str, int]]:
    """Other bank movements, such as opening balances, which the simulated bank copies from the broker's ledger."""
    legs = Leg.objects.filter(book=Book.BANK).exclude(entry__key__regex="^(pay-in|withdrawal|bounce|clearing):")
    return legs.values_list("entry__key").annotate(paise=-Sum("amount")).order_by("entry__key")


def _settlements(day: date, obligation_files: Iterable[Path]) -> Iterator[tuple[str, int]]:
    for path in obligation_files:
        total = _read(path)[-1]
        if date.fromisoformat(total["SttlmDt"]) <= day:
            yield f"clearing:{total['Xchg']}:{total['TradDt']}", _paise(total["NetAmt"])


def _read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def _paise(rupees: str) -> int:
    return int(Decimal(rupees) * PAISE_PER_RUPEE)


def _text(moment: datetime) -> str:
    return moment.astimezone(IST).strftime("%Y-%m-%d %H:%M:%S.%f")
