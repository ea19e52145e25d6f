"""Audit records: each is a line of JSON, the same from Postgres as in the archive. Streams are sorted by order id."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec

RecordLine = tuple[int, bytes]  # with its order's id
RecordLines = Counter[bytes]  # of one order


class AuditRecord(msgspec.Struct):
    order_id: int
    table: str
    row: dict[str, Any]


decode = msgspec.json.Decoder(AuditRecord).decode


def order_id_of(line: bytes) -> int:
    return int(line[len(b'{"order_id":') : line.index(b",")])


def side_by_side(
    sealed: Iterable[RecordLine], online: Iterable[RecordLine]
) -> Iterator[tuple[int, RecordLines, RecordLines]]:
    """Yields each order's id, its sealed lines, and its lines in Postgres."""
    both = heapq.merge(((*line, 0) for line in sealed), ((*line, 1) for line in online), key=itemgetter(0))
    for order_id, lines in groupby(both, itemgetter(0)):
        sides: tuple[list[bytes], list[bytes]] = [], []
        for _, line, side in lines:
            sides[side].append(line)
        yield order_id, Counter(sides[0]), Counter(sides[1])


def current(lines: Iterable[bytes]) -> list[AuditRecord]:
    """Decodes one order's lines. An order that changed after sealing has several rows, and only the last is kept."""
    records = [decode(line) for line in sorted(lines)]
    orders = sorted((each for each in records if each.table == "order"), key=lambda each: each.row["version"])
    return [*orders[-1:], *(each for each in records if each.table != "order")]


def lost(sealed: RecordLines, online: RecordLines) -> list[AuditRecord]:
    """The sealed records of one order that Postgres no longer has as they were."""
    if not (gone := sealed - online):
        return []
    version = max((each.row["version"] for each in map(decode, online) if each.table == "order"), default=0)
    return [each for each in map(decode, gone) if each.table != "order" or each.row["version"] >= version]
