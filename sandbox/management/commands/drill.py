import subprocess
import sys
import tempfile
from argparse import SUPPRESS, ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from sandbox.demo import DemoError
from sandbox.demo.background import KITE, started
from sandbox.drill.run import run


class Command(BaseCommand):
    help = "Starts a stack of its own, and puts it through the open and every fault. Exits with 0 only if all holds."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--orders", type=int, default=100_000, help="the least number to place")
        parser.add_argument("--report", type=Path, default=Path("drill.html"))
        parser.add_argument("--inside", action="store_true", help=SUPPRESS)

    def handle(self, *args: Any, orders: int, report: Path, inside: bool, **options: Any) -> None:
        if inside:
            sys.exit(0 if run(orders, report) else 1)
        if not report.resolve().parent.is_dir():
            sys.exit(f"There is no folder {report.parent} for the report.")
        print("Starting a stack with standbys...", flush=True)
        try:
            with tempfile.TemporaryDirectory() as folder, started(Path(folder), "--still", "--standbys") as stack:
                # A process of its own, whose Django knows that stack's servers.
                command = [*KITE, "drill", "--inside", f"--orders={orders}", f"--report={report.resolve()}"]
                status = subprocess.run(command, env=stack.environment, check=False).returncode
        except DemoError as error:
            sys.exit(str(error))
        sys.exit(status)
