"""Importing a book of clients from another system: all of it or none, and once."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from django.db import IntegrityError, transaction

from backoffice import pipeline
from backoffice.imports import storing
from backoffice.imports.contents import ImportContents, Totals
from backoffice.imports.reading import Progress, read_book
from backoffice.models import ImportedBook
from backoffice.steps import STEPS
from common.db.locks import advisory_transaction
from common.errors import InputError
from common.money import grouped
from marketdata import venue
from orders.selectors import owners, trading_date
from settlement.models import State, StepRun


class ImportResult(NamedTuple):
    summary: str
    totals: Totals
    faults: list[str] = []
    doubts: list[str] = []
    is_new: bool = True


def check(paths: Mapping[str, Path], control: Totals | None, progress: Progress) -> ImportResult:
    """Does a dry run: reads and checks the files, and imports nothing."""
    return _earlier(_digest(paths)) or _report(_read(paths, control, progress))


def run_import(paths: Mapping[str, Path], control: Totals, progress: Progress, *, by: str) -> ImportResult:
    digest = _digest(paths)
    try:
        with advisory_transaction("import"):
            if earlier := _earlier(digest):
                return earlier
            check_timing()
            report = _report(contents := _read(paths, control, progress))
            if report.faults:
                return report
            book = ImportedBook.objects.create(digest=digest, totals=control._asdict(), by=by)
            storing.save_import(contents, book.pk, trading_date(), progress)
            ids = [each.client_id for each in contents.accounts]
            transaction.on_commit(lambda: venue.current().lodge_holdings(ids), robust=True)
    except IntegrityError as error:
        if "accounts_user_username" not in str(error):
            raise
        raise InputError("CLIENT_EXISTS", "One of these user IDs was taken meanwhile. Nothing was imported.") from None
    reference = storing.bank_reference(book.pk)
    money = f" The bank's statement must show the cash with the reference {reference}." if control.cash_paise else ""
    return report._replace(summary=f"Imported {_counted(contents)} as book {book.pk}.{money}")


def check_timing() -> None:
    """Refuses an import while a closed day is unsettled: its files lack the new accounts, so all would break."""
    vital = [step.name for step in STEPS if step.is_vital]
    # No day has closed until an RMS has run.
    for day in pipeline.closed_days()[-1:] if owners() else []:
        if StepRun.objects.filter(day=day, name__in=vital, state=State.DONE).count() < len(vital):
            message = f"{day} has closed, and its end of day has yet to finish. Import the book after that."
            raise InputError("DAY_NOT_SETTLED", message)


def _read(paths: Mapping[str, Path], control: Totals | None, progress: Progress) -> ImportContents:
    contents = read_book(paths, trading_date(), progress)
    if control is not None and not contents.faults:
        contents.compare(control)
    return contents


def _report(contents: ImportContents) -> ImportResult:
    summary = f"The files hold {_counted(contents)}, with no fault. A dry run imports nothing."
    if contents.faults:
        summary = f"Nothing was imported. Faults: {grouped(len(contents.faults))}."
    return ImportResult(summary, contents.totals, contents.faults, contents.doubts)


def _counted(contents: ImportContents) -> str:
    counts = {"client": len(contents.accounts), "holding": len(contents.holdings), "position": len(contents.positions)}
    return "{}, {} and {}".format(*(f"{grouped(n)} {name}{'s' * (n != 1)}" for name, n in counts.items()))


def _earlier(digest: str) -> ImportResult | None:
    if (book := ImportedBook.objects.filter(digest=digest).first()) is None:
        return None
    summary = f"These files were imported already, as book {book.pk}. Nothing was done again."
    return ImportResult(summary, Totals(**book.totals), is_new=False)


def _digest(paths: Mapping[str, Path]) -> str:
    whole = hashlib.sha256()
    for part, path in sorted(paths.items()):
        try:
            with path.open("rb") as file:
                whole.update(part.encode() + hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise InputError("FILE_REFUSED", f"{path} cannot be read: {error.strerror}.") from None
    return whole.hexdigest()
