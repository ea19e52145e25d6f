"""Today's differences between our rows and the exchange's word. Reading only: `intraday` acts on them."""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

import msgspec
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from common.clock import SECOND_US, real_time_us
from common.wire import fix
from common.wire.records import OrderRecord
from orders import models, selectors
from orders.commands import Recheck, Report
from orders.gateway import messages
from orders.numbering import id_before_first
from orders.rms.core.books import Day
from orders.states import CHANGE_PENDING, UNACKNOWLEDGED, State
from reconciliation.models import Kind

UNANSWERED_LIMIT_US = 300 * SECOND_US
# A gateway that has not committed for this long may be behind on the drop copy.
GATEWAY_SILENCE = timedelta(seconds=2)

_IDENTITY = ("trade_date", "exchange", "token", "trade_number", "side")
_TERMS = ("client_id", "order_id", "quantity", "price")


class Finding(NamedTuple):
    kind: Kind
    subject: str
    order_id: str
    client_id: str
    ours: Any
    theirs: Any
    remedy: Report | Recheck | None = None  # what may settle it, given to the RMS


def among_trades(day: Day, scope: Q, drop_copy_lines: Collection[str]) -> Iterator[Finding]:
    trades = models.Trade.objects.filter(trade_date__gte=day.open_since)
    copies = models.DropCopy.objects.filter(trade_date__gte=day.open_since)
    same = {name: OuterRef(name) for name in _IDENTITY + _TERMS}

    for copy in copies.filter(scope, ~Exists(trades.filter(**same))).values(*_IDENTITY, *_TERMS, "message"):
        booked = trades.filter(**{name: copy[name] for name in _IDENTITY}).values(*_IDENTITY, *_TERMS).first()
        remedy = None if booked else messages.to_report("drop copy", fix.decode(copy["message"]))
        if remedy:
            remedy.is_correction = True
        yield Finding(
            Kind.TRADE_DIFFERS, _subject(copy), str(copy["order_id"]), copy["client_id"], booked, copy, remedy
        )

    level = models.Line.objects.filter(is_level=True, heartbeat_at__gt=timezone.now() - GATEWAY_SILENCE)
    if drop_copy_lines and level.filter(name__in=drop_copy_lines).count() == len(drop_copy_lines):
        copied = copies.filter(**{name: OuterRef(name) for name in _IDENTITY})
        for trade in trades.filter(scope, ~Exists(copied)).values(*_IDENTITY, *_TERMS):
            yield Finding(Kind.TRADE_DIFFERS, _subject(trade), str(trade["order_id"]), trade["client_id"], trade, None)


def among_orders(day: Day, scope: Q, open_at_exchange: Collection[OrderRecord], *, since_us: int) -> Iterator[Finding]:
    """An order that has changed here since the exchange was asked, at market time `since_us`, is left for next time."""
    orders = models.Order.objects.filter(scope, order_id__gt=id_before_first(day.open_since))
    theirs = {record.cl_ord_id: record for record in open_at_exchange}
    live = orders.filter(state=State.OPEN).values_list("order_id", "quantity", "price", "exchange_filled", "is_waiting")
    doubted = set()
    for order_id, *terms in live.iterator(chunk_size=10_000):
        record = theirs.get(str(order_id))
        if record is not None and terms == [record.quantity, record.price, record.filled, record.is_waiting]:
            del theirs[record.cl_ord_id]
        else:
            doubted.add(order_id)
    doubted.update(our_ids(theirs))

    for order in selectors.orders_with_ids(doubted):
        record = theirs.pop(str(order.order_id), None)
        if order.updated_us < since_us and order.state not in UNACKNOWLEDGED | CHANGE_PENDING:
            remedy = Recheck(order.client_id, order.order_id)
            yield Finding(
                Kind.ORDER_DIFFERS, str(order.order_id), str(order.order_id), order.client_id, order, record, remedy
            )
    for record in theirs.values():
        yield Finding(Kind.ORDER_DIFFERS, record.cl_ord_id, record.cl_ord_id, record.client, None, record)


def among_the_waiting(day: Day, scope: Q) -> Iterator[Finding]:
    orders = models.Order.objects.filter(scope, order_id__gt=id_before_first(day.open_since))
    unanswered = Q(state__in=UNACKNOWLEDGED | CHANGE_PENDING, requested_us__lt=real_time_us() - UNANSWERED_LIMIT_US)
    for row in orders.filter(unanswered | Q(exchange_filled__gt=F("filled_quantity"))).values():
        is_short = row["exchange_filled"] > row["filled_quantity"]
        kind, said = (Kind.FILL_AWAITED, {"filled": row["exchange_filled"]}) if is_short else (Kind.UNANSWERED, None)
        yield Finding(kind, str(row["order_id"]), str(row["order_id"]), row["client_id"], row, said)


def denied_lately(day: Day) -> list[Recheck]:
    """Orders that the exchange said it never had. It may have been wrong, and then filled them in silence."""
    lately_us = real_time_us() + day.clock_offset_us - UNANSWERED_LIMIT_US
    denied = models.Order.objects.filter(order_id__gt=id_before_first(day.open_since), state=State.NOT_PLACED)
    return [Recheck(*row) for row in denied.filter(updated_us__gt=lately_us).values_list("client_id", "order_id")]


def our_ids(cl_ord_ids: Iterable[str]) -> list[int]:
    return [int(each) for each in cl_ord_ids if each.isdecimal() and len(each) < 19]


def evidence(side: Any) -> Any:
    return msgspec.to_builtins(msgspec.structs.asdict(side) if isinstance(side, msgspec.Struct) else side)


def _subject(fill: Any) -> str:
    return " ".join(str(fill[name]) for name in _IDENTITY)
