"""Checks every invariant, from Postgres, the exchange's own records, the RMS's memory and the views."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from django.db.models import Count, F, QuerySet, Sum, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone

from common import database
from common.money import rupees_text
from ledger.models import Balance, Leg
from orders import models, selectors, unposted
from orders.commands import Enquiry
from orders.numbering import PARTITIONS, id_before_first
from orders.records import Order, Trade
from orders.rms import client
from orders.rms.core.books import Day
from orders.views import layout, reader
from reconciliation import compare, venue
from reconciliation.spool import Spool
from risk.models import Amendment, PayIn, Withdrawal

Found = TypeVar("Found")
Row = TypeVar("Row", Order, Trade)

PASSES = 4
PAUSE_S = 1.0
_THE_BOOKS = ""  # in place of a client


class Difference(NamedTuple):
    client_id: str
    text: str

    def __str__(self) -> str:
        return self.text


def verify() -> list[str]:
    """The sources cannot be read at one instant, so a difference counts only if it is still there a little later."""
    lasting = set(differences_now())
    for _ in range(PASSES - 1):
        if lasting:
            time.sleep(PAUSE_S)
            lasting.intersection_update(differences_now({each.client_id for each in lasting}))
    return sorted(each.text for each in lasting)


def differences_now(only: Collection[str] | None = None) -> Iterator[Difference]:
    if only is None or _THE_BOOKS in only:
        with selectors.snapshot():
            texts = [*_ledger_differences(), *_funds_differences()]
        yield from (Difference(_THE_BOOKS, text) for text in texts)
    if (day := selectors.day_of(range(PARTITIONS))) is None:
        return
    with closing(Spool()) as theirs:
        for page in venue.changes(""):
            theirs.add(page)
        with selectors.snapshot():
            theirs.add_clients(_order_counts(day))
        for client_ids in theirs.batches(only):
            yield from _trading_differences(day, client_ids, theirs)
            yield from client.blocking(for_each(client_ids, _differences_of))


def _order_counts(day: Day) -> Iterator[tuple[str, int]]:
    """Of every client that has done anything."""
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
    today = layout.Day(day.trading_date)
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


def _ledger_differences() -> Iterator[str]:
    totals = Leg.objects.values_list("instrument__symbol").annotate(total=Sum("amount"))
    for instrument, total in totals.exclude(total=0):
        yield f"The ledger is out of balance by {total} in {instrument or 'paise'}."
    posted = Leg.objects.exclude(client=None).values_list("client", "instrument").annotate(total=Sum("amount"))
    kept = Balance.objects.exclude(client=None).exclude(amount=0).values_list("client", "instrument", "amount")
    for client_id in _on_one_side(posted.exclude(total=0), kept):
        yield f"The balance kept for {client_id} is not the sum of its postings."


def _funds_differences() -> Iterator[str]:
    """Every pay-in, withdrawal and bounce is in the ledger once, for its amount, and nothing else claims to be one."""
    filed, paise = Withdrawal.objects.exclude(bank_file=None), F("amount_paise")
    kinds: dict[str, tuple[QuerySet[Any], str, Any]] = {
        "pay-in:": (PayIn.objects.exclude(bank_account=None), "payment_id", paise),
        "withdrawal:": (filed, "reference", -paise),
        "bounce:": (filed.filter(state=Withdrawal.State.BOUNCED), "reference", paise),
    }
    for prefix, (rows, name, amount) in kinds.items():
        expected = rows.values_list(Concat(Value(prefix), name, output_field=TextField()), "client_id", amount)
        legs = Leg.objects.exclude(client=None).filter(entry__key__startswith=prefix)
        for key in _on_one_side(expected, legs.values_list("entry__key", "client", "amount")):
            yield f"The ledger and the record of funds differ over {key}."


def _on_one_side(one: QuerySet[Any, Any], other: QuerySet[Any, Any]) -> set[str]:
    """The first column of the rows that only one of them has."""
    return {row[0] for row in (*one.difference(other), *other.difference(one))}


async def for_each(client_ids: Collection[str], look: Callable[[str], Awaitable[list[Found]]]) -> list[Found]:
    found: list[Found] = []
    remaining = iter(client_ids)
    while some := list(itertools.islice(remaining, 16)):
        found += itertools.chain(*await asyncio.gather(*map(look, some)))
    return found


async def _differences_of(client_id: str) -> list[Difference]:
    """The RMS and the view follow an account change by change. Both must equal a rebuild from its rows."""
    found: list[str] = []
    rebuilt = await database.in_thread(reader.build, client_id)
    remembered = (await client.ask(Enquiry(client_id))).account
    if remembered is not None and remembered.seq > rebuilt.seq:
        return []  # it is trading
    if remembered is not None and (remembered.seq, remembered.available_paise) != (
        rebuilt.seq,
        rebuilt.available_paise,
    ):
        found.append(
            f"The RMS has {rupees_text(remembered.available_paise)} available for {client_id} at {remembered.seq}, "
            f"and its rows give {rupees_text(rebuilt.available_paise)} at {rebuilt.seq}."
        )
    for part in await reader.parts_that_differ(client_id, rebuilt):
        found.append(f"The {part} view of {client_id} at {rebuilt.seq} differs from the database.")
    return [Difference(client_id, text) for text in found]
