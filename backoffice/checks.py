"""The comparisons that come before a day is billed."""

from datetime import date

from backoffice import settlement
from backoffice.steps import Progress
from reconciliation import nightly


def reconcile(day: date, progress: Progress) -> str:
    settlement.take_late_fills()
    return nightly.reconcile(day, progress)
