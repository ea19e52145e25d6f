"""Imports clients from another system."""

import getpass
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from accounts import staff_log
from backoffice.imports import importing
from backoffice.imports.controls import ControlTotals
from backoffice.imports.reading import HEADINGS
from common.commands import KiteCommand
from common.process import tune_garbage_collector


class Command(KiteCommand):
    help = "Import clients with their balances, holdings and open positions. Files with any fault change nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("clients", type=Path, help=f"CSV with the headings {', '.join(HEADINGS['clients'])}")
        for part in ("holdings", "positions"):
            parser.add_argument(f"--{part}", type=Path, metavar="FILE", help=", ".join(HEADINGS[part]))
        parser.add_argument("--dry-run", action="store_true", help="check the files and print their totals")
        controls = parser.add_argument_group("control totals", "From the old system. A dry run can do without them.")
        for name, field in ControlTotals.base_fields.items():
            controls.add_argument(f"--{name.replace('_', '-')}", metavar="N", help=str(field.help_text))

    def handle(self, *, dry_run: bool, verbosity: int, **options: Any) -> None:
        def progress(step: str) -> None:
            if verbosity:
                self.stderr.write(f"{step}...", style_func=str)

        paths = {part: options[part] for part in HEADINGS if options[part]}
        form = ControlTotals({name: options[name] for name in ControlTotals.base_fields if options[name] is not None})
        if (form.data or not dry_run) and not form.is_valid():
            causes = (f"--{name.replace('_', '-')}: {errors[0]}" for name, errors in form.errors.items())
            raise CommandError(" ".join(causes))
        tune_garbage_collector()
        if dry_run:
            report = importing.check(paths, form.totals() if form.data else None, progress)
        else:
            report = importing.run_import(paths, form.totals(), progress, by=f"{getpass.getuser()} (command)")
        if report.faults:
            raise CommandError("\n".join([report.summary, *report.faults]))
        if report.is_new and not dry_run:
            staff_log.log_command("Import a book", new=report.totals.described(), note=report.summary)
        totals = (f"{name}: {figure}" for name, figure in report.totals.described().items())
        self.stdout.write("\n".join([report.summary, *totals, *report.doubts]))
