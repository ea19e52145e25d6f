"""The archive's format. A volume is a file of records, and a manifest that names the manifest before it by its hash.

The file is a series of gzip members, so that `zcat` reads all of it and we can read only the one that holds an order.
"""

import gzip
import heapq
import io
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from hashlib import sha256
from operator import itemgetter

import msgspec
from django.utils import timezone

from backoffice.archive import online
from backoffice.archive.models import Volume
from backoffice.archive.records import RecordLine, order_id_of
from backoffice.archive.vault import ArchiveError, Vault

FORMAT = 1
BLOCK_BYTES = 1024 * 1024
KEPT_FOR = timedelta(days=8 * 366)


class Block(msgspec.Struct):
    first_order_id: int
    last_order_id: int
    start: int
    size: int
    sha256: str


class Manifest(msgspec.Struct):
    format: int
    number: int
    previous_sha256: str  # empty in the first
    day: date
    sealed_at: datetime
    keep_until: datetime
    columns: dict[str, list[str]]
    counts: dict[str, int]
    file: str
    blocks: list[Block]


def manifest_name(number: int) -> str:
    return f"{number:08}.json"


def write(
    vault: Vault, previous: Volume | None, day: date, columns: online.Columns, lines: Iterable[RecordLine]
) -> None:
    """Writes a volume. The manifest goes last and seals it, so a file that a crash leaves is no part of the chain."""
    number, now, counts = previous.number + 1 if previous else 1, timezone.now(), Counter[str]()
    keep_until = now + KEPT_FOR + max(day - now.date(), timedelta(0))
    with tempfile.TemporaryFile() as file:
        blocks = []
        for some in _blocks(lines):
            data = gzip.compress(b"".join([line + b"\n" for _, line in some]), compresslevel=4, mtime=0)
            blocks.append(Block(some[0][0], some[-1][0], file.tell(), len(data), sha256(data).hexdigest()))
            counts.update(line.split(b'"', 6)[5].decode() for _, line in some)
            file.write(data)
        name = f"{number:08}-{day:%Y%m%d}-{sha256(msgspec.json.encode(blocks)).hexdigest()[:16]}.jsonl.gz"
        file.seek(0)
        vault.add(name, file, keep_until)
    listed = {table: list(names) for table, names in columns.items()}
    link = previous.sha256 if previous else ""
    manifest = Manifest(FORMAT, number, link, day, now, keep_until, listed, counts, name, blocks)
    vault.add(manifest_name(number), io.BytesIO(msgspec.json.encode(manifest)), keep_until)


def _blocks(lines: Iterable[RecordLine]) -> Iterator[list[RecordLine]]:
    some, size = list[RecordLine](), 0
    for line in lines:
        some.append(line)
        size += len(line[1])
        if size >= BLOCK_BYTES:
            yield some
            some, size = [], 0
    if some:
        yield some


def read_manifest(vault: Vault, number: int) -> tuple[Manifest, str]:
    """Returns a manifest and its hash."""
    name = manifest_name(number)
    content = vault.read(name)
    try:
        manifest = msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ArchiveError(f"{name} has been altered: {error}.") from None
    if manifest.format != FORMAT:
        raise ArchiveError(f"{name} is in format {manifest.format}, and this version reads format {FORMAT}.")
    return manifest, sha256(content).hexdigest()


def manifest_of(vault: Vault, volume: Volume) -> Manifest:
    manifest, digest = read_manifest(vault, volume.number)
    if (digest, manifest.day) != (volume.sha256, volume.day):
        raise ArchiveError(f"{manifest_name(volume.number)}, of {volume.day}, is not the manifest that was sealed.")
    return manifest


def read_block(vault: Vault, manifest: Manifest, block: Block) -> bytes:
    data = vault.read(manifest.file, block.start, block.size)
    if sha256(data).hexdigest() != block.sha256:
        orders = f"orders {block.first_order_id} to {block.last_order_id}"
        raise ArchiveError(f"{manifest.file} has been altered or cut short, among the records of {orders}.")
    return data


class VolumeReader:
    """Reads all of a date's volumes as one stream."""

    def __init__(self, vault: Vault, volumes: Iterable[Volume]) -> None:
        self._vault = vault
        self._manifests = [manifest_of(vault, volume) for volume in volumes]
        # A date keeps the columns that it was first sealed with, so that a later migration alters no record.
        self.columns = self._manifests[0].columns if self._manifests else online.columns()

    def lines(self, order_id: int | None = None) -> Iterator[RecordLine]:
        return heapq.merge(*(self._lines(manifest, order_id) for manifest in self._manifests), key=itemgetter(0))

    def _lines(self, manifest: Manifest, order_id: int | None) -> Iterator[RecordLine]:
        for block in manifest.blocks:
            if order_id is None or block.first_order_id <= order_id <= block.last_order_id:
                for line in gzip.decompress(read_block(self._vault, manifest, block)).splitlines():
                    if (each := order_id_of(line)) == order_id or order_id is None:
                        yield each, line
