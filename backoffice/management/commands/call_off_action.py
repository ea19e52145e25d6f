from argparse import ArgumentParser
from datetime import date
from typing import Any

from django.core.management import BaseCommand, CommandError

from backoffice.corporate import call_off
from backoffice.management.commands.corporate_action import share_name
from common.errors import ApiError


class Command(BaseCommand):
    help = "Takes back a split, a bonus or a dividend that has yet to be applied."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("share", type=share_name, help="such as NSE:INFY")
        parser.add_argument("ex_date", type=date.fromisoformat, help="YYYY-MM-DD")

    def handle(self, *args: Any, share: tuple[str, str], ex_date: date, **options: Any) -> str:
        try:
            return f"Called off: {call_off(exchange=share[0], symbol=share[1], ex_date=ex_date)}."
        except ApiError as error:
            raise CommandError(error.message) from None
