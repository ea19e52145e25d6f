"""Runs the open-bell drill."""

import os
import subprocess
import sys
import tempfile
from argparse import SUPPRESS, ArgumentParser
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from sandbox.demo import DemoError
from sandbox.demo.background import KITE, started
from sandbox.demo.throttle import FAST_LINES
from sandbox.drill import run as one_host
from sandbox.drill.hosts import run as two_hosts


class Command(BaseCommand):
    help = "Starts a stack of its own, and puts it through the open and every fault. Exits with 0 only if all holds."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        explained = "2 cuts one host off and promotes the other's Postgres. It needs root and iproute2"
        parser.add_argument("--hosts", type=int, choices=[1, 2], default=1, help=explained)
        parser.add_argument(
            "--orders", type=int, default=100_000, help="the least to place, in a full drill on one host"
        )
        parser.add_argument("--short", action="store_true", help="a small crowd, and no verdict on speed")
        parser.add_argument("--report", type=Path, default=Path("drill.html"))
        parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder in which to leave data and logs")
        parser.add_argument("--inside", action="store_true", help=SUPPRESS)
        parser.add_argument("--network", help=SUPPRESS)

    def handle(self, *args: Any, report: Path, keep: Path | None, **options: Any) -> None:
        if not report.resolve().parent.is_dir():
            sys.exit(f"There is no folder {report.parent} for the report.")
        if keep and keep.exists():
            sys.exit(f"{keep} is there already, and the drill needs a new folder.")
        try:
            if options["network"]:
                size = two_hosts.SHORT if options["short"] else two_hosts.FULL
                sys.exit(0 if two_hosts.run(options["network"], report, size) else 1)
            if options["inside"]:
                sys.exit(0 if one_host.run(options["orders"], report, is_short=options["short"]) else 1)
            with nullcontext(keep) if keep else tempfile.TemporaryDirectory() as folder:
                sys.exit(_start(Path(folder).resolve(), report.resolve(), options))
        except DemoError as error:
            sys.exit(str(error))


def _start(folder: Path, report: Path, options: dict[str, Any]) -> int:
    """Starts a stack, and runs the drill in a subprocess whose Django is configured for that stack's servers."""
    command = [*KITE, "drill", f"--report={report}", *(["--short"] if options["short"] else [])]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if options["hosts"] == 2:
        print("Starting two hosts...", flush=True)
        os.environ.update(FAST_LINES)  # this process writes both hosts' settings
        return two_hosts.run_outside(folder, command)
    print("Starting a stack with standbys...", flush=True)
    with started(folder, "--still", "--standbys", variables=FAST_LINES) as stack:
        command += ["--inside", f"--orders={options['orders']}"]
        return subprocess.run(command, env=stack.environment, check=False).returncode
