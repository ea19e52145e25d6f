"""Prints margin shortfalls as CSV."""

from argparse import ArgumentParser
from datetime import date
from typing import Any

from django.core.management import CommandError
from django.db.models import Max

from backoffice.reports import formats, margins
from backoffice.reports.models import MarginStatement
from backoffice.reports.table import Period
from common.commands import KiteCommand


class Command(KiteCommand):
    help = "Print the clients who were short of margin, as CSV."

    def add_arguments(self, parser: ArgumentParser) -> None:
        dated: dict[str, Any] = {"type": date.fromisoformat, "metavar": "YYYY-MM-DD"}
        parser.add_argument("--from", dest="first", help="by default, the same as --to", **dated)
        parser.add_argument("--to", dest="last", help="by default, the last day that has margin statements", **dated)

    def handle(self, *, first: date | None, last: date | None, **options: Any) -> str:
        if not (last := last or MarginStatement.objects.aggregate(last=Max("day"))["last"]):
            raise CommandError("There are no margin statements yet: `eod` makes them.")
        if first and first > last:
            raise CommandError(f"--from ({first}) is after --to ({last}).")
        return formats.as_csv(margins.shortfalls(Period(first or last, last))).decode("utf-8-sig")
