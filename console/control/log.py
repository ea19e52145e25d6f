"""The staff log."""

from typing import Any, NamedTuple

from console.models import Action, Entry, Staff


class Hand(NamedTuple):
    """Who is acting, and from where."""

    member: Staff
    address: str = ""


def note(hand: Hand, event: str, **fields: Any) -> None:
    Entry.objects.create(by=hand.member.name, address=hand.address, event=event, **fields)


def note_step(hand: Hand | None, event: str, action: Action, remark: str = "") -> None:
    """With no hand, it is the system's doing."""
    Entry.objects.create(
        by=hand.member.name if hand else "(system)",
        address=hand.address if hand else "",
        event=event,
        summary=action.summary,
        subject=action.subject,
        old=action.old,
        new=action.new,
        note=remark,
        action=action,
    )


def note_command(summary: str, subject: str = "", **values: Any) -> None:
    """`values` are the `old` and the `new`. Whoever has the server's shell needs no second person, but is seen."""
    Entry.objects.create(by="(command line)", event="done", summary=summary, subject=subject, **values)
