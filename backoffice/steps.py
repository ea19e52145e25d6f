"""The steps that close a day, in order. Any of them can be run again, for any day, with the same result."""

from datetime import date
from typing import NamedTuple

from django.utils.module_loading import import_string

from common.progress import Progress
from settlement import models


class Step(NamedTuple):
    name: str  # also the name of its command
    title: str
    function: str  # by name, since some bring libraries that are slow to import
    is_vital: bool = False  # nothing after it runs, on this day or a later one, until it is done
    is_check: bool = False  # what it finds stays on record, and is not looked for again once a later day has closed

    def run(self, day: date, progress: Progress) -> str:
        """Runs the step and returns a summary, or raises `ApiError`. Any lines after the first are details."""
        return str(import_string(self.function)(day, progress))


RECONCILE = Step("reconcile_day", "Reconcile", "backoffice.checks.reconcile", is_vital=True)
SETTLE = Step("settle", "Bill and settle", "backoffice.billing.settle", is_vital=True)
LIST_DEBITS = Step(models.LIST_DEBITS, "Clients in debit", "backoffice.debits.list_debits", is_check=True)
RECORD_MARGINS = Step(models.RECORD_MARGINS, "Margin statements", "backoffice.reports.margins.record")
ISSUE_NOTES = Step(models.ISSUE_NOTES, "Sign and mail notes", "settlement.documents.issuing.issue")
PRE_OPEN = Step("pre_open", "Pre-open check", "backoffice.morning.check", is_check=True)
STEPS = (
    Step("expire_orders", "Expire orders", "backoffice.expiry.expire", is_vital=True),
    RECONCILE,
    Step("check_triggers", "Replay triggers", "backoffice.checks.replay_triggers", is_check=True),
    SETTLE,
    Step("apply_actions", "Corporate actions", "settlement.corporate.finish_actions", is_vital=True),
    LIST_DEBITS,
    RECORD_MARGINS,
    Step("prove_cover", "Prove clients' money", "backoffice.reports.client_funds.prove", is_check=True),
    ISSUE_NOTES,
    Step("load_next_day", "Load the next day", "backoffice.morning.load_next_day"),
    Step("check_rms", "Check the RMS", "reconciliation.nightly.check_rms", is_check=True),
    Step("return_idle_funds", "Return idle funds", "backoffice.reports.idle_funds.return_idle"),
    Step("seal", "Seal the archive", "backoffice.archive.sealing.seal"),
    Step("drop_old_days", "Drop archived days", "backoffice.archive.retention.drop_old"),
    PRE_OPEN,
)
STEP_NAMED = {step.name: step for step in STEPS}
