"""Runs intraday reconciliation once."""

from typing import Any

from common.commands import KiteCommand
from reconciliation.intraday import reconcile


class Command(KiteCommand):
    help = "Reconciles with the exchange now, as the worker does each minute, and lists the open breaks."

    def handle(self, *args: Any, **options: Any) -> str:
        summary = reconcile()
        for each in summary.breaks:
            self.stdout.write(f"Break {each.pk}: {each}\n  ours:   {each.ours}\n  theirs: {each.theirs}")
        return f"Corrections: {summary.corrections}. Open breaks: {len(summary.breaks)}."
