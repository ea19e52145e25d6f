"""Checks every invariant across Postgres, the exchange's own records, the RMS's memory and the Redis cache."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from django.db.models import Count, QuerySet, Value
from django.utils import timezone

from common.money import rupees_text
from ledger.models import Withdrawal
from marketdata import venue
from orders import client, models, selectors, unposted
from orders.cache import layout, reader
from orders.model.commands import AccountSummary, StatusQuery
from orders.model.numbering import PARTITIONS, id_before_first
from orders.model.records import Day, Order, Trade
from reconciliation import compare, ledger_checks
from reconciliation.spool import Spool
from risk.models import Amendment

Row = TypeVar("Row", Order, Trade)

PASSES = 4
PAUSE_S = 1.0
_LEDGER = ""  # in place of a client


class Difference(NamedTuple):
    client_id: str
    text: str

    def __str__(self) -> str:
        return self.text


def verify() -> list[str]:
    """Returns the differences that persist over several passes, since the sources cannot be read at one instant."""
    lasting = set(differences_now())
    for _ in range(PASSES - 1):
        if lasting:
            time.sleep(PAUSE_S)
            lasting.intersection_update(differences_now({each.client_id for each in lasting}))
    return sorted(each.text for each in lasting)


def differences_now(only: Collection[str] | None = None) -> Iterator[Difference]:
    if only is None or _LEDGER in only:
        yield from (Difference(_LEDGER, text) for text in ledger_checks.differences())
    if (day := selectors.day_of(range(PARTITIONS))) is None:
        return
    with closing(Spool()) as theirs:
        theirs.fill(venue.current().all_changes(""))
        with selectors.snapshot():
            theirs.add_clients(_order_counts(day))
        for client_ids in theirs.batches(only):
            yield from _trading_differences(day, client_ids, theirs)
            yield from _memory_differences(client_ids)


def _order_counts(day: Day) -> Iterator[tuple[str, int]]:
    """Yields the order count of every client that has any activity."""
    orders = models.Order.objects.filter(order_id__gt=id_before_first(day.open_since))
    yield from orders.values_list("client_id").annotate(orders=Count("*")).iterator()
    others: list[QuerySet[Any]] = [
        models.Trade.objects.filter(trade_date__gte=day.open_since),
        Amendment.objects.filter(trade_date=day.trading_date),
        models.Adjustment.objects.all(),
        Withdrawal.objects.filter(requested_at__date=timezone.localdate()),
    ]
    for rows in others:
        yield from rows.values_list("client_id", Value(0)).distinct().iterator()


def _trading_differences(day: Day, client_ids: Collection[str], spool: Spool) -> Iterator[Difference]:
    with selectors.snapshot():
        rows = models.Order.objects.filter(client_id__in=client_ids, order_id__gt=id_before_first(day.open_since))
        fills = models.Trade.objects.filter(client_id__in=client_ids, trade_date__gte=day.open_since)
        orders, trades = _by_client(selectors.records(Order, rows)), _by_client(selectors.records(Trade, fills))
        amendments = _by_client(unposted.amendments_of(client_ids))
    today = layout.OrderBookDay(day.trading_date)
    for client_id in client_ids:
        theirs, amended = spool.records_of(client_id), amendments[client_id]
        shown = [each for each in orders[client_id] if today.is_of_the_day(each) or not each.is_finished]
        in_force = [*unposted.without_amended(trades[client_id], amended), *(each for each in amended if each.quantity)]
        for text in (
            *compare.hold_differences(orders[client_id], trades[client_id]),
            *compare.order_differences(shown, theirs.orders),
            *compare.trade_differences([t for t in in_force if t.trade_date == day.trading_date], theirs.trades),
        ):
            yield Difference(client_id, text)


def _by_client(rows: Iterable[Row]) -> defaultdict[str, list[Row]]:
    grouped: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        grouped[row.client_id].append(row)
    return grouped


def accounts_in_memory(client_ids: Collection[str]) -> dict[str, AccountSummary]:
    """Returns the summaries of those accounts that an RMS has in memory."""

    async def ask() -> dict[str, AccountSummary]:
        situations = await asyncio.gather(*(client.ask(StatusQuery(each)) for each in client_ids))
        return {name: each.account for name, each in zip(client_ids, situations, strict=True) if each.account}

    return client.blocking(ask())


def _memory_differences(client_ids: Collection[str]) -> Iterator[Difference]:
    """Compares the RMS's memory and the cache, both updated incrementally, with a rebuild from Postgres."""
    built, in_memory = reader.build_all(client_ids), accounts_in_memory(client_ids)
    for client_id, rebuilt in built.items():
        kept = in_memory.get(client_id)
        if kept is not None and kept.seq > rebuilt.seq:
            continue  # it is trading
        if kept is not None and (kept.seq, kept.available_paise) != (rebuilt.seq, rebuilt.available_paise):
            yield Difference(
                client_id,
                f"The RMS has {rupees_text(kept.available_paise)} available for {client_id} at {kept.seq}, "
                f"and its rows give {rupees_text(rebuilt.available_paise)} at {rebuilt.seq}.",
            )
        for part in client.blocking(reader.parts_that_differ(client_id, rebuilt)):
            yield Difference(client_id, f"The {part} view of {client_id} at {rebuilt.seq} differs from the database.")
