from typing import Any

from django.core.management.base import BaseCommand, CommandError

from common.errors import ApiError
from reconciliation.intraday import reconcile


class Command(BaseCommand):
    help = "Reconciles with the exchange now, as the worker does each minute, and lists the open breaks."

    def handle(self, *args: Any, **options: Any) -> str:
        try:
            summary = reconcile()
        except ApiError as error:
            raise CommandError(error.message) from None
        for each in summary.breaks:
            self.stdout.write(f"Break {each.pk}: {each}\n  ours:   {each.ours}\n  theirs: {each.theirs}")
        return f"Corrections: {summary.corrections}. Open breaks: {len(summary.breaks)}."
