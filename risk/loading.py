"""Loads every kind of reference file but the instruments, which `marketdata.loading` takes."""

from collections.abc import Callable
from datetime import date
from pathlib import Path

from marketdata.files import bhavcopy, holidays, limits
from marketdata.reference import Progress, ReferenceRows, store
from risk.files import rates, span

READERS: dict[str, Callable[[Path, date, Progress], list[ReferenceRows]]] = {
    "bhavcopy": bhavcopy.read,
    "var": rates.read_var,
    "bands": limits.read_bands,
    "freeze": limits.read_freeze,
    "lots": limits.read_lots,
    "exposure": rates.read_exposure,
    "span": span.read,
    "holidays": holidays.read,
}


def load_reference(kind: str, path: Path, since: date, *, progress: Progress = lambda _: None) -> str:
    """Takes all of a file or raises `FileError`, and returns a summary. `since` dates a file that has no date."""
    batches = READERS[kind](path, since, progress)
    progress(f"Storing {len(batches[0].rows):,} rows")
    return store(kind, batches)
