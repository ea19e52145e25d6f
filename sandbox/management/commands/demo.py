"""Starts the demo."""

from argparse import ArgumentParser
from datetime import date
from typing import Any, get_args

from django.conf import settings
from django.core.management.base import BaseCommand

from sandbox.demo import DemoError, launcher
from sandbox.exchange.config import Clock


class Command(BaseCommand):
    help = "Starts a whole broker and a simulated exchange on this machine. KITE_DATA_DIR chooses the folder."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="for the web; the API and ticker take the next two")
        parser.add_argument("--still", action="store_true", help="no simulated traders, empty books and no close")
        parser.add_argument(
            "--clock", choices=get_args(Clock), default="simulated", help="a stepped one moves only by a control"
        )
        parser.add_argument("--seed", type=int, help="the same seed gives the same simulated traders")
        parser.add_argument("--standbys", action="store_true", help="run a second rms, gateway, feed and triggers")
        parser.add_argument("--first-day", type=date.fromisoformat, metavar="YYYY-MM-DD", help="of a new folder")

    def handle(self, *args: Any, **options: Any) -> None:
        chosen = {name: options[name] for name in ("port", "still", "clock", "seed", "standbys", "first_day")}
        try:
            launcher.run(launcher.Options(settings.DATA_DIR, **chosen))
        except DemoError as error:
            raise SystemExit(str(error)) from None
