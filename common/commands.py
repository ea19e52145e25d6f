"""Base classes and argument parsers for management commands."""

import re
from argparse import ArgumentTypeError
from decimal import Decimal
from typing import Any

import msgspec
import psycopg
from django.core.management import BaseCommand, CommandError
from django.db import InterfaceError, OperationalError

from common.errors import ApiError
from common.money import PAISE_PER_RUPEE

POSTGRES_ERRORS = (OperationalError, InterfaceError, psycopg.OperationalError)


class KiteCommand(BaseCommand):
    """A command that reports an `ApiError` or a lost Postgres connection in one sentence, with no traceback."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except ApiError as error:
            raise CommandError(error.message) from None
        except POSTGRES_ERRORS as error:
            raise CommandError(f"{postgres_failure(error)} Run this again once it is back.") from None


def postgres_failure(error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0]
    return f"Postgres has failed: {' '.join(cause.split()).rstrip('.')}."


# Commas only where Indian or Western grouping puts them, so that "1500,50" is never read as 150050.
_RUPEES = re.compile(r"₹?((?:\d{1,13}|\d{1,3}(?:,\d{2,3}){0,4},\d{3})(?:\.\d{1,2})?)", re.ASCII)


class JsonCommand(KiteCommand):
    """Prints what `answer` returns as JSON."""

    def answer(self, **options: Any) -> object:
        raise NotImplementedError

    def handle(self, **options: Any) -> str:
        return msgspec.json.format(msgspec.json.encode(self.answer(**options))).decode()


def parse_rupees(text: str, name: str) -> int:
    match = _RUPEES.fullmatch(text.strip())
    if match is None:
        raise CommandError(f"{name} must be rupees with at most two decimals, such as 1500.50, not {text!r}.")
    return int(Decimal(match[1].replace(",", "")) * PAISE_PER_RUPEE)


def share_name(text: str) -> tuple[str, str]:
    exchange, colon, symbol = text.upper().partition(":")
    if not colon:
        raise ArgumentTypeError(f"{text!r} is not of the form NSE:INFY")
    return exchange, symbol
