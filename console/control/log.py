"""Writes entries to the staff log."""

from typing import Any, NamedTuple

from accounts.models import StaffLogEntry
from console.models import Action, Staff


class StaffActor(NamedTuple):
    """The member of staff who is acting, and their IP address."""

    member: Staff
    address: str = ""


def record_event(actor: StaffActor, event: str, **fields: Any) -> None:
    StaffLogEntry.objects.create(by=actor.member.name, address=actor.address, event=event, **fields)


def record_step(actor: StaffActor | None, event: str, action: Action, remark: str = "") -> None:
    """Logs one step of an action. If no member is given, it is recorded as the system's."""
    StaffLogEntry.objects.create(
        by=actor.member.name if actor else "(system)",
        address=actor.address if actor else "",
        event=event,
        summary=action.summary,
        subject=action.subject,
        old=action.old,
        new=action.new,
        note=remark,
        action_id=action.pk,
    )
