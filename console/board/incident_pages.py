"""Incidents: the list, each one's page, its clients, its draft report, and recording that it was reported."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.db.models import F, Func, IntegerField, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from accounts.selectors import broker
from backoffice.reports.api import attachment
from common.clock import IST
from common.errors import InputError
from console.blocks import Block, Button, Cell, Facts, Notice, Page, Table, Text, Value, badge, link, url, when
from console.control.operations import Operation, Plan
from console.control.roles import ALL_STAFF, RISK
from console.models import Action
from console.record_list import RecordList
from console.site import Menu, StaffRequest, site
from ops import affected
from ops.models import Incident

REPORT = """\
Report of a technical glitch (draft)

Broker: {firm.name}
SEBI registration: {firm.sebi_registration}
Exchange registrations: {registrations}
Compliance officer: {firm.compliance_officer}, {firm.compliance_email}

Began: {began} IST
Ended: {ended}
Duration: {duration}
Clients affected: {clients:,}

What was observed:
{causes}

Root cause:
{root_cause}

Timeline:
{timeline}
"""


def _opened() -> QuerySet[Incident]:
    count = Func(F("clients"), function="jsonb_array_length", output_field=IntegerField())
    return Incident.objects.filter(opened_at__isnull=False).defer("clients").annotate(client_count=count)


def _duration(span: timedelta) -> str:
    minutes, seconds = divmod(int(span.total_seconds()), 60)
    return f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min {seconds} s"


def _lasted(incident: Incident) -> str:
    return _duration(incident.last_trouble_at - incident.started_at) + ("" if incident.ended_at else " so far")


def _deadline(incident: Incident) -> Cell:
    if incident.reported_at:
        is_late = incident.reported_at > incident.report_by
        return badge("reported late", "warn") if is_late else badge("reported in time", "good")
    left = incident.report_by - timezone.now()
    return badge(f"{_duration(left)} left" if left > timedelta() else f"overdue by {_duration(-left)}", "bad")


def _causes(incident: Incident) -> list[tuple[str, str]]:
    longest = sorted(incident.causes.items(), key=lambda cause: -cause[1])
    return [(cause, _duration(timedelta(seconds=seconds))) for cause, seconds in longest]


def _timeline(incident: Incident) -> list[tuple[str, str]]:
    return [(when(datetime.fromtimestamp(at, IST)), words) for at, words in incident.timeline]


def _report(incident: Any) -> str:
    firm = broker()
    return REPORT.format(
        firm=firm,
        registrations="; ".join(firm.exchange_registrations.splitlines()),
        began=when(incident.started_at),
        ended=f"{when(incident.ended_at)} IST" if incident.ended_at else "not yet",
        duration=_lasted(incident),
        clients=incident.client_count,
        causes="\n".join(f"- {cause} ({lasted})" for cause, lasted in _causes(incident)),
        root_cause=incident.root_cause or "Under investigation.",
        timeline="\n".join(f"{at}  {words}" for at, words in _timeline(incident)),
    )


class RecordReport(Operation):
    name = "record-report"
    title = "Record that it was reported"
    explanation = "Kite sends nothing to the exchanges. Record here when you did. The root cause can be added later."
    roles = (RISK,)

    incident = forms.ModelChoiceField(_opened(), widget=forms.HiddenInput)
    reported_at = forms.DateTimeField(label="Reported at", help_text="In IST, as YYYY-MM-DD HH:MM:SS.")
    root_cause = forms.CharField(max_length=5000, widget=forms.Textarea({"rows": 5}), required=False)
    reason = forms.CharField(label="How it was reported", max_length=500, help_text="Such as the exchange's reference.")

    @classmethod
    def initial_values(cls, query: Mapping[str, Any]) -> Mapping[str, Any]:
        number = query.get("incident", "")[:18]
        incident = get_object_or_404(_opened(), pk=number if number.isdecimal() else 0)
        at = when(incident.reported_at or timezone.now())
        return {"incident": incident.pk, "reported_at": at, "root_cause": incident.root_cause}

    def plan(self) -> Plan:
        incident, at = self.cleaned_data["incident"], self.cleaned_data["reported_at"]
        if not incident.started_at.replace(microsecond=0) <= at <= timezone.now():
            raise InputError("INVALID_FIELD", "The time of the report must be between the incident's start and now.")
        old = {"Reported at": when(incident.reported_at), "Root cause": incident.root_cause}
        new = {"Reported at": when(at), "Root cause": self.cleaned_data["root_cause"]}
        return Plan(f"Record the report of incident {incident.pk}", old=old, new=new)

    def perform(self, action: Action) -> str:
        data = self.cleaned_data
        Incident.objects.filter(pk=data["incident"].pk).update(
            reported_at=data["reported_at"], root_cause=data["root_cause"]
        )
        return "It is recorded."


class Incidents(RecordList[Incident]):
    name = "incidents"
    roles = ALL_STAFF
    menu = Menu("Control room", "Incidents", "e911_emergency")
    columns = ("Incident", "Began", "Lasted", "Chief cause", "Clients", "Report by", "")

    def rows(self) -> QuerySet[Incident]:
        return _opened().defer("timeline")

    def cells(self, row: Any) -> Sequence[Value]:
        began, cause = when(row.started_at), next(iter(_causes(row)), [""])[0]
        name = link(row, "incident", row.pk)
        return [name, began, _lasted(row), cause, row.client_count, when(row.report_by), _deadline(row)]


@site.page("incidents/<int:number>/", "incident", roles=ALL_STAFF)
def incident_page(request: StaffRequest, number: int) -> Page:
    incident: Any = get_object_or_404(_opened(), pk=number)
    facts: dict[str, Value] = {
        "Began": when(incident.started_at),
        "Ended": when(incident.ended_at) or badge("going on", "bad"),
        "Lasted": _lasted(incident),
        "Clients affected": incident.client_count,
        "Report by": when(incident.report_by),
        "Reported": when(incident.reported_at) or "Not yet",
        "Deadline": _deadline(incident),
    }
    duty = Notice(f"Tell the exchanges and the clients by {when(incident.report_by)}.", "bad")
    blocks: list[Block] = [
        *([] if incident.reported_at else [duty]),
        Facts("In brief", facts, is_half=True),
        Table("Causes", ("What", "For"), _causes(incident), is_half=True),
        Table("Timeline", ("When", "What"), _timeline(incident)),
        Text("Draft report", _report(incident)),
    ]
    buttons = [
        RecordReport.button(incident=number),
        Button("Clients affected (CSV)", url("incident-clients", number), tuple(ALL_STAFF)),
        Button("Draft report (text)", url("incident-report", number), tuple(ALL_STAFF)),
    ]
    return Page(str(incident), blocks, buttons, refresh_s=0 if incident.reported_at and incident.ended_at else 10)


@site.page("incidents/<int:number>/clients.csv", "incident-clients", roles=ALL_STAFF)
def clients_file(request: StaffRequest, number: int) -> HttpResponse:
    """The affected clients' ids as CSV. Ids are alphanumeric, so a spreadsheet cannot mistake one for a formula."""
    incident = get_object_or_404(_opened(), pk=number)
    clients = incident.clients if incident.ended_at else affected.clients(incident.started_at, timezone.now())
    return attachment("\r\n".join(["client_id", *clients, ""]).encode(), f"incident-{number}-clients.csv", "text/csv")


@site.page("incidents/<int:number>/report.txt", "incident-report", roles=ALL_STAFF)
def report_file(request: StaffRequest, number: int) -> HttpResponse:
    text = _report(get_object_or_404(_opened(), pk=number))
    return attachment(text.encode(), f"incident-{number}.txt", "text/plain; charset=utf-8")
