"""A regulator's extract: every record of a range of dates, as one CSV file a table in a ZIP file."""

import csv
import json
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import IO

from django.db import transaction

from backoffice.archive import online
from backoffice.archive.audit_trail import records_of
from backoffice.archive.models import Volume
from backoffice.archive.records import AuditRecord
from backoffice.archive.vault import Vault, vault
from common.clock import midnight_us
from common.errors import InputError
from orders.model.numbering import date_of, id_before_first


def write(first: date, last: date, output: IO[bytes]) -> Counter[str]:
    """Writes the ZIP file, and returns the counts by table. Raises `ArchiveError` if a volume is damaged."""
    if not date(2000, 1, 1) <= first <= last <= date(2099, 12, 31):
        raise InputError("INVALID_RANGE", "The first date may not be after the last, and both must be of this century.")
    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        with ExitStack() as stack:
            writers = {}
            for table, columns in _columns().items():
                file = stack.enter_context(Path(folder, f"{table}.csv").open("w", encoding="utf-8", newline=""))
                writers[table] = csv.DictWriter(file, columns)
                writers[table].writeheader()
            for record in _records(vault(), first, last):
                writers[record.table].writerow({name: _as_text(value) for name, value in record.row.items()})
                counts[record.table] += record.table != "volume"
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(Path(folder).iterdir()):
                archive.write(path, path.name)
    return +counts


def _columns() -> online.Columns:
    return {**online.columns(), "volume": ["number", "day", "sha256", "sealed_at"]}


def _records(store: Vault, first: date, last: date) -> Iterator[AuditRecord]:
    """Yields the range's records, the earlier ones of after-market orders that reach into it, and the volumes used."""
    days = sorted({*online.days(), *Volume.objects.values_list("day", flat=True)})
    within, traded = [day for day in days if first <= day <= last], set()
    for day in within:
        with transaction.atomic():
            for records in records_of(store, day):
                if 0 < records[0].order_id < id_before_first(first):
                    traded.add(records[0].order_id)
                yield from records
    earlier = {*map(date_of, traded), *[day for day in days if day < first][-1:]}
    for day in sorted(earlier):
        with transaction.atomic():
            for records in records_of(store, day):
                if records[0].order_id in traded or records[0].row.get("updated_us", 0) >= midnight_us(first):
                    yield from records
    for volume in Volume.objects.filter(day__in=[*within, *earlier]).order_by("number"):
        yield AuditRecord(0, "volume", {name: getattr(volume, name) for name in _columns()["volume"]})


def _as_text(value: object) -> object:
    """Formats a cell, escaping text that a spreadsheet would run as a formula."""
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
