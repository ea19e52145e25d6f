"""Prints an order's audit trail, verifies the archive, or writes an extract."""

import os
from argparse import ArgumentParser
from datetime import date
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.base import CommandError

from backoffice.archive import checking, extract
from backoffice.archive.audit_trail import audit_trail_of
from backoffice.archive.models import Volume
from backoffice.archive.timeline import format_timeline
from common.commands import KiteCommand


class Command(KiteCommand):
    help = "Tells an order's whole story, verifies the archive, or writes an extract for a regulator."

    def add_arguments(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("order_id", nargs="?", type=int, metavar="ORDER_ID")
        what.add_argument("--verify", action="store_true", help="exit with 0 only if every sealed record is as it was")
        what.add_argument("--extract", nargs=2, type=date.fromisoformat, metavar=("FIRST", "LAST"), help="YYYY-MM-DD")
        parser.add_argument("--json", action="store_true", help="give the story with every column")
        parser.add_argument("--head", default="", metavar="HASH", help="a hash that `seal` printed, for --verify")
        parser.add_argument("--output", type=Path, metavar="FILE", help="the extract's new ZIP file")

    def handle(self, *args: Any, **options: Any) -> str:
        if options["verify"]:
            return self._verify(options["head"].strip().lower())
        if options["extract"]:
            first, last = options["extract"]
            return _extract(first, last, options["output"] or Path(f"audit-{first}-{last}.zip"))
        found = audit_trail_of(options["order_id"])
        if found is None:
            raise CommandError(f"There is no order {options['order_id']}, in Postgres or in the archive.")
        return (
            msgspec.json.format(msgspec.json.encode(found)).decode()
            if options["json"]
            else "\n".join(format_timeline(found))
        )

    def _verify(self, head: str) -> str:
        problems = checking.verify(head)
        for problem in problems:
            self.stdout.write(problem)
        if problems:
            raise CommandError(f"Problems found: {len(problems):,}.")
        last = Volume.objects.order_by("number").last()
        return (
            f"The archive is whole. {last}, the last, has the hash {last.sha256}." if last else "Nothing is sealed yet."
        )


def _extract(first: date, last: date, path: Path) -> str:
    try:
        file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with file:
            counts = extract.write(first, last, file)
    except BaseException:
        path.unlink()
        raise
    return f"Wrote {path}: {', '.join(f'{count:,} in {table}.csv' for table, count in counts.items()) or 'no records'}."
