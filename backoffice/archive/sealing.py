"""Sealing a day, and whatever has been added to earlier days since they were sealed."""

from collections import Counter
from contextlib import AbstractContextManager
from datetime import date

from backoffice.archive import online, records, volumes
from backoffice.archive.models import Volume
from backoffice.archive.vault import ArchiveError, Vault, vault
from common.db import locks
from common.progress import Progress, ignore_progress


def archive_lock() -> AbstractContextManager[None]:
    """A transaction in which nobody else seals or drops."""
    return locks.advisory_transaction("archive")


def seal(day: date, progress: Progress = ignore_progress) -> str:
    """Seals all unsealed records up to the day. An empty day gets a volume too, to show that it was empty."""
    store, days = vault(), [*(each for each in online.days() if each < day), day]
    for done, each in enumerate(days):
        progress(done, len(days))
        with archive_lock():
            _note_new_volumes(store)
            if _has_unsealed(each) or (each == day and not Volume.objects.filter(day=day).exists()):
                _seal(store, each)
                _note_new_volumes(store)
    progress(len(days), len(days))
    head = Volume.objects.latest("number")
    return f"Sealed up to {day}. The chain ends at volume {head.number}, whose hash is {head.sha256}."


def _has_unsealed(day: date) -> bool:
    """Compares counts, which is enough: records are only added, and an order changes only with a new event."""
    sealed = Counter[str]()
    for counts in Volume.objects.filter(day=day, drop=None).values_list("counts", flat=True):
        sealed.update(counts)
    return bool(Counter(online.counts(day)) - sealed)


def _seal(store: Vault, day: date) -> None:
    earlier = list(Volume.objects.filter(day=day, drop=None).order_by("number"))
    reader = volumes.VolumeReader(store, earlier)
    lines = online.lines(day, reader.columns)
    if earlier:
        compared = records.side_by_side(reader.lines(), lines)
        lines = ((order_id, line) for order_id, sealed, now in compared for line in (now - sealed).elements())
    volumes.write(store, Volume.objects.order_by("number").last(), day, reader.columns, lines)


def _note_new_volumes(store: Vault) -> None:
    """Records the stored volumes that Postgres lacks: the one just written, or any lost to a crash or restore."""
    names, head = store.sizes(), Volume.objects.order_by("number").last()
    while volumes.manifest_name(number := head.number + 1 if head else 1) in names:
        manifest, digest = volumes.read_manifest(store, number)
        if (manifest.number, manifest.previous_sha256) != (number, head.sha256 if head else ""):
            raise ArchiveError(f"{volumes.manifest_name(number)} belongs to another chain than this database's.")
        head = Volume.objects.create(number=number, day=manifest.day, sha256=digest, counts=manifest.counts)
