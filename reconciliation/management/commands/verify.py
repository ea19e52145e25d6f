"""Checks every invariant."""

from typing import Any

from django.core.management.base import CommandError

from common.commands import KiteCommand
from reconciliation.verification import verify

MOST_SHOWN = 100


class Command(KiteCommand):
    help = "Checks every invariant, against the exchange too. Exits with 0 only if all hold."

    def handle(self, *args: Any, **options: Any) -> str:
        differences = verify()
        for difference in differences[:MOST_SHOWN]:
            self.stdout.write(difference)
        if differences:
            raise CommandError(f"Differences found: {len(differences)}.")
        return "Orders, trades, holds, margins, views and the ledger all agree."
