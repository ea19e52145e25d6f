"""Each operation's form, each action's page, the queue of approvals and the staff log."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any
from uuid import UUID, uuid4

import msgspec
from django.core.exceptions import ValidationError
from django.core.files.storage import default_storage
from django.db.models import Q, QuerySet
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils.datastructures import MultiValueDict

from accounts.models import StaffLogEntry
from backoffice.reports.api import attachment
from common.errors import ApiError, InputError
from console.blocks import Block, Cell, Facts, Notice, Page, Table, Tone, Value, badge, link, when
from console.control import actions, log
from console.control.operations import OPERATIONS, Operation
from console.control.roles import ALL_STAFF, AUDITOR, FINANCE, RISK
from console.models import Action, Staff
from console.record_list import RecordList
from console.site import Menu, StaffRequest, site

State = Action.State
MAX_REMARK = 500
MAX_WAITING = 200
LONGEST_CHANGE = 80
READ_AND_WRITE = ("GET", "HEAD", "POST")
TONES: Mapping[str, Tone] = {State.DONE: "good", State.FAILED: "bad", State.DECLINED: "bad", State.EXPIRED: "bad"}


def add_forms() -> None:
    """Adds a form page for each operation. Call it after every operation is defined."""
    for name, kind in OPERATIONS.items():
        site.page(f"do/{name}/", f"do-{name}", roles=kind.roles, methods=READ_AND_WRITE)(partial(_form, kind))


def _form(kind: type[Operation], request: StaffRequest) -> Page | HttpResponseBase:
    if request.method != "POST":
        return _form_page(kind(initial=kind.initial_values(request.GET.dict()), member=request.member), uuid4())
    try:
        nonce = UUID(request.POST.get("nonce", ""))
    except ValueError:
        raise InputError("INVALID_FIELD", "The form is incomplete. Open it again.") from None
    typed = {name: values for name, values in request.POST.lists() if name not in ("nonce", "csrfmiddlewaretoken")}
    form = kind(MultiValueDict(typed), request.FILES, member=request.member)
    files = MultiValueDict({name: several for name, several in request.FILES.lists() if name in form.fields})
    same = Action.objects.filter(id=(action_id := actions.action_id_for(kind, nonce, request.actor, typed, files)))
    action = same.first()
    if action is None and form.is_valid():
        try:
            action = actions.draft(action_id, form, typed, files)
        except (ApiError, ValidationError) as error:
            form.add_error(None, error.message if isinstance(error, ApiError) else error)
    # The second request of a double click may fail validation only because the first has just taken effect.
    if (action := action or same.first()) is None:
        return _form_page(form, nonce)
    if not action.preview:
        actions.confirm(action.pk, request.actor)
    return redirect(action)


def _form_page(form: Operation, nonce: UUID) -> Page:
    context = {"form": form, "nonce": nonce}
    return Page(form.title, template="console/form.html", context=context, status=400 if form.errors else 200)


@site.page("actions/<uuid:action_id>/", "action", roles=ALL_STAFF, methods=READ_AND_WRITE)
def action_page(request: StaffRequest, action_id: UUID) -> Page | HttpResponseBase:
    action, member = get_object_or_404(Action.objects.defer("form", "scope"), id=action_id), request.member
    if not _may_see(member, action):
        raise ApiError("FORBIDDEN", "This action is not for your role.", status=403)
    if request.method == "POST":
        _take_step(request, action_id)
        return redirect(action)
    facts: dict[str, Value] = {
        "State": _state(action),
        "Concerns": _subject(action.subject),
        "Asked by": f"{action.by}, {when(action.asked_at)}",
        "Reason": action.reason,
        "Approved by": action.approver,
        "Files": ", ".join(f"{file['name']} (SHA-256 {file['sha256'][:12]})" for file in action.files),
        "Lapses at": when(action.expires_at) if action.state in (State.DRAFT, State.PENDING) else "",
    }
    changes = [[name, _text(action.old.get(name)), _text(action.new.get(name))] for name in action.new | action.old]
    steps = [[when(each.at), each.by, each.event, each.note] for each in action.entries.order_by("id")]
    blocks: list[Block] = [
        *_standing(action),
        Facts(action.summary, {name: value for name, value in facts.items() if value}, is_half=bool(changes)),
        *([Table("Changes", ("", "Before", "After"), changes, is_half=True)] if changes else []),
        *(_for_approver(action) if "approve" in _steps(member, action) else []),
        *msgspec.convert(action.details or action.preview, list[Block]),
        *([Table("Log", ("When", "Who", "What", "Note"), steps)] if steps else []),
    ]
    title = OPERATIONS[action.operation].title
    return Page(title, blocks, template="console/action.html", context={"steps": _steps(member, action)})


def _for_approver(action: Action) -> list[Facts]:
    kind, typed = OPERATIONS[action.operation], json.loads(action.form)
    facts: list[tuple[str, Value]] = [
        (str(kind.base_fields[name].label), text.strip().upper())
        for name in kind.confidential
        for text in typed.get(name, [])[-1:]
        if text.strip()
    ]
    facts += [
        (f"File {number + 1}", link(file["name"], "action-file", action.pk, number))
        for number, file in enumerate(kind.approver_files(action))
    ]
    return [Facts("Check these before you approve", facts)] if facts else []


@site.page("actions/<uuid:action_id>/files/<int:number>/", "action-file", roles=ALL_STAFF)
def action_file(request: StaffRequest, action_id: UUID, number: int) -> HttpResponse:
    action = get_object_or_404(Action.objects.defer("form"), id=action_id)
    if "approve" not in _steps(request.member, action):
        raise ApiError("FORBIDDEN", "Its files are for its approver, while it waits.", status=403)
    files = OPERATIONS[action.operation].approver_files(action)
    if number >= len(files) or not default_storage.exists((file := files[number])["place"]):
        raise Http404
    log.record_event(request.actor, "downloaded", summary=file["name"], action_id=action.pk)
    with default_storage.open(file["place"]) as content:
        return attachment(content.read(), file["name"], "application/octet-stream")


def _take_step(request: StaffRequest, action_id: UUID) -> None:
    remark = request.POST.get("remark", "").strip()[:MAX_REMARK]
    match request.POST.get("step"):
        case "confirm":
            actions.confirm(action_id, request.actor)
        case "approve":
            actions.approve(action_id, request.actor, remark)
        case "decline":
            actions.decline(action_id, request.actor, remark)
        case "withdraw":
            actions.withdraw(action_id, request.actor)
        case "resume":
            actions.resume(action_id, request.actor)
        case _:
            raise InputError("INVALID_FIELD", "There is no such step.")


def _may_see(member: Staff, action: Action) -> bool:
    kind = OPERATIONS[action.operation]
    return member.name == action.by or member.may((AUDITOR, *kind.roles, *(kind.approvers or ())))


def _steps(member: Staff, action: Action) -> dict[str, str]:
    """The steps that this member may take on the action, each with its button's label."""
    is_own = member.name == action.by
    if action.state == State.DRAFT and is_own:
        return {"confirm": "Ask for approval" if action.needs_approval else "Confirm", "withdraw": "Discard"}
    if action.state == State.PENDING and OPERATIONS[action.operation].may_approve(member, action):
        return {"approve": "Approve", "decline": "Decline"}
    if action.state == State.PENDING and is_own:
        return {"withdraw": "Withdraw"}
    if action.state == State.RUNNING and member.name in (action.by, action.approver):
        return {"resume": "Send again"}
    return {}


def _standing(action: Action) -> list[Notice]:
    kind = OPERATIONS[action.operation]
    approvers = " or ".join(kind.roles if kind.approvers is None else kind.approvers) or "superuser"
    waiting: Mapping[str, str] = {
        State.DRAFT: "This is a preview. Nothing has been changed.",
        State.PENDING: f"Nothing changes until a second person ({approvers}) approves it.",
        State.RUNNING: "It is under way. Reload this page to see the outcome.",
    }
    is_partial = any(block["type"] == "Notice" for block in action.details)
    tone = "warn" if is_partial else TONES.get(action.state, "warn")
    return [Notice(action.outcome or waiting.get(action.state, "Done."), tone)]


def _state(action: Action) -> Cell:
    return badge(action.get_state_display(), TONES.get(action.state, "warn"))


def _subject(subject: str) -> Value:
    return link(subject, "clients", q=subject) if subject.isalnum() and not subject.islower() else subject


def _text(value: Any) -> Value:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return value if value is None or isinstance(value, int) else str(value)


@site.page("approvals/", "approvals", roles=ALL_STAFF, menu=Menu("Control room", "Approvals", "how_to_reg"))
def approvals(request: StaffRequest) -> Page:
    waiting = Action.objects.filter(state__in=(State.PENDING, State.RUNNING)).order_by("asked_at")
    yours: list[Sequence[Value]] = []
    others: list[Sequence[Value]] = []
    for action in waiting.only(
        "operation", "asked_by", "asked_at", "summary", "subject", "reason", "state", "approved_by"
    )[:MAX_WAITING]:
        if _may_see(request.member, action):
            row = [when(action.asked_at), link(action, "action", action.pk), action.by, action.reason, _state(action)]
            (yours if "approve" in _steps(request.member, action) else others).append(row)  # type: ignore[arg-type]
    columns = ("Asked at", "What", "By", "Reason", "State")
    blocks = [Table("For you to approve", columns, yours, "Nothing awaits you."), Table("With others", columns, others)]
    return Page("Approvals", blocks, refresh_s=5)


class StaffLog(RecordList[StaffLogEntry]):
    name = "log"
    roles = (AUDITOR, RISK, FINANCE)
    menu = Menu("Control", "Staff log", "history")
    columns = ("When", "Who", "From", "Event", "What", "Before", "After", "Note")
    search_fields = ("by", "subject")
    search_hint = "A member's name, or a client's id"
    tabs = {"Everything": Q(), "Actions": ~Q(summary=""), "Sign-ins": Q(summary="")}

    def rows(self) -> QuerySet[StaffLogEntry]:
        return StaffLogEntry.objects.all()

    def cells(self, row: StaffLogEntry) -> Sequence[Value]:
        what = link(row.summary, "action", row.action_id) if row.action_id else row.summary
        return [when(row.at), row.by, row.address, badge(row.event), what, _brief(row.old), _brief(row.new), row.note]


def _brief(values: Mapping[str, Any]) -> str:
    text = "; ".join(f"{name}: {_text(value)}" for name, value in values.items() if value is not None)
    return text if len(text) <= LONGEST_CHANGE else f"{text[:LONGEST_CHANGE]}…"
