"""The exchange's own records of our orders and trades."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from django.conf import settings
from django.utils.module_loading import import_string

from common.wire.records import Changes, OrderRecord


class Records(Protocol):
    def changes(self, after: str) -> Changes:
        """The page after a bookmark. An empty one, or an earlier day's, asks for the day's first."""

    def orders(self, cl_ord_ids: Iterable[str]) -> list[OrderRecord]:
        """Those that it knows."""


def records() -> Records:
    found: Records = import_string(settings.VENUE_RECORDS)()
    return found


def changes(after: str) -> Iterator[Changes]:
    """Every page up to the present."""
    while not (page := records().changes(after)).is_last:
        yield page
        after = page.bookmark
    yield page
