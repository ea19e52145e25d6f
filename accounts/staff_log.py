"""Writes to the staff log from a management command."""

from typing import Any

from accounts.models import StaffLogEntry


def log_command(summary: str, subject: str = "", **values: Any) -> None:
    """Logs a command, with its `old` and `new` values. Commands need no second person's approval, but are recorded."""
    StaffLogEntry.objects.create(by="(command line)", event="done", summary=summary, subject=subject, **values)
