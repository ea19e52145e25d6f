"""Collects an order's audit trail from Postgres, the archive or both."""

from collections.abc import Iterator
from datetime import date, timedelta
from operator import itemgetter
from typing import Any, TypedDict

from django.db import transaction

from backoffice.archive import online, records, volumes
from backoffice.archive.models import Volume
from backoffice.archive.records import AuditRecord
from backoffice.archive.vault import Vault, vault
from common.clock import ist_date
from orders.gateway import fix
from orders.gateway.fix import MsgType, Tag
from orders.model.numbering import IDS_PER_DAY, date_of

Row = dict[str, Any]
_REQUESTS = (MsgType.NEW_ORDER, MsgType.REPLACE, MsgType.CANCEL)


class AuditTrail(TypedDict):
    """An order's audit trail. Rows have the columns of their tables, and are oldest first."""

    order: Row
    events: list[Row]
    trades: list[Row]
    drop_copies: list[Row]
    messages: list[Row]
    resolutions: list[Row]  # of breaks over its trades
    requests_without_message: list[int]  # given a line, but dropped by the gateway or lost in its crash


def records_of(store: Vault, day: date, order_id: int | None = None) -> Iterator[list[AuditRecord]]:
    """Yields a date's records, one order at a time. Call it in a transaction."""
    reader = volumes.VolumeReader(store, Volume.objects.filter(day=day).order_by("-number"))
    for _, sealed, now in records.side_by_side(reader.lines(order_id), online.lines(day, reader.columns, order_id)):
        yield records.current(sealed.keys() | now.keys())


@transaction.atomic
def audit_trail_of(order_id: int) -> AuditTrail | None:
    """Returns an order's audit trail, or None if there is no such order. Raises `ArchiveError` on a damaged volume."""
    try:
        placed_on = date_of(order_id if 0 < order_id < 10**6 * IDS_PER_DAY else 0)
    except ValueError:
        return None
    store = vault()
    found = [record for some in records_of(store, placed_on, order_id) for record in some]
    if not found or found[0].table != "order":
        return None
    order = found[0].row
    # An after-market order trades on a later date, and its trades are filed there.
    for days in range((ist_date(order["updated_us"]) - placed_on).days):
        found += (record for some in records_of(store, placed_on + timedelta(days + 1), order_id) for record in some)

    def rows(table: str, *key: str) -> list[Row]:
        return sorted((record.row for record in found if record.table == table), key=itemgetter(*key))

    events, messages = rows("event", "version"), rows("message", "at_us")
    return AuditTrail(
        order=order,
        events=events,
        trades=rows("trade", "traded_us", "seq"),
        drop_copies=rows("drop_copy", "received_at", "trade_number"),
        messages=messages,
        resolutions=rows("resolution", "at"),
        requests_without_message=sorted({event["request"] for event in events if event["line"]} - _sent(messages)),
    )


def _sent(messages: list[Row]) -> set[int]:
    sent = (fix.decode(message["text"]) for message in messages if message["is_outgoing"])
    return {int(each[Tag.CL_ORD_ID].partition("-")[2] or 0) for each in sent if each[Tag.MSG_TYPE] in _REQUESTS}
