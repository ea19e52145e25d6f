"""Checks a day's candles for triggers that should have fired."""

from argparse import ArgumentParser
from datetime import date
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from orders import selectors
from triggers import replay


class Command(BaseCommand):
    help = "Replays a day's prices, and reports each GTT or alert that should have fired."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--date", dest="day", type=date.fromisoformat, help="by default, the trading date")

    def handle(self, *args: Any, day: date | None, **options: Any) -> None:
        day = day or selectors.trading_date()
        misses = replay.missed(day)
        for miss in misses:
            self.stdout.write(str(miss))
        if misses:
            raise CommandError(f"Triggers missed on {day}: {len(misses):,}.")
        self.stdout.write(f"No trigger was missed on {day}.")
