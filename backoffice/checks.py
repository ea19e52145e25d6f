"""The comparisons that come before a day is billed."""

from datetime import date

from backoffice import settlement
from backoffice.steps import Progress
from common.errors import InputError
from orders.triggers import replay
from reconciliation import nightly

MISSES_SHOWN = 5


def reconcile(day: date, progress: Progress) -> str:
    settlement.take_late_fills()
    return nightly.reconcile(day, progress)


def replay_triggers(day: date, progress: Progress) -> str:
    if missed := replay.missed(day):
        shown = " ".join(map(str, missed[:MISSES_SHOWN]))
        raise InputError("TRIGGERS_MISSED", f"{len(missed):,} triggers should have fired. {shown}")
    return "None was missed."
