"""Finds differences between today's orders and trades and the exchange's records. `intraday` acts on them."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from django.db import connection, transaction
from django.db.models import F, Max, Q, QuerySet

from common.clock import SECOND_US, real_time_us
from common.db.queries import fetch_all
from marketdata import venue
from marketdata.venue_records import OrderRecord
from orders import models, selectors
from orders.gateway import fix, messages
from orders.model.commands import Recheck, Report
from orders.model.numbering import id_before_first
from orders.model.records import Day
from orders.model.states import CHANGE_PENDING, UNACKNOWLEDGED, State
from reconciliation.models import Kind
from reconciliation.selectors import synced_sessions

UNANSWERED_LIMIT_US = 300 * SECOND_US

_IDENTITY = ("trade_date", "exchange", "token", "trade_number", "side")
_TERMS = ("client_id", "order_id", "quantity", "price")
_FILL = re.compile(r"(\d{4}-\d\d-\d\d) (\w+) (\d+) (.+) (BUY|SELL)")
_AWAITING = UNACKNOWLEDGED | CHANGE_PENDING
# OFFSET keeps the planner to one look-up a row. Otherwise it may hash the whole day.
_UNMATCHED = f"""
    SELECT concat_ws(' ', {", ".join(_IDENTITY)}) FROM {{}} one
    WHERE trade_date >= %s AND received_at BETWEEN %s AND %s AND NOT EXISTS (
        SELECT FROM {{}} other WHERE {" AND ".join(f"other.{each} = one.{each}" for each in _IDENTITY)}
        AND ({", ".join(_TERMS)}) IS NOT DISTINCT FROM ({", ".join(f"one.{each}" for each in _TERMS)}) OFFSET 0
    )
"""  # noqa: S608
_ORDERS = """
    SELECT order_id::text, state, quantity, price, exchange_filled, is_waiting FROM orders_order
    WHERE order_id = ANY(string_to_array(%s, ',')::bigint[])
"""


class Finding(NamedTuple):
    kind: Kind
    subject: str
    client_id: str
    ours: Any
    theirs: Any
    remedy: Report | Recheck | None = None  # the message to the RMS that may correct it
    is_certain: bool = True  # False if the exchange's answer may still be on its way


def unmatched_fills(day: Day, since: datetime, until: datetime, *, with_trades: bool) -> Iterator[str]:
    """Yields the subjects of the period's drop copies with no matching trade, and of trades with no drop copy."""
    tables = "orders_dropcopy", "orders_trade"
    for pair in (tables, tables[::-1]) if with_trades else (tables,):
        yield from (subject for (subject,) in fetch_all(_UNMATCHED.format(*pair), [day.open_since, since, until]))


def is_a_fill(subject: str) -> bool:
    return _FILL.fullmatch(subject) is not None


def fill_findings(subjects: Collection[str]) -> Iterator[Finding]:
    if not subjects:
        return
    chosen = [found.groups() for found in map(_FILL.fullmatch, subjects) if found]
    trades = {_subject(row): row for row in models.Trade.objects.filter(pk__in=chosen).values(*_IDENTITY, *_TERMS)}
    for copy in models.DropCopy.objects.filter(pk__in=chosen).values(*_IDENTITY, *_TERMS, "message"):
        booked = trades.pop(subject := _subject(copy), None)
        remedy = None if booked else messages.to_report("drop copy", fix.decode(copy["message"]))
        if remedy:
            remedy.is_correction = True
        if not booked or any(booked[name] != copy[name] for name in _TERMS):
            yield Finding(Kind.TRADE_DIFFERS, subject, copy["client_id"], booked, copy, remedy)
    is_level = is_drop_copy_synced()
    # A restore can lose copies for good. The trades up to then were compared with the exchange's records instead.
    if trades and (opened_at := models.Restore.objects.aggregate(last=Max("opened_at"))["last"]):
        for compared in models.Trade.objects.filter(pk__in=chosen, received_at__lte=opened_at).values(*_IDENTITY):
            trades.pop(_subject(compared), None)
    for subject, trade in trades.items():
        yield Finding(Kind.TRADE_DIFFERS, subject, trade["client_id"], trade, None, is_certain=is_level)


def is_drop_copy_synced() -> bool:
    names = {line.name for line in venue.current().fix_sessions() if line.is_drop_copy}
    return bool(names) and names <= synced_sessions()


def unmatched_orders(subjects: Collection[str], records: Collection[OrderRecord]) -> Iterator[str]:
    """Yields orders open on one side only, or on other terms. `records` must be all the exchange has of them."""
    theirs = {each.cl_ord_id: each for each in records if each.status == "OPEN"}
    for subject, state, *terms in fetch_all(_ORDERS, [",".join(filter(_is_ours, subjects))]):
        record = theirs.pop(subject, None)
        said = record and [record.quantity, record.price, record.filled, record.is_waiting]
        if said != (terms if state == "OPEN" else None):
            yield subject
    yield from theirs


def order_findings(subjects: Collection[str], records: Collection[OrderRecord], *, asked_us: int) -> Iterator[Finding]:
    """Yields the orders that differ from `records`. Those were fetched at market time `asked_us`, so may be stale."""
    theirs = {each.cl_ord_id: each for each in records}
    unmatched = set(unmatched_orders(subjects, records))
    ours = {str(each.order_id): each for each in selectors.orders_with_ids([*map(int, filter(_is_ours, unmatched))])}
    for subject in unmatched:
        order, record = ours.get(subject), theirs.get(subject)
        if order is not None:
            is_still = order.updated_us < asked_us and order.state not in _AWAITING
            remedy = Recheck(order.client_id, order.order_id)
            yield Finding(Kind.ORDER_DIFFERS, subject, order.client_id, order, record, remedy, is_still)
        elif record is not None:
            yield Finding(Kind.ORDER_DIFFERS, subject, record.client, None, record)


def overdue_findings(day: Day) -> Iterator[Finding]:
    limit_us = real_time_us() - UNANSWERED_LIMIT_US
    # In a sandbox that has skipped time, the RMS's clock is ahead of ours, and only market time can tell.
    is_old_by_market = Q(requested_us__gt=real_time_us(), updated_us__lt=limit_us + day.clock_offset_us)
    unanswered = Q(state__in=_AWAITING) & (Q(requested_us__lt=limit_us) | is_old_by_market)
    for row in _ever_in_doubt(day).filter(unanswered | Q(exchange_filled__gt=F("filled_quantity"))).values():
        is_short = row["exchange_filled"] > row["filled_quantity"]
        kind, said = (Kind.FILL_AWAITED, {"filled": row["exchange_filled"]}) if is_short else (Kind.UNANSWERED, None)
        yield Finding(kind, str(row["order_id"]), row["client_id"], row, said)


def recently_denied_orders(day: Day) -> list[Recheck]:
    """Returns rechecks for orders the exchange lately denied having. It may be wrong, and fill them unreported."""
    lately_us = real_time_us() + day.clock_offset_us - UNANSWERED_LIMIT_US
    denied = _ever_in_doubt(day).filter(state=State.NOT_PLACED, updated_us__gt=lately_us)
    return [Recheck(*row) for row in denied.values_list("client_id", "order_id")]


def evidence(side: Any) -> Any:
    return msgspec.to_builtins(msgspec.structs.asdict(side) if isinstance(side, msgspec.Struct) else side)


def _ever_in_doubt(day: Day) -> QuerySet[models.Order]:
    events = models.OrderEvent.objects.filter(models.IN_DOUBT, order_id__gt=id_before_first(day.open_since))
    # The planner takes a third of all events to be in doubt. It would scan them, and then the day's orders too.
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
        cursor.execute("SET LOCAL max_parallel_workers_per_gather = 0")
        doubted = set(events.values_list("order_id", flat=True))
    return models.Order.objects.filter(pk__any=doubted)


def _is_ours(cl_ord_id: str) -> bool:
    return cl_ord_id.isascii() and cl_ord_id.isdecimal() and len(cl_ord_id) < 19


def _subject(fill: Any) -> str:
    return " ".join(str(fill[name]) for name in _IDENTITY)
