import re
from argparse import ArgumentParser, ArgumentTypeError
from datetime import date
from typing import Any

from django.core.management import BaseCommand, CommandError

from backoffice.corporate import Kind, announce
from common.errors import ApiError

_RATIO = re.compile(r"([0-9]{1,5}):([0-9]{1,5})")
_RUPEES = re.compile(r"([0-9]{1,7})(?:\.([0-9]{1,2}))?")


def share_name(text: str) -> tuple[str, str]:
    exchange, colon, symbol = text.upper().partition(":")
    if not colon:
        raise ArgumentTypeError(f"{text!r} is not of the form NSE:INFY")
    return exchange, symbol


class Command(BaseCommand):
    help = "Enters a split, a bonus or a dividend. The end of day before its ex-date applies it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", choices=Kind.values)
        parser.add_argument("share", type=share_name, help="such as NSE:INFY")
        parser.add_argument("terms", help="a split: OLD:NEW shares. A bonus: GIVEN:HELD. A dividend: rupees a share")
        parser.add_argument("ex_date", type=date.fromisoformat, help="YYYY-MM-DD")

    def handle(self, *args: Any, kind: str, share: tuple[str, str], terms: str, ex_date: date, **options: Any) -> str:
        match = (_RUPEES if kind == Kind.DIVIDEND else _RATIO).fullmatch(terms)
        if match is None:
            raise CommandError(
                f"{terms!r} is not {'rupees, such as 12.50' if kind == Kind.DIVIDEND else 'a ratio, such as 1:2'}."
            )
        if kind == Kind.DIVIDEND:
            figures = {"dividend_paise": int(match[1] + (match[2] or "").ljust(2, "0"))}
        else:
            first, second = map(int, match.groups())
            old, new = (first, second) if kind == Kind.SPLIT else (second, first + second)
            figures = {"old_shares": old, "new_shares": new}
        try:
            action = announce(exchange=share[0], symbol=share[1], ex_date=ex_date, kind=kind, **figures)
        except ApiError as error:
            raise CommandError(error.message) from None
        return f"{action.description}."
