"""The daily proof that the broker holds all the money that its clients are owed.

What is held comes from the bank's and the clearing corporations' files, never from our own books.
"""

import csv
import gzip
import hashlib
from collections.abc import Iterator
from datetime import date
from tempfile import TemporaryFile

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connection
from django.db.models import Exists, OuterRef, Q, Sum, TextField, Value
from django.db.models.functions import Concat

from backoffice.reports.formats import money_text
from backoffice.reports.models import CoverProof
from common.errors import ApiError, InputError
from common.money import rupees_text
from common.progress import Progress
from ledger import services
from ledger.models import Book, Entry, Withdrawal
from ledger.services import Posting
from orders.selectors import snapshot
from reconciliation.models import BankLine, Night
from reconciliation.selectors import external_balances

# Balances, less what came later: after the statement's end if it went through the bank, and otherwise after the day.
_BALANCES = """
    SELECT client_id, sum(ledger)::bigint, sum(held_back)::bigint FROM (
        SELECT client_id, amount AS ledger, 0 AS held_back FROM ledger_balance
        WHERE client_id IS NOT NULL AND instrument_id IS NULL
        UNION ALL
        SELECT client_id, -amount, 0 FROM ledger_entry JOIN ledger_leg ON entry_id = ledger_entry.id
        WHERE dated >= %(day)s AND client_id IS NOT NULL AND instrument_id IS NULL AND CASE
            WHEN EXISTS (SELECT FROM ledger_leg AS bank WHERE bank.entry_id = ledger_entry.id AND bank.book = 'BANK')
            THEN posted_at > %(until)s ELSE dated > %(day)s
        END
        UNION ALL
        SELECT client_id, 0, unposted_paise FROM risk_carry WHERE unposted_paise <> 0
    ) AS amounts
    GROUP BY client_id HAVING sum(ledger) <> 0 OR sum(held_back) <> 0 ORDER BY client_id
"""


def prove(day: date, progress: Progress) -> str:
    """Makes the day's proof, unless it exists already. Raises if clients' money is short."""
    proof = CoverProof.objects.filter(day=day).first() or _make(day)
    progress(1, 1)
    figures = f"{rupees_text(proof.held_paise)} is held, and clients are owed {rupees_text(proof.owed_paise)}"
    if proof.surplus_paise >= 0:
        return f"Clients' money is covered: {figures}."
    short = f"Clients' money was short by {rupees_text(-proof.surplus_paise)} on {day}: {figures}."
    raise ApiError("MONEY_NOT_COVERED", f"{short} Pay in the broker's own money, and record it with `own_funds`.")


def add_own_funds(*, reference: str, amount_paise: int, dated: date | None = None) -> str:
    """Posts the broker's own money into the clients' account or, if negative, out of it. Returns the entry's key."""
    if not amount_paise:
        raise InputError("INVALID_AMOUNT", "The amount cannot be zero.")
    postings = [Posting(Book.CAPITAL, amount_paise), Posting(Book.BANK, -amount_paise)]
    narration = "The broker's own money"
    return services.post(key=f"own-funds:{reference}", narration=narration, postings=postings, dated=dated).key


def _make(day: date) -> CoverProof:
    with TemporaryFile() as evidence:
        with snapshot(), gzip.open(evidence, "wt", compresslevel=5, encoding="utf-8", newline="") as text:
            if (external := external_balances(day)) is None:
                raise InputError("NOT_RECONCILED", f"The bank's and the clearing files of {day} have not been read.")
            night = Night.objects.get(day=day)
            writer, credit, debit = csv.writer(text), 0, 0
            writer.writerow(["client_id", "ledger", "held_back", "owed"])
            for client_id, ledger, held_back in _balances(night):
                owed = max(0, ledger + held_back)
                credit, debit = credit + owed, debit + owed - ledger - held_back
                writer.writerow([client_id, *map(money_text, (ledger, held_back, owed))])
            in_transit = _in_transit(night)
        evidence.seek(0)
        digest = hashlib.file_digest(evidence, "sha256").hexdigest()
        figures = {
            "bank_paise": external.bank_paise,
            "clearing_paise": external.clearing_paise,
            "credit_paise": credit,
            "in_transit_paise": in_transit,
            "debit_paise": debit,
            "files": external.files,
            "balances_name": default_storage.save(f"cover/{day}.csv.gz", File(evidence)),
            "balances_sha256": digest,
        }
    return CoverProof.objects.get_or_create(day=day, defaults=figures)[0]


def _balances(night: Night) -> Iterator[tuple[str, int, int]]:
    """Each client's ledger balance at the day's end, and the notes that a break holds back."""
    with connection.chunked_cursor() as cursor:
        cursor.execute(_BALANCES, {"day": night.day, "until": night.bank_until})
        while rows := cursor.fetchmany(10_000):
            yield from rows


def _in_transit(night: Night) -> int:
    """Withdrawals that had left the clients' balances by the statement's end, but not the bank."""
    key = Concat(Value("withdrawal:"), "reference", output_field=TextField())
    posted = Entry.objects.filter(key=OuterRef("key"), posted_at__lte=night.bank_until)
    is_on_statement = Exists(BankLine.objects.filter(reference=OuterRef("key")))
    is_paid_since = Q(state=Withdrawal.State.PAID, bank_file__made_at__gt=night.bank_from)
    unpaid = Withdrawal.objects.annotate(key=key).filter(Q(state=Withdrawal.State.SENT) | is_paid_since)
    total = unpaid.filter(Exists(posted), ~is_on_statement).aggregate(paise=Sum("amount_paise", default=0))
    return int(total["paise"])
