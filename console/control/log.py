"""Writes entries to the staff log."""

from typing import Any, NamedTuple

from accounts.models import StaffLogEntry
from console.models import Action, Staff


class Hand(NamedTuple):
    """The member of staff who is acting, and their IP address."""

    member: Staff
    address: str = ""


def note(hand: Hand, event: str, **fields: Any) -> None:
    StaffLogEntry.objects.create(by=hand.member.name, address=hand.address, event=event, **fields)


def note_step(hand: Hand | None, event: str, action: Action, remark: str = "") -> None:
    """Logs one step of an action. If no member is given, it is recorded as the system's."""
    StaffLogEntry.objects.create(
        by=hand.member.name if hand else "(system)",
        address=hand.address if hand else "",
        event=event,
        summary=action.summary,
        subject=action.subject,
        old=action.old,
        new=action.new,
        note=remark,
        action_id=action.pk,
    )
