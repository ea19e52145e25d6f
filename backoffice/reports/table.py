"""A report is a table with a few totals, whichever form it is sent in."""

from collections.abc import Iterable, Sequence
from datetime import date
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple

from common.errors import InputError
from common.money import grouped

MAX_ROWS = 100_000


class Kind(StrEnum):
    TEXT = "text"
    DATE = "date"
    TIME = "time"  # microseconds
    QUANTITY = "quantity"
    PRICE = "price"  # a Decimal of rupees
    MONEY = "money"  # paise


class Column(NamedTuple):
    key: str
    title: str
    kind: Kind


class Total(NamedTuple):
    key: str
    title: str
    paise: int


class Period(NamedTuple):
    first: date
    last: date

    def ends(self) -> list[str]:
        """Returns the first and last dates as text, or just one if they are the same."""
        return sorted({str(self.first), str(self.last)})


class Report(NamedTuple):
    title: str
    period: Period
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    totals: Sequence[Total] = ()


def within_limit(rows: Iterable[Sequence[Any]]) -> list[Sequence[Any]]:
    taken = list(islice(rows, MAX_ROWS + 1))
    if len(taken) > MAX_ROWS:
        raise InputError("REPORT_TOO_LARGE", f"A report has at most {grouped(MAX_ROWS)} rows. Ask for fewer days.")
    return taken
