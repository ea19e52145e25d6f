"""Withdrawal pages. Two people must approve a withdrawal before a bank file can pay it."""

import io
from collections.abc import Mapping, Sequence

from django.db.models import Count, Q, QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from accounts.models import StaffLogEntry
from backoffice.fields import LineField
from backoffice.reports.api import attachment
from common.errors import InputError
from common.money import grouped, rupees_text
from console.blocks import Block, Button, Facts, Table, Tile, Tiles, Tone, Value, badge, client_link, money, url, when
from console.control import log
from console.control.operations import Operation, Plan, Result
from console.control.roles import AUDITOR, FINANCE, SUPPORT
from console.models import Action
from console.record_list import RecordList
from console.site import Menu, StaffRequest, site
from funds import payouts
from funds.bank_files import make_bank_file
from ledger.models import BankFile, Withdrawal
from notifications.services import Category, Note, notify

State = Withdrawal.State

PREVIEWED = 200
WAITING = Q(state=State.BLOCKED, approved_by="")
APPROVED = Q(state=State.BLOCKED) & ~Q(approved_by="")
_TONES: Mapping[str, Tone] = {State.PAID: "good", State.BOUNCED: "bad", State.CANCELLED: "quiet"}
_COLUMNS = ("Asked at", "Reference", "Client", "To", "Amount")


def _terms(row: Withdrawal) -> list[Value]:
    to = row.bank_account
    account = f"{to.ifsc[:4]} …{to.number[-4:]}{'' if to.verified_at else ' (stopped)'}"
    return [when(row.requested_at), row.reference, client_link(row.client_id), account, money(row.amount_paise)]


def _approval(row: Withdrawal, action: Action) -> StaffLogEntry:
    """A log entry for one withdrawal's approval, so that the log can be searched for it by client."""
    return StaffLogEntry(
        by=action.approver,
        event="approved",
        summary=f"Approve {row.client_id}'s withdrawal",
        subject=row.client_id,
        old={row.reference: "Waiting"},
        new={row.reference: f"Approved: {rupees_text(row.amount_paise)}"},
        note=f"Asked by {action.by}.",
    )


class Approve(Operation):
    name = "approve-withdrawals"
    title = "Approve withdrawals"
    roles = (FINANCE,)
    explanation = f"It covers those in the preview, up to {payouts.MAX_LINES:,}, and none that is asked for later."

    reference = LineField(required=False, max_length=60, help_text="Of one withdrawal. Leave it empty for all.")

    def plan(self) -> Plan:
        reference = self.cleaned_data["reference"]
        waiting = Withdrawal.objects.filter(WAITING, Q(reference=reference) if reference else Q())
        oldest = waiting.order_by("requested_at").values_list("reference", "amount_paise")
        if not (amounts := dict(oldest[: payouts.MAX_LINES])):
            raise InputError("NOTHING_WAITING", f"No withdrawal {reference and f'{reference} '}awaits approval.")
        largest = sorted(amounts, key=amounts.__getitem__)[-PREVIEWED:]
        shown = Withdrawal.objects.filter(pk__in=largest).select_related("bank_account").order_by("-amount_paise")
        note = f"These are the largest {PREVIEWED}." if len(amounts) > PREVIEWED else ""
        return Plan(
            f"Approve withdrawals: {grouped(len(amounts))}, of {rupees_text(sum(amounts.values()))} in all",
            needs_approval=True,
            preview=[Table("Withdrawals", _COLUMNS, [_terms(row) for row in shown], note=note)],
            scope=list(amounts),
        )

    def perform(self, action: Action) -> str:
        references = list(action.scope or ())
        waiting = list(Withdrawal.objects.filter(WAITING, pk__in=references).order_by("pk").select_for_update())
        count = payouts.approve([row.pk for row in waiting], by=f"{action.by} and {action.approver}")
        StaffLogEntry.objects.bulk_create(_approval(row, action) for row in waiting)
        gone = len(references) - count
        others = f" {grouped(gone)} had been cancelled or approved meanwhile." if gone else ""
        return f"Approved for the next bank file: {grouped(count)}.{others}"


class Refuse(Operation):
    name = "refuse-withdrawal"
    title = "Refuse a withdrawal"
    roles = (FINANCE,)
    tone = "bad"
    explanation = "The client can use the money again at once. It cannot be refused once it is in a bank file."

    reference = LineField(max_length=60)
    message = LineField(max_length=200, help_text="Why, for the client to read.")

    def plan(self) -> Plan:
        row = Withdrawal.objects.filter(pk=self.cleaned_data["reference"], state=State.BLOCKED).first()
        if row is None:
            raise InputError("NOTHING_WAITING", "No such withdrawal is waiting. Is it in a bank file, or cancelled?")
        summary = f"Refuse {row.client_id}'s withdrawal of {rupees_text(row.amount_paise)}"
        return Plan(summary, row.client_id, {row.reference: "Blocked"}, {row.reference: "Cancelled"})

    def perform(self, action: Action) -> str:
        row = payouts.cancel(self.cleaned_data["reference"], reason=(message := self.cleaned_data["message"]))
        body = f"Your withdrawal of {rupees_text(row.amount_paise)} was refused: {message}"
        notify([Note(row.client_id, Category.FUNDS, "WITHDRAWAL_REFUSED", "Withdrawal refused", body, key=action.key)])
        return "Refused. The money is free, and the client has been told."


class MakeBankFile(Operation):
    name = "make-bank-file"
    title = "Make a bank file"
    roles = (FINANCE,)
    explanation = f"Posts up to {payouts.MAX_LINES:,} approved withdrawals to the ledger, and lists them for the bank."

    def plan(self) -> Plan:
        return Plan("Make a bank file of the approved withdrawals")

    def perform(self, action: Action) -> Result:
        bank_file, held = make_bank_file()
        rows = [[*_terms(each), why.message] for each, why in held[:PREVIEWED]]
        note = f"The first {PREVIEWED}. The list of withdrawals gives every reason." if held[PREVIEWED:] else ""
        held_back = [Table("Held back", (*_COLUMNS, "Why"), rows, note=note)] if held else []
        if bank_file is None and held:
            return Result(f"No file was made: all {grouped(len(held))} withdrawals were held back.", held_back)
        if bank_file is None:
            raise InputError("NOTHING_WAITING", "No approved withdrawal to a verified account is waiting.")
        totals = bank_file.withdrawals.aggregate(count=Count("pk"), paise=Sum("amount_paise"))
        facts = {"Withdrawals": totals["count"], "Total": rupees_text(totals["paise"]), "File": _file(bank_file.pk)}
        others = f" {grouped(len(held))} withdrawals were held back." if held else ""
        return Result(f"{bank_file} is ready. Give it to the bank once.{others}", [Facts("", facts), *held_back])


def _file(number: int) -> Button:
    return Button(f"Bank file {number}", url("bank-file", number), (FINANCE,))


class Withdrawals(RecordList[Withdrawal]):
    name = "withdrawals"
    roles = (SUPPORT, FINANCE, AUDITOR)
    menu = Menu("Back office", "Withdrawals", "payments")
    columns = (*_COLUMNS, "State", "", "")
    ordering = ("-requested_at", "-reference")
    search_fields = ("client_id", "reference")
    search_hint = "A client's id, or a reference"
    tabs = {"Waiting": WAITING, "Approved": APPROVED, "With the bank": Q(state=State.SENT), "All": Q()}

    def rows(self) -> QuerySet[Withdrawal]:
        return Withdrawal.objects.select_related("bank_account")

    def cells(self, row: Withdrawal) -> Sequence[Value]:
        note = row.reason or (row.approved_by and f"By {row.approved_by}")
        if row.state != State.BLOCKED:
            state = badge(row.state.title(), _TONES.get(row.state, ""))
            return [*_terms(row), state, note, _file(row.bank_file_id) if row.bank_file_id else ""]
        state = badge("Approved", "good") if row.approved_by else badge("Waiting", "warn")
        approve, refuse = (kind.button(kind.__name__, reference=row.reference) for kind in (Approve, Refuse))
        return [*_terms(row), state, note or approve, refuse]

    def above(self) -> Sequence[Block]:
        tiles = []
        for name, condition in list(self.tabs.items())[:-1]:
            sums = Withdrawal.objects.filter(condition).aggregate(
                count=Count("*"), paise=Sum("amount_paise", default=0)
            )
            tiles.append(Tile(name, rupees_text(sums["paise"]), f"Withdrawals: {grouped(sums['count'])}"))
        return [Tiles(tiles)]

    def buttons(self) -> Sequence[Button]:
        return [Approve.button("Approve all"), MakeBankFile.button()]


@site.page("withdrawals/bank-file-<int:number>.csv", "bank-file", roles=(FINANCE,))
def bank_file_page(request: StaffRequest, number: int) -> HttpResponse:
    bank_file = get_object_or_404(BankFile, pk=number)
    payouts.write_bank_file(bank_file, text := io.StringIO())
    log.record_event(request.actor, "downloaded", summary=str(bank_file))
    return attachment(text.getvalue().encode(), f"bank-file-{number}.csv", "text/csv; charset=utf-8")
