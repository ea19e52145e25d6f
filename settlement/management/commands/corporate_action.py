"""Enters a split, a bonus or a dividend."""

import re
from argparse import ArgumentParser
from datetime import date
from typing import Any

from django.core.management import CommandError
from django.db import transaction

from accounts import staff_log
from common.commands import KiteCommand, parse_rupees, share_name
from settlement.corporate import Kind, announce

_RATIO = re.compile(r"([0-9]{1,5}):([0-9]{1,5})")


class Command(KiteCommand):
    help = "Enters a split, a bonus or a dividend. The end of day before its ex-date applies it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", choices=Kind.values)
        parser.add_argument("share", type=share_name, help="such as NSE:INFY")
        parser.add_argument("terms", help="a split: OLD:NEW shares. A bonus: GIVEN:HELD. A dividend: rupees a share")
        parser.add_argument("ex_date", type=date.fromisoformat, help="YYYY-MM-DD")

    @transaction.atomic
    def handle(self, *args: Any, kind: str, share: tuple[str, str], terms: str, ex_date: date, **options: Any) -> str:
        if kind == Kind.DIVIDEND:
            figures = {"dividend_paise": parse_rupees(terms, "A dividend")}
        elif (match := _RATIO.fullmatch(terms)) is None:
            raise CommandError(f"{terms!r} is not a ratio, such as 1:2.")
        else:
            first, second = map(int, match.groups())
            old, new = (first, second) if kind == Kind.SPLIT else (second, first + second)
            figures = {"old_shares": old, "new_shares": new}
        action = announce(exchange=share[0], symbol=share[1], ex_date=ex_date, kind=kind, **figures)
        staff_log.log_command("Enter a corporate action", new={"Action": action.description})
        return f"{action.description}."
