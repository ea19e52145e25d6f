"""The list of background jobs, and each job's progress page."""

from collections.abc import Mapping, Sequence

import msgspec
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from console.blocks import Block, Button, Cell, Facts, Notice, Page, Tone, Value, badge, link, url, when
from console.control.operations import Result
from console.control.roles import AUDITOR, FINANCE, RISK, SUPPORT
from console.jobs.models import Job
from console.record_list import RecordList
from console.site import Menu, StaffRequest, site
from settlement.models import State

READERS = (SUPPORT, RISK, FINANCE, AUDITOR)
TONES: Mapping[str, Tone] = {"DONE": "good", "FAILED": "bad"}


def state_badge(state: str) -> Cell:
    """A badge for the state of a job or of an end-of-day run."""
    return badge(state.title(), TONES.get(state, "warn"))


def job_result(job: Job) -> Result:
    return Result(f"Handed to a worker as job {job.pk}.", [Facts("", {"Progress and outcome": _link(job)})])


def _link(job: Job) -> Cell:
    return link(job, "job", job.pk)


class Jobs(RecordList[Job]):
    name = "jobs"
    roles = READERS
    menu = Menu("Records", "Jobs", "pending_actions")
    columns = ("Asked at", "What", "By", "State", "Outcome")

    def rows(self) -> QuerySet[Job]:
        return Job.objects.defer("details")

    def cells(self, row: Job) -> Sequence[Value]:
        return [when(row.asked_at), _link(row), row.by, state_badge(row.state), row.summary]


@site.page("jobs/<int:number>/", "job", roles=READERS)
def job_page(request: StaffRequest, number: int) -> Page:
    job = get_object_or_404(Job, pk=number)
    files = {part.title(): f"{kept['name']} (SHA-256 {kept['sha256'][:12]})" for part, kept in job.files.items()}
    facts: dict[str, Value] = {"State": state_badge(job.state), "Asked by": f"{job.by}, {when(job.asked_at)}", **files}
    can_import = job.kind == Job.Kind.CHECK_BOOK and job.state == State.DONE and job.has_files
    onward = Button("Import this book", url("do-import-book", dry_run=job.pk), (FINANCE,)) if can_import else None
    blocks: list[Block] = [
        Notice(job.summary or "It is waiting for a worker.", TONES.get(job.state, "warn"), onward),
        Facts("", facts | ({"Ended at": when(job.ended_at)} if job.ended_at else {})),
        *msgspec.convert(job.details, list[Block]),
    ]
    return Page(str(job), blocks, refresh_s=0 if job.ended_at else 2)
