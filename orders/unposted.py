"""Reads the trades that are not yet posted to the ledger, with the staff's amendments applied."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date
from typing import Any

import msgspec
from django.db.models import F, Max, Min, QuerySet

from common.db.compiled import compiled
from common.db.queries import fetch_all
from ledger.services import announce_change
from marketdata.venues import CASH_VENUES
from orders import models
from orders.model.records import Trade
from risk.models import Amendment, Carry, SettledDay
from risk.vocabulary import Name, Product

Key = tuple[str, str, str]  # client, exchange and symbol

IDENTITY = ("client_id", "trade_date", "exchange", "token", "trade_number", "side")
TERMS = ("order_id", "exchange_order_id", "symbol", "product", "quantity", "price", "traded_us", "placed_us", "seq")
_COLUMNS = ", ".join(('client_id COLLATE "default" AS client_id', *IDENTITY[1:], *TERMS))

# Only the constants above are formatted into these statements.
TRADES_IN_FORCE = f"""(
    SELECT {_COLUMNS} FROM orders_trade trade WHERE NOT EXISTS (
        SELECT FROM risk_amendment amended WHERE {" AND ".join(f"amended.{each} = trade.{each}" for each in IDENTITY)}
    )
    UNION ALL SELECT {_COLUMNS} FROM risk_amendment WHERE quantity > 0
)"""  # noqa: S608
_NET = f"""
    SELECT client_id, exchange, symbol, sum(CASE side WHEN 'BUY' THEN quantity ELSE -quantity END)
    FROM {TRADES_IN_FORCE} trades WHERE trade_date = %s AND exchange <> ALL(%s) GROUP BY 1, 2, 3
"""  # noqa: S608
_ABOVE_FLOORS = f"""
    SELECT {", ".join(Trade.__struct_fields__)} FROM unnest(%s::text[], %s::bigint[]) AS account (id, floor_seq)
    JOIN orders_trade ON client_id = account.id AND seq > floor_seq WHERE trade_date <= %s ORDER BY seq
"""  # noqa: S608
_LATE = """
    SELECT account.client_id, min(trade_date) FROM orders_accountsequence account
    LEFT JOIN risk_carry carry USING (client_id)
    JOIN orders_trade trade
        ON trade.client_id = account.client_id COLLATE "default" AND trade.seq > coalesce(carry.floor_seq, 0)
    WHERE account.seq > coalesce(carry.floor_seq, 0) AND trade_date <= %s
    AND (carry.day IS NULL OR trade_date > carry.day OR trade.seq > carry.last_seq) GROUP BY 1
"""


def carries_of(client_ids: Collection[str]) -> dict[str, Carry]:
    """Returns each client's carry, with an empty one for a client that has none."""
    found = {carry.pk: carry for carry in _carries(client_ids)}
    return {client_id: found.get(client_id) or Carry(client_id=client_id) for client_id in client_ids}


@compiled
def _carries(client_ids: Collection[str]) -> QuerySet[Carry]:
    return Carry.objects.filter(pk__any=client_ids)


def rows_of(carries: Mapping[str, Carry], until: date = date.max) -> list[Trade]:
    """Returns the RMS's trades that these carries have not replaced, oldest first and not amended."""
    floors = [carry.floor_seq for carry in carries.values()]
    trades = msgspec.convert(fetch_all(_ABOVE_FLOORS, [list(carries), floors, until]), list[Trade])
    return [
        trade
        for trade in trades
        if trade.seq > (carry := carries[trade.client_id]).last_seq or trade.trade_date > (carry.day or date.min)
    ]


def amendments_of(client_ids: Collection[str]) -> list[Trade]:
    """Returns the clients' amended trades. A void one has no quantity."""
    return msgspec.convert(_amendments(client_ids), list[Trade])


@compiled
def _amendments(client_ids: Collection[str]) -> QuerySet[Amendment, Any]:
    fields = (name for name in Trade.__struct_fields__ if name in (*IDENTITY, *TERMS))
    return Amendment.objects.filter(client_id__any=client_ids).order_by("id").values_list(*fields)


def without_amended(trades: Iterable[Trade], amendments: Collection[Trade]) -> list[Trade]:
    amended = {(each.client_id, each.identity) for each in amendments}
    return [trade for trade in trades if not amended or (trade.client_id, trade.identity) not in amended]


def late_fills() -> dict[str, date]:
    """Returns the clients that have had a fill for a day already closed, each with the earliest such day."""
    last = SettledDay.objects.filter(is_complete=True).order_by("day").last()
    return dict(fetch_all(_LATE, [last.day])) if last else {}


def first_seqs_after(day: date, client_ids: Collection[str]) -> dict[str, int]:
    """Returns each client's first trade sequence number after that day, if it has traded since."""
    later = models.Trade.objects.filter(client_id__any=client_ids, trade_date__gt=day)
    return dict(later.values_list("client_id").annotate(Min("seq")))


def last_settled() -> date | None:
    day: date | None = SettledDay.objects.aggregate(last=Max("day"))["last"]
    return day


def is_settled(day: date) -> bool:
    """Returns whether the end of day may have closed any account for that day."""
    return day <= (last_settled() or date.min)


def oldest_needed() -> date | None:
    """Returns the earliest settled day that may have an order or a trade that is still needed."""
    open_since = models.Partition.objects.aggregate(first=Min("open_since"))["first"]
    return min(filter(None, (open_since, *late_fills().values())), default=None)


def positions_at(day: date) -> dict[Key, int]:
    """Returns derivative positions at the close of the day that is to be settled next, before its expiries."""
    rows = fetch_all(_NET, [day, list(CASH_VENUES)])
    positions = Counter({(client_id, exchange, symbol): quantity for client_id, exchange, symbol, quantity in rows})
    for carry in _live():
        for lot in carry.state.lots:
            if lot.product is not Product.MTF:
                positions[carry.client_id, lot.exchange, lot.symbol] += lot.quantity
    return {key: quantity for key, quantity in positions.items() if quantity}


def marks() -> dict[Name, int]:
    """Returns the price up to which each future that is held has been settled."""
    return {(lot.exchange, lot.symbol): lot.mark for carry in _live() for lot in carry.state.lots if lot.mark}


def locked_carries(client_ids: Collection[str]) -> dict[str, Carry]:
    """Locks and returns the clients' carries. Whoever changes one holds its row until it commits."""
    Carry.objects.bulk_create((Carry(client_id=each) for each in sorted(client_ids)), ignore_conflicts=True)
    return {carry.pk: carry for carry in Carry.objects.filter(pk__any=client_ids).order_by("pk").select_for_update()}


def _live() -> Iterator[Carry]:
    return Carry.objects.filter(is_live=True).iterator()


def revise_carries(client_ids: Collection[str]) -> None:
    """Has the RMS rebuild these accounts once the transaction commits."""
    Carry.objects.filter(pk__any=locked_carries(client_ids)).update(revision=F("revision") + 1)
    announce_change(list(client_ids))
