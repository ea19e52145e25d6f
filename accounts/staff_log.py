"""Writes to the staff log from a management command."""

from typing import Any

from accounts.models import StaffLogEntry


def note_command(summary: str, subject: str = "", **values: Any) -> None:
    """`values` are the `old` and the `new`. Whoever has the server's shell needs no second person, but is seen."""
    StaffLogEntry.objects.create(by="(command line)", event="done", summary=summary, subject=subject, **values)
