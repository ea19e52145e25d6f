"""Onboarding pages: opening one account, or importing a book of clients from another system."""

from typing import Any

from django import forms
from django.http import Http404, HttpResponse

from backoffice.imports.contents import Totals
from backoffice.imports.controls import ControlTotals
from backoffice.imports.importing import check_timing
from backoffice.imports.reading import HEADINGS
from backoffice.imports.storing import bank_reference
from backoffice.models import ImportedBook
from backoffice.reports.api import attachment
from common.errors import InputError
from console.blocks import Page, Table, Value, link, money, when
from console.control.operations import Operation, Plan, Result
from console.control.roles import AUDITOR, FINANCE
from console.control.uploads import StoredFiles
from console.jobs import runner
from console.jobs.models import Job
from console.models import Action
from console.pages.clients import CLERKS, OpenAccount
from console.pages.jobs import job_result, state_badge
from console.site import Menu, StaffRequest, site
from settlement.models import State

SHOWN = 20
READERS = (*CLERKS, AUDITOR)


class CheckBook(Operation, ControlTotals):
    name = "check-book"
    title = "Check a book"
    roles = (FINANCE,)
    explanation = "A dry run, which changes nothing. Take the control totals from the old system, not from the files."
    field_order = list(HEADINGS)

    clients = forms.FileField(help_text=", ".join(HEADINGS["clients"]))
    holdings = forms.FileField(required=False, help_text=", ".join(HEADINGS["holdings"]))
    positions = forms.FileField(required=False, help_text=", ".join(HEADINGS["positions"]))

    def plan(self) -> Plan:
        return Plan("Check a book of clients", new=self.totals().described())

    def perform(self, action: Action) -> Result:
        files = {part: self.cleaned_data[part] for part in HEADINGS if self.cleaned_data[part]}
        terms: dict[str, Any] = self.totals()._asdict()
        return job_result(runner.start(Job.Kind.CHECK_BOOK, by=action.by, files=files, **terms))


class ImportBook(Operation):
    name = "import-book"
    title = "Import the book"
    roles = (FINANCE,)
    explanation = "The files of a dry run are imported whole or not at all. Their bank accounts count as verified."

    dry_run = forms.IntegerField(min_value=1, help_text="The number of its job.")

    def plan(self) -> Plan:
        job = self._dry_run()
        check_timing()
        files = {f"File of {part}": f"{kept['name']} ({kept['sha256'][:12]})" for part, kept in job.files.items()}
        new = Totals(**job.terms).described() | files
        return Plan(f"Import the book that job {job.pk} checked", new=new, needs_approval=True, scope=job.files)

    @classmethod
    def approver_files(cls, action: Action) -> StoredFiles:
        return list((action.scope or {}).values())

    def perform(self, action: Action) -> Result:
        by = f"{action.by}, approved by {action.approver}"
        return job_result(runner.start_follow_up(self._dry_run(), Job.Kind.IMPORT_BOOK, by=by))

    def _dry_run(self) -> Job:
        passed = Job.objects.filter(kind=Job.Kind.CHECK_BOOK, state=State.DONE, has_files=True)
        if (job := passed.filter(pk=self.cleaned_data["dry_run"]).first()) is None:
            raise InputError("NO_DRY_RUN", "That is not a dry run that passed and has yet to be imported.")
        return job


class InviteImported(Operation):
    name = "invite-imported"
    title = "Invite imported clients"
    roles = (FINANCE,)
    explanation = "E-mails each imported client who has set no password and holds no invitation that is still good."

    def plan(self) -> Plan:
        return Plan("Invite the imported clients who have yet to set up their logins")

    def perform(self, action: Action) -> Result:
        return job_result(runner.start(Job.Kind.INVITE, by=action.by))


@site.page("onboarding/", "onboarding", roles=READERS, menu=Menu("Back office", "Onboarding", "person_add"))
def onboarding(request: StaffRequest) -> Page:
    kinds = Job.Kind.CHECK_BOOK, Job.Kind.IMPORT_BOOK, Job.Kind.INVITE
    runs: list[list[Value]] = [
        [when(job.asked_at), link(job, "job", job.pk), state_badge(job.state), job.summary]
        for job in Job.objects.filter(kind__in=kinds).defer("details").order_by("-pk")[:SHOWN]
    ]
    books: list[list[Value]] = [
        [str(book), when(book.at), book.by, totals.clients, money(totals.cash_paise), bank_reference(book.pk)]
        for book in ImportedBook.objects.order_by("-pk")[:SHOWN]
        for totals in [Totals(**book.totals)]
    ]
    layouts: list[list[Value]] = [
        [link(f"{part}.csv", "book-layout", part), ", ".join(names)] for part, names in HEADINGS.items()
    ]
    blocks = [
        Table("Imported books", ("Book", "When", "By", "Clients", "Cash", "Reference at the bank"), books, "None yet."),
        Table("Dry runs, imports and invitations", ("Asked at", "What", "State", "Outcome"), runs, "None yet."),
        Table("A book's files", ("Empty file", "Headings"), layouts, note="average_price may stand in place of cost."),
    ]
    return Page("Onboarding", blocks, [OpenAccount.button(), CheckBook.button(), InviteImported.button()])


@site.page("onboarding/<slug:part>.csv", "book-layout", roles=READERS)
def book_layout(request: StaffRequest, part: str) -> HttpResponse:
    if part not in HEADINGS:
        raise Http404
    return attachment(f"{','.join(HEADINGS[part])}\r\n".encode(), f"{part}.csv", "text/csv")
