"""Lists of end-of-day records: client funds proofs, margin shortfalls, contract notes and archive volumes."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from backoffice.archive.models import Volume
from backoffice.reports.api import attachment
from backoffice.reports.models import CoverProof, MarginStatement
from backoffice.reports.notes_api import read_document
from common.money import grouped
from console.blocks import Button, Value, badge, client_link, link, money, when
from console.control import log
from console.control.operations import Operation, Plan, Result
from console.control.roles import AUDITOR, FINANCE, RISK, SUPPORT
from console.jobs import runner
from console.jobs.models import Job
from console.models import Action
from console.pages.jobs import job_result
from console.pages.ledger import OwnFunds
from console.record_list import RecordList
from console.site import Menu, StaffRequest, site
from settlement.documents.models import NoteDocument
from settlement.models import ContractNote

NOTE_READERS = (SUPPORT, FINANCE, AUDITOR)


class ClientFundsProofs(RecordList[CoverProof]):
    name = "clients-money"
    roles = (FINANCE, RISK, AUDITOR)
    menu = Menu("Back office", "Clients' money", "verified_user")
    columns = ("Day", "At the bank", "At clearing", "Owed to clients", "On its way to them", "Surplus", "Proof")

    def rows(self) -> QuerySet[CoverProof]:
        return CoverProof.objects.all()

    def cells(self, row: CoverProof) -> Sequence[Value]:
        amounts = map(money, (row.bank_paise, row.clearing_paise, row.credit_paise, row.in_transit_paise))
        verdict = badge("Covered", "good") if row.surplus_paise >= 0 else badge("Short", "bad")
        return [str(row.day), *amounts, money(row.surplus_paise, is_profit=True), verdict]

    def buttons(self) -> Sequence[Button]:
        return [OwnFunds.button()]


class Shortfalls(RecordList[MarginStatement]):
    name = "shortfalls"
    roles = (FINANCE, RISK, AUDITOR)
    menu = Menu("Records", "Margin shortfalls", "trending_down")
    columns = ("Day", "Client", "Required at close", "Funds at close", "Shortfall", "Days running", "Penalty")
    ordering = ("-day", "-id")
    search_fields = ("client_id",)
    search_hint = "A client's id"

    def rows(self) -> QuerySet[MarginStatement]:
        return MarginStatement.objects.filter(shortfall__gt=0)

    def cells(self, row: MarginStatement) -> Sequence[Value]:
        amounts = map(money, (row.required, row.funds, row.shortfall))
        return [str(row.day), client_link(row.client_id), *amounts, row.days_running, money(row.penalty)]


class ContractNotes(RecordList[ContractNote]):
    name = "contract-notes"
    roles = NOTE_READERS
    menu = Menu("Records", "Contract notes", "description")
    columns = ("Number", "Trade date", "Client", "Net to the client", "State", "Mailed to", "")
    search_fields = ("client_id", "number")
    search_hint = "A client's id, or a note's number"

    def rows(self) -> QuerySet[ContractNote]:
        return ContractNote.objects.select_related("document", "superseded_by").defer("data", "superseded_by__data")

    def cells(self, row: ContractNote) -> Sequence[Value]:
        document, later = getattr(row, "document", None), getattr(row, "superseded_by", None)
        state = badge("Issued", "good") if document else badge("Not yet signed", "warn")
        return [
            *(row.number, str(row.trade_date), client_link(row.client_id), money(row.net_paise)),
            badge(f"Superseded by {later}", "quiet") if later else state,
            *((document.mailed_to, link("PDF", "contract-note", row.pk)) if document else ("", "")),
        ]


@site.page("contract-notes/<int:number>.pdf", "contract-note", roles=NOTE_READERS)
def contract_note(request: StaffRequest, number: int) -> HttpResponse:
    document = get_object_or_404(NoteDocument.objects.select_related("note"), note__id=number)
    pdf = read_document(document)
    log.record_event(
        request.actor, "downloaded", summary=f"Contract note {document.note}", subject=document.note.client_id
    )
    return attachment(pdf, PurePosixPath(document.name).name, "application/pdf")


class VerifyArchive(Operation):
    name = "verify-archive"
    title = "Check the archive"
    roles = (FINANCE, RISK)
    explanation = "A worker reads every volume, follows the chain of hashes, and compares it with what Postgres holds."

    def plan(self) -> Plan:
        return Plan("Check the archive")

    def perform(self, action: Action) -> Result:
        return job_result(runner.start(Job.Kind.VERIFY_ARCHIVE, by=action.by))


class ArchiveVolumes(RecordList[Volume]):
    name = "archive"
    roles = (FINANCE, RISK, AUDITOR)
    menu = Menu("Records", "Archive", "inventory_2")
    columns = ("Volume", "Day", "Records", "Sealed at", "SHA-256", "Also in Postgres")

    def rows(self) -> QuerySet[Volume]:
        return Volume.objects.select_related("drop")

    def cells(self, row: Volume) -> Sequence[Value]:
        counts = ", ".join(f"{table.replace('_', ' ')}: {grouped(count)}" for table, count in row.counts.items())
        return [
            str(row.number),
            str(row.day),
            counts or "None",
            when(row.sealed_at),
            f"{row.sha256[:16]}…",
            not hasattr(row, "drop"),
        ]

    def buttons(self) -> Sequence[Button]:
        return [VerifyArchive.button()]
