from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from console import units


class Command(BaseCommand):
    help = (
        "Writes a systemd unit for each process of the Procfile and each standby, and the list that Prometheus scrapes."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path)
        parser.add_argument("--python", default=units.PYTHON, help="of the environment in which Kite is installed")

    def handle(self, *args: Any, folder: Path, python: str, **options: Any) -> None:
        if not units.PLAIN_PATH.fullmatch(python):
            raise CommandError("--python must be a full path of letters, digits and . _ - only.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in units.files(python).items():
                (folder / name).write_text(text)
        except OSError as error:
            raise CommandError(f"Cannot write to {folder}: {error.strerror}.") from None
