"""The journal: files that each hold a snapshot, and then the batches of inputs that followed it.

A record is a marker, a length and a CRC-32, followed by that many bytes of MessagePack.
"""

import fcntl
import logging
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec

from sandbox.exchange.core.apply import apply
from sandbox.exchange.core.engine import CancelReject, Engine, Report
from sandbox.exchange.core.inputs import Input
from sandbox.exchange.core.state import State, decode_book, encode_book
from sandbox.exchange.errors import ExchangeError

logger = logging.getLogger(__name__)

_MARKER = b"\xf5KJ1"
_HEADER = struct.Struct(">4sII")


class Snapshot(msgspec.Struct, array_like=True):
    state: State
    unsent: list[Report | CancelReject]


class Batch(msgspec.Struct, array_like=True):
    first_seq: int
    sent_seq: int  # the results of every input up to this one have been handed to their sessions
    inputs: list[tuple[int, Input]]


encode = msgspec.msgpack.Encoder(enc_hook=encode_book).encode
_decode_snapshot = msgspec.msgpack.Decoder(Snapshot, dec_hook=decode_book).decode
_decode_batch = msgspec.msgpack.Decoder(Batch).decode


def files(folder: Path) -> list[Path]:
    """The journal files, oldest first. Each is named after the sequence number of its snapshot."""
    return sorted((folder / "journal").glob("[0-9]*.journal"))


def _record_at(data: bytes, offset: int) -> memoryview | None:
    if len(data) - offset < _HEADER.size:
        return None
    marker, length, checksum = _HEADER.unpack_from(data, offset)
    payload = memoryview(data)[offset + _HEADER.size :][:length]
    return payload if marker == _MARKER and 0 < length == len(payload) and zlib.crc32(payload) == checksum else None


def _records(path: Path, start: int, *, newest: bool) -> Iterator[tuple[memoryview, int]]:
    """Each record from `start`, with the offset of its end. Only the very last batch of the journal may be torn."""
    with path.open("rb") as file:
        file.seek(start)
        data = file.read()
    offset = 0
    while (payload := _record_at(data, offset)) is not None:
        offset += _HEADER.size + len(payload)
        yield payload, start + offset
    if start + offset == 0 or (offset < len(data) and (not newest or _has_record_after(data, offset))):
        raise ExchangeError(
            f"The journal file {path} is damaged at byte {start + offset}. "
            "Restore it from a copy, or move the exchange's folder away to begin a new market."
        )


def _has_record_after(data: bytes, offset: int) -> bool:
    while (offset := data.find(_MARKER, offset + 1)) >= 0:
        if _record_at(data, offset) is not None:
            return True
    return False


def verify(folder: Path) -> None:
    """Check the older files for damage, since start-up does not replay them."""
    for path in files(folder)[:-1]:
        for _ in _records(path, 0, newest=False):
            pass


class Reader:
    """Rebuilds an engine from the journal, and keeps up with it while another process writes."""

    def __init__(self, folder: Path, last_seq: int | None = None) -> None:
        self.engine = Engine(State())
        self.unsent: list[Report | CancelReject] = []
        self.path: Path | None = None
        self.offset = 0
        self._folder = folder
        self._last_seq = last_seq

    def catch_up(self) -> None:
        every = files(self._folder)
        paths = [path for path in every if self._last_seq is None or int(path.stem) <= self._last_seq]
        if every and not paths:
            raise ExchangeError(f"The journal now begins at sequence number {int(every[0].stem)}.")
        if not paths:
            return
        if self.path != paths[-1]:
            self.path, self.offset = paths[-1], 0
        for payload, end in _records(paths[-1], self.offset, newest=paths[-1] == every[-1]):
            try:
                if self.offset:
                    self._apply(_decode_batch(payload))
                else:
                    snapshot = _decode_snapshot(payload)
                    self.engine, self.unsent = Engine(snapshot.state), snapshot.unsent
            except msgspec.DecodeError as error:
                raise ExchangeError(f"The journal file {self.path} is not in this version's format: {error}.") from None
            self.offset = end

    def _apply(self, batch: Batch) -> None:
        engine = self.engine
        if engine.state.seq == self._last_seq:
            return
        if batch.first_seq != engine.state.seq + 1:
            raise ExchangeError(f"The journal file {self.path} is damaged: input {engine.state.seq + 1} is missing.")
        for time_us, given in batch.inputs:
            if engine.state.seq != self._last_seq:
                apply(engine, time_us, given)
        self.unsent = [output for output in self.unsent if output.seq > batch.sent_seq]
        self.unsent += [output for output in engine.outputs if isinstance(output, Report | CancelReject)]
        self.engine = Engine(engine.state)


def try_lock(folder: Path) -> IO[bytes] | None:
    """Takes the journal's write lock, or returns None. It is released when the file closes or the process dies."""
    (folder / "journal").mkdir(parents=True, exist_ok=True)
    lock = (folder / "journal" / "lock").open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


class Writer:
    def __init__(self, folder: Path, reader: Reader, keep_bytes: int) -> None:
        """Appends from the position that `reader` has reached."""
        self._folder = folder
        self._keep_bytes = keep_bytes
        if reader.path is None:
            self._file = self._create(Snapshot(reader.engine.state, []))
            return
        self._file = reader.path.open("ab")
        if self._file.tell() > reader.offset:
            logger.warning("Dropping a torn record at the end of %s", reader.path)
            self._file.truncate(reader.offset)

    @property
    def snapshot_seq(self) -> int:
        return int(Path(self._file.name).stem)

    def append(self, batch: Batch) -> None:
        """Writes a batch, which is durable when this returns."""
        _write(self._file, batch)

    def begin_file(self, snapshot: Snapshot) -> None:
        self._file.close()
        self._file = self._create(snapshot)
        kept = 0
        for path in reversed(files(self._folder)[:-1]):
            kept += path.stat().st_size
            if kept > self._keep_bytes:
                path.unlink()

    def close(self) -> None:
        self._file.close()

    def _create(self, snapshot: Snapshot) -> IO[bytes]:
        unfinished = self._folder / "journal" / "unfinished"
        with unfinished.open("wb") as file:
            _write(file, snapshot)
        path = unfinished.rename(unfinished.with_name(f"{snapshot.state.seq:016}.journal"))
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
        return path.open("ab")


def _write(file: IO[bytes], record: Snapshot | Batch) -> None:
    payload = encode(record)
    file.write(_HEADER.pack(_MARKER, len(payload), zlib.crc32(payload)) + payload)
    file.flush()
    os.fsync(file.fileno())
