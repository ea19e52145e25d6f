"""Verifies the archive: finds any sealed record that has been altered or removed, there or in Postgres."""

import itertools
import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from backoffice.archive import online, records, volumes
from backoffice.archive.models import Volume
from backoffice.archive.sealing import archive_lock
from backoffice.archive.vault import ArchiveError, Vault, vault
from common.progress import Progress, ignore_progress
from settlement.models import StepRun

MOST_A_DAY = 1000


class Difference(NamedTuple):
    day: date
    order_id: int
    lost: list[str]  # the tables in which Postgres lacks a sealed record; if none, it has one that is not sealed

    def __str__(self) -> str:
        what = " and ".join(self.lost).replace("_", " ")
        return f"Order {self.order_id}: a sealed record of {self.day} ({what}) has been altered or removed in Postgres."


def verify(head: str = "", progress: Progress = ignore_progress) -> list[str]:
    """Returns each problem as a sentence. `head` is a volume's hash, kept elsewhere, that the chain must still hold."""
    store, noted = vault(), {volume.number: volume for volume in Volume.objects.all()}
    sizes = store.sizes()
    stored = {int(name[:8]) for name in sizes if re.fullmatch(r"[0-9]{8}\.json", name)}
    problems, damaged_days = [], set()
    for number in sorted(stored - noted.keys()):
        problems.append(f"Volume {number} is in the archive and unknown to Postgres. If a seal was cut off, repeat it.")
    for done, (number, volume) in enumerate(sorted(noted.items())):
        progress(done, len(noted))
        try:
            check_volume(store, volume, noted.get(number - 1), sizes)
        except ArchiveError as error:
            problems.append(f"{volume}: {error.message}")
            damaged_days.add(volume.day)
    if head and head not in {volume.sha256 for volume in noted.values()}:
        problems.append(f"No volume has the hash {head}: the chain has lost its end, or been written anew.")
    ended = StepRun.objects.filter(name="seal", state="DONE").exclude(day__in={each.day for each in noted.values()})
    problems += [f"{day} was sealed, and has no volume now." for day in ended.values_list("day", flat=True)]
    days = set(Volume.objects.filter(drop=None).values_list("day", flat=True))
    for day in sorted(days - damaged_days):
        with archive_lock():
            losses = (str(each) for each in differences(store, day) if each.lost)
            problems += itertools.islice(losses, MOST_A_DAY)
    return problems


def check_volume(store: Vault, volume: Volume, previous: Volume | None, sizes: dict[str, int]) -> None:
    """Checks every byte of a volume, and its link to the one before. Raises `ArchiveError`."""
    manifest = volumes.manifest_of(store, volume)
    if manifest.previous_sha256 != (previous.sha256 if previous else ""):
        raise ArchiveError("The volume before it has been removed or replaced.")
    for block in manifest.blocks:
        volumes.read_block(store, manifest, block)
    if sizes.get(manifest.file) != sum(block.size for block in manifest.blocks):
        raise ArchiveError(f"{manifest.file} is missing, or longer than it was sealed.")


def differences(store: Vault, day: date) -> Iterator[Difference]:
    """Yields the orders that differ between a date's partitions and its volumes. Call it in a transaction."""
    reader = volumes.VolumeReader(store, Volume.objects.filter(day=day, drop=None).order_by("number"))
    for order_id, sealed, now in records.side_by_side(reader.lines(), online.lines(day, reader.columns)):
        if sealed != now and ((lost := records.lost(sealed, now)) or now - sealed):
            yield Difference(day, order_id, sorted({record.table for record in lost}))
