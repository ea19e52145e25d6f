"""Starts the demo."""

from argparse import ArgumentParser
from dataclasses import fields
from datetime import date
from typing import Any, get_args

from django.conf import settings
from django.core.management.base import BaseCommand

from sandbox.demo import DemoError, launcher
from sandbox.demo.prices import with_checked_prices
from sandbox.exchange.config import Clock


class Command(BaseCommand):
    help = "Starts a whole broker and a simulated exchange on this machine. KITE_DATA_DIR chooses the folder."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--strict", action="store_true", help="refuse all that Kite refuses, at Kite's rate limits")
        parser.add_argument("--port", type=int, default=8000, help="for the web; the API and ticker take the next two")
        prices = parser.add_mutually_exclusive_group()
        prices.add_argument("--still", action="store_true", help="no simulated traders, empty books and no close")
        prices.add_argument("--steady", action="store_true", help="full books, but prices move only when told")
        parser.add_argument("--scenario", default="", metavar="NAME", help="such as crash, or a TOML file")
        parser.add_argument("--data", default="", metavar="FOLDER", help="recorded candles or ticks to trade through")
        parser.add_argument(
            "--clock", choices=get_args(Clock), default="simulated", help="a stepped one moves only by a control"
        )
        parser.add_argument("--seed", type=int, help="the same seed gives the same simulated traders")
        parser.add_argument("--standbys", action="store_true", help="run a second rms, gateway, feed and triggers")
        parser.add_argument("--first-day", type=date.fromisoformat, metavar="YYYY-MM-DD", help="of a new folder")

    def handle(self, *args: Any, **options: Any) -> None:
        chosen = {field.name: options[field.name] for field in fields(launcher.Options) if field.name != "folder"}
        try:
            launcher.run(with_checked_prices(launcher.Options(settings.DATA_DIR, **chosen)))
        except DemoError as error:
            raise SystemExit(str(error)) from None
