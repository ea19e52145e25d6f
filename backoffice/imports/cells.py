"""Parses the cells of import files. Each function raises `FileError`, naming the row and the column."""

import re
from datetime import date
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError

from common.money import to_points
from common.tabular import Row
from ledger.services import MAX_AMOUNT
from marketdata.venues import VENUES

_ROUNDED = re.compile(r"\+?\d([.,]\d+)?E\+\d+", re.IGNORECASE)
# The two ways in which people keep a spreadsheet from taking digits for a number.
_GUARDED = re.compile(r"'(.*)|=\"(.*)\"")
_SPELLING = re.compile("[\n\u200c\u200d]")  # an address has lines, and Indian scripts have joiners
_ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0", ""), False)


def identifier(row: Row, column: str) -> str:
    """Reads an ID in capitals, keeping its leading zeros."""
    text = row.text(column)
    if guarded := _GUARDED.fullmatch(text):
        text = guarded[1] or guarded[2] or ""
    if _ROUNDED.fullmatch(text):
        raise row.refusal(column, "has lost digits in a spreadsheet; export it again with the column as text")
    return text.upper()


def digits(row: Row, column: str) -> str:
    """An account's number, which may be written in groups."""
    return re.sub(r"[\s-]", "", identifier(row, column))


def validated(row: Row, column: str, field: Any, text: str) -> str:
    """Returns the text if it is valid for the model's field."""
    if not (text or field.blank):
        raise row.refusal(column, "must be given")
    if not _SPELLING.sub("", text).isprintable():
        raise row.refusal(column, "holds a character that cannot be printed")
    try:
        field.run_validators(text)
    except ValidationError as error:
        raise row.refusal(column, f"is refused. {error.messages[0].removesuffix('.')}") from None
    return text


def amount(row: Row, column: str, *, blank: Decimal | None = None) -> Decimal:
    number = row.number(column, blank=blank)
    if "e" in row.text(column).lower():
        raise row.refusal(column, "may have lost digits in a spreadsheet; write it in full")
    return number


def points(row: Row, column: str, scale: int, *, blank: Decimal | None = None) -> int:
    found = to_points(amount(row, column, blank=blank), scale)
    if found is None or abs(found) > MAX_AMOUNT:
        raise row.refusal(column, "is too large" if found else f"has more than {len(str(scale)) - 1} decimals")
    return found


def answer(row: Row, column: str) -> bool:
    if (found := _ANSWERS.get(row.text(column).lower())) is None:
        raise row.refusal(column, "must be yes or no")
    return found


def venues(row: Row, column: str) -> list[str]:
    named = set(re.findall(r"[^\s,;|/]+", row.text(column).upper()))
    if not named or not named.issubset(VENUES):
        raise row.refusal(column, f"must name one or more of {', '.join(VENUES)}")
    return [venue for venue in VENUES if venue in named]


def past_date(row: Row, column: str, today: date) -> date | None:
    if (day := row.date(column)) and day > today:
        raise row.refusal(column, f"is after the trading date, {today}")
    return day
