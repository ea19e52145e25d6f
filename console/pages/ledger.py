"""The ledger pages, and manual entries. An entry is never edited: a mistake is reversed."""

from collections.abc import Sequence

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import QuerySet, Sum
from django.shortcuts import get_object_or_404

from backoffice.fields import LineField, RupeesField
from backoffice.reports import client_funds
from backoffice.reports.models import CoverProof
from common.errors import InputError
from common.money import rupees_text
from console.blocks import Block, Button, Cell, Facts, Page, Table, Value, client_link, link, money, number, when
from console.control.operations import Operation, Plan, Result
from console.control.roles import AUDITOR, FINANCE, SUPPORT
from console.fields import ClientField
from console.models import Action
from console.record_list import RecordList
from console.site import Menu, StaffRequest, site
from ledger import services
from ledger.models import Balance, Book, Entry, Leg
from ledger.services import Posting
from notifications.services import Category, Note, notify
from reconciliation.models import BankLine, Night

READERS = (SUPPORT, FINANCE, AUDITOR)
MOST_LEGS = 500
MANUAL, REVERSAL = "manual:", "reversal:"
BOOKS = {
    Book.CLIENT: "A client",
    Book.BANK: "Bank",
    Book.INCOME: "Income",
    Book.CLEARING: "Clearing",
    Book.LEVIES: "Levies",
    Book.CAPITAL: "Capital",
    Book.ISSUERS: "Issuers",
}
# Key prefixes of entries that the system posts itself. A manual entry must not take such a key.
_AUTOMATIC = ("withdrawal:", "bounce:", "clearing:", "opening:", "own-funds:", MANUAL, REVERSAL)
_COLUMNS = ("Account", "Asset", "Debit", "Credit")


def _account(book: str, client_id: str | None) -> Value:
    return client_link(client_id) if client_id else "MTF" if book == Book.MTF else book.title()


def _leg(leg: Leg) -> list[Value]:
    size = number(abs(leg.amount)) if leg.instrument else money(abs(leg.amount))
    sides: list[Value] = ["", size] if leg.amount > 0 else [size, ""]
    return [_account(leg.book, leg.client_id), str(leg.instrument or "Cash"), *sides]


class _Posted(Operation):
    """The base of manual cash entries. The preview shows each client's balance afterwards."""

    roles = (FINANCE,)

    def planned(self, summary: str, narration: str, postings: Sequence[Posting]) -> Plan:
        clients = [each.client_id for each in postings if each.client_id]
        cash = dict(Balance.objects.filter(client__in=clients, instrument=None).values_list("client", "amount"))
        rows = [
            [*_leg(Leg(**each._asdict())), money(cash.get(each.client_id, 0) + each.amount) if each.client_id else ""]
            for each in postings
        ]
        new = {"Narration": narration} | {
            "Credit" if each.amount > 0 else "Debit": f"{each.client_id or each.book} {rupees_text(abs(each.amount))}"
            for each in postings
        }
        if reference := self.cleaned_data.get("bank_reference"):
            new["Bank's reference"] = reference
        preview = [Table("The entry", (*_COLUMNS, "Balance afterwards"), rows)]
        return Plan(summary, clients[0] if clients else "", new=new, needs_approval=True, preview=preview)

    def post(self, key: str, narration: str, postings: Sequence[Posting]) -> Result:
        entry = services.post(key=key, narration=narration, postings=postings)
        notify(
            Note(each.client_id, Category.FUNDS, "LEDGER_ADJUSTED", "Your funds were adjusted", body, key=key)
            for each in postings
            if each.client_id
            for body in [
                f"{rupees_text(abs(each.amount))} was {'credited' if each.amount > 0 else 'debited'}: {narration}"
            ]
        )
        return Result("Posted.", [Facts("", {"Entry": link(key, "entry", entry.pk)})])


class ManualEntry(_Posted):
    name = "manual-entry"
    title = "Post a manual entry"
    explanation = "One debit and an equal credit. A client whom it touches is told, and sees the narration."

    debit = forms.ChoiceField(choices=list(BOOKS.items()))
    debit_client = ClientField(required=False, label="Client to debit")
    credit = forms.ChoiceField(choices=list(BOOKS.items()))
    credit_client = ClientField(required=False, label="Client to credit")
    amount = RupeesField(help_text="Rupees.")
    narration = LineField(max_length=200)
    bank_reference = LineField(required=False, max_length=200, help_text="Of a statement's line that has no entry.")

    def plan(self) -> Plan:
        debit, credit = postings = self._postings()
        if (debit.book, debit.client_id) == (credit.book, credit.client_id):
            raise ValidationError("The debit and the credit are to the same account.")
        if credit.book == Book.BANK and not debit.client_id and not self.cleaned_data["bank_reference"]:
            raise ValidationError("Money that the broker takes from the bank is recorded as its own funds.")
        if reference := self.cleaned_data["bank_reference"]:
            _check_line(reference, -sum(each.amount for each in postings if each.book == Book.BANK))
        source, target = (each.client_id or each.book for each in postings)
        summary = f"Post {rupees_text(credit.amount)} from {source} to {target}"
        return self.planned(summary, self.cleaned_data["narration"], postings)

    def perform(self, action: Action) -> Result:
        key = self.cleaned_data["bank_reference"] or f"{MANUAL}{action.pk.hex[:16]}"
        return self.post(key, self.cleaned_data["narration"], self._postings())

    def _postings(self) -> list[Posting]:
        postings = []
        for side, sign in (("debit", -1), ("credit", 1)):
            book, client = self.cleaned_data[side], self.cleaned_data[f"{side}_client"]
            if (book == Book.CLIENT) != (client is not None):
                raise ValidationError({f"{side}_client": f"Name a client if, and only if, the {side} is a client's."})
            postings.append(Posting(book, sign * self.cleaned_data["amount"], client and client.id))
        return postings


def _check_line(reference: str, paise_in: int) -> None:
    stated = BankLine.objects.filter(reference=reference).aggregate(net=Sum("amount_paise"))["net"]
    if stated is None:
        problem = "No statement that has been read has such a line."
    elif reference.startswith(_AUTOMATIC) or Entry.objects.filter(key=reference).exists():
        problem = "That line has an entry of its own, or will get one."
    elif stated != paise_in:
        problem = f"That line needs a {'debit' if stated > 0 else 'credit'} of {rupees_text(abs(stated))} to Bank."
    else:
        return
    raise ValidationError({"bank_reference": problem})


class Reverse(_Posted):
    name = "reverse-entry"
    title = "Reverse a manual entry"
    explanation = "Posts the opposite entry. Both stay in the ledger."

    entry = forms.IntegerField(min_value=1)

    def plan(self) -> Plan:
        entry, postings = self._opposite()
        return self.planned(f"Reverse entry {entry.pk}", f"Reversal: {entry.narration}", postings)

    def perform(self, action: Action) -> Result:
        entry, postings = self._opposite()
        return self.post(f"{REVERSAL}{entry.key}", f"Reversal: {entry.narration}", postings)

    def _opposite(self) -> tuple[Entry, list[Posting]]:
        entry = Entry.objects.filter(pk=self.cleaned_data["entry"], key__startswith=MANUAL).first()
        if entry is None:
            raise InputError("NOT_MANUAL", "Only a manual entry can be reversed.")
        if Entry.objects.filter(key=f"{REVERSAL}{entry.key}").exists():
            raise InputError("REVERSED", "It has been reversed already.")
        return entry, [Posting(leg.book, -leg.amount, leg.client_id) for leg in entry.legs.order_by("-amount")]


class OwnFunds(Operation):
    name = "own-funds"
    title = "Record the broker's own funds"
    roles = (FINANCE,)
    explanation = "Money that the broker pays into the clients' bank account, or takes out of its surplus there."

    direction = forms.ChoiceField(choices=[("in", "Paid in"), ("out", "Taken out")])
    amount = RupeesField(help_text="Rupees.")
    reference = forms.RegexField(r"\A[A-Za-z0-9_.-]{1,40}\Z", help_text="Letters, digits, dots and hyphens.")

    def plan(self) -> Plan:
        direction, paise, reference = (self.cleaned_data[name] for name in ("direction", "amount", "reference"))
        if Entry.objects.filter(key=f"own-funds:{reference}").exists():
            raise ValidationError({"reference": "A payment with this reference has been recorded already."})
        if direction == "out" and paise > (surplus := _proven_surplus()):
            raise ValidationError({"amount": f"Only {rupees_text(surplus)} is proven not to be clients' money."})
        new = {"Paid in" if direction == "in" else "Taken out": rupees_text(paise), "Reference": reference}
        return Plan("Record the broker's own funds", new=new, needs_approval=True)

    def perform(self, action: Action) -> str:
        typed = self.cleaned_data
        paise = typed["amount"] if typed["direction"] == "in" else -typed["amount"]
        key = client_funds.add_own_funds(reference=typed["reference"], amount_paise=paise)
        return f"Recorded. The bank's statement must show it with the reference {key}."


def _proven_surplus() -> int:
    """The surplus in the latest client funds proof, adjusted for own funds paid in or out since its bank statement."""
    if (proof := CoverProof.objects.order_by("day").last()) is None:
        return 0
    since = Entry.objects.filter(
        key__startswith="own-funds:", posted_at__gt=Night.objects.get(day=proof.day).bank_until
    )
    moved = Leg.objects.filter(entry__in=since, book=Book.CAPITAL).aggregate(net=Sum("amount", default=0))["net"]
    return max(0, proof.surplus_paise + int(moved))


class Ledger(RecordList[Leg]):
    name = "ledger"
    roles = READERS
    menu = Menu("Back office", "Ledger", "account_balance")
    columns = ("Date", "Entry", *_COLUMNS, "Balance")
    search_hint = "A client's id, or an entry's key"

    def rows(self) -> QuerySet[Leg]:
        return Leg.objects.select_related("entry", "instrument")

    def search(self, rows: QuerySet[Leg], text: str) -> QuerySet[Leg]:
        if entry := Entry.objects.filter(key=text).first():
            return rows.filter(entry=entry)
        return rows.filter(client=text.upper())

    def cells(self, row: Leg) -> Sequence[Value]:
        balance = "" if row.balance_after is None else (number if row.instrument else money)(row.balance_after)
        return [str(row.entry.dated), link(row.entry.narration, "entry", row.entry_id), *_leg(row), balance]

    def above(self) -> Sequence[Block]:
        house = Balance.objects.filter(client=None, instrument=None).values_list("book").annotate(Sum("amount"))
        totals = dict(house.order_by("book"))
        totals = {"Clients": -sum(totals.values())} | {str(_account(book, None)): net for book, net in totals.items()}
        sizes = [money(abs(net)) for net in totals.values()]
        sides = [Cell("Credit" if net > 0 else "Debit" if net else "", tone="quiet") for net in totals.values()]
        return [Table("Each book's cash", list(totals), [sizes, sides])]

    def buttons(self) -> Sequence[Button]:
        return [ManualEntry.button(), OwnFunds.button("Own funds")]


@site.page("ledger/<int:entry_id>/", "entry", roles=READERS)
def entry_page(request: StaffRequest, entry_id: int) -> Page:
    entry = get_object_or_404(Entry, pk=entry_id)
    facts: dict[str, Value] = {"Key": entry.key, "Date": str(entry.dated), "Posted at": when(entry.posted_at)}
    if reversal := Entry.objects.filter(key=f"{REVERSAL}{entry.key}").first():
        facts["Reversed by"] = link(f"Entry {reversal.pk}", "entry", reversal.pk)
    legs = [_leg(leg) for leg in entry.legs.select_related("instrument").order_by("id")[: MOST_LEGS + 1]]
    table = Table("Legs", _COLUMNS, legs[:MOST_LEGS], note=f"The first {MOST_LEGS}." if legs[MOST_LEGS:] else "")
    buttons = [Reverse.button(entry=entry.pk)] if entry.key.startswith(MANUAL) and not reversal else []
    return Page(f"Entry {entry.pk}", [Facts(entry.narration, facts), table], buttons)
