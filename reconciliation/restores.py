"""Opening the broker after a restore: learn the exchange's records, adopt or cancel the orphans, and compare."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from datetime import date, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Q
from django.db.models.functions import Now

from accounts.models import Client
from common.errors import InputError, UnavailableError
from common.wire.records import OrderRecord, TradeRecord
from marketdata.contracts import Contract
from marketdata.models import Instrument
from marketdata.selectors import LOADED_CHANNEL, contracts_with_tokens, trading_days
from orders import models, selectors, services, unposted
from orders.commands import BY_BROKER, Adoption, Fill, News, Origin, Outcome, Recover, Refused, Report, Standing
from orders.numbering import PARTITIONS, id_before_first, is_id_of
from orders.records import Actor, Order, Trade
from orders.rms import client
from orders.rms.core.books import Day
from orders.rms.core.recovering import FIRST_NEW_REQUEST
from orders.states import UNSENT, State
from orders.triggers import upkeep
from orders.triggers.models import Kind, Trigger
from reconciliation import compare, venue
from reconciliation.models import TRADE_KINDS, Break, Night
from reconciliation.spool import Spool
from risk.terms import Product, Side, products_on

AT_ONCE = 200
_STANDINGS = {
    "OPEN": Standing.LIVE,
    "COMPLETE": Standing.FILLED,
    "CANCELLED": Standing.CANCELLED,
    "REJECTED": Standing.REJECTED,
}


class Orphan(NamedTuple):
    """An order of ours that only the exchange knows."""

    record: OrderRecord
    trades: list[TradeRecord]
    contract: Contract | None  # None if the instrument is not loaded

    @property
    def instrument(self) -> str:
        return f"{self.contract.exchange}:{self.contract.symbol}" if self.contract else f"token {self.record.token}"

    @property
    def matters(self) -> bool:
        """Whether it has moved any money, or still can."""
        return self.record.status == "OPEN" or self.record.filled > 0

    def __str__(self) -> str:
        record = self.record
        terms = f"{record.side} {record.quantity} {self.instrument}"
        return f"{record.cl_ord_id} of {record.client}: {terms}, {record.status}, {record.filled} filled"


class Comparison(NamedTuple):
    orphans: list[Orphan]
    lessons: list[Recover]  # that the RMS can be given with no choice to make
    differences: list[str]  # besides the orphans

    @property
    def obstacles(self) -> list[str]:
        return [*(f"Order {each} is to be adopted or cancelled." for each in self.orphans), *self.differences]


def in_hand() -> models.Restore | None:
    return models.Restore.objects.filter(opened_at=None).first()


def learn() -> Comparison:
    """Books what the exchange knows of our orders, and of the orphans that did nothing. Returns what is left."""
    found = comparison()
    if not found.lessons:
        return found
    refusals = [each.message for each in _ask(found.lessons) if isinstance(each, Refused)]
    found = comparison()
    found.differences.extend(refusals)
    return found


def comparison() -> Comparison:
    """Changes nothing."""
    restore, day = _halted()
    found = Comparison([], [], [*_days_unreconciled(restore.trading_date, day.trading_date)])
    with closing(Spool()) as spool:
        spool.fill(venue.changes(""))
        ours = models.Order.objects.filter(_in_play(day)).values_list("client_id", flat=True).distinct()
        spool.add_clients((client_id, 0) for client_id in ours.iterator())
        for client_ids in spool.batches(None):
            _compare(day, client_ids, spool, found)
    return found


def chosen(order_ids: Collection[str]) -> list[Orphan]:
    """Those orphans, or with no id given all of them."""
    orphans = {each.record.cl_ord_id: each for each in comparison().orphans}
    if unknown := [each for each in order_ids if each not in orphans]:
        raise InputError("UNKNOWN_ORPHAN", f"Not among the orphans: {', '.join(unknown)}.", status=404)
    return [orphans[each] for each in dict.fromkeys(order_ids)] or list(orphans.values())


def adoptions(orphans: Iterable[Orphan], *, product: str, is_to_cancel: bool, by: str) -> list[Recover]:
    """Changes nothing. Only an order that is cancelled with no fill may go without a product."""
    today, origin, orphans = _halted()[1].trading_date, services.origin(Actor.DEALER, by), list(orphans)
    clients = set(Client.objects.filter(pk__in={each.record.client for each in orphans}).values_list("pk", flat=True))
    commands = []
    for orphan in orphans:
        if orphan.record.client not in clients:
            raise InputError("UNKNOWN_CLIENT", f"Order {orphan}. Open that client's account again first.")
        if orphan.contract is None:
            raise InputError("UNKNOWN_INSTRUMENT", f"Order {orphan}. Load that instrument first.")
        products = products_on(orphan.contract.exchange)
        if product not in products and (product or orphan.record.filled or not is_to_cancel):
            raise InputError("INVALID_FIELD", f"Order {orphan}. Its `product` must be {' or '.join(products)}.")
        adoption = _adoption(orphan.contract, origin, Product(product) if product else None)
        adoption.is_to_cancel = is_to_cancel
        commands.append(_recover(orphan.record, orphan.trades, today, adoption))
    return commands


def adopt(commands: list[Recover]) -> None:
    if refusals := [each.message for each in _ask(commands) if isinstance(each, Refused)]:
        raise InputError("NOT_ADOPTED", " ".join(refusals), status=409)


def open_broker(*, by: str) -> None:
    if not (by := " ".join(by.split())) or not by.isprintable():
        raise InputError("INVALID_FIELD", "`by` must be a name.")
    refuse_if_differing(learn())
    with transaction.atomic(), connection.cursor() as cursor:
        models.Restore.objects.filter(opened_at=None).update(opened_at=Now(), opened_by=by)
        cursor.execute("SELECT pg_notify(%s, '')", [LOADED_CHANNEL])


def refuse_if_differing(found: Comparison) -> None:
    if obstacles := found.obstacles:
        more = f" There are {len(obstacles) - 1:,} more." if obstacles[1:] else ""
        message = f"The broker does not yet agree with the exchange. {obstacles[0]}{more}"
        raise InputError("BOOKS_DIFFER", message, status=409)


def _halted() -> tuple[models.Restore, Day]:
    """Only once each RMS has a line to every venue, and so knows the trading date and has had the replay."""
    if (restore := in_hand()) is None:
        raise InputError("NOT_RESTORED", "The broker is not waiting to open after a restore.", status=409)
    venues = {each for line in settings.FIX_LINES if not line.get("is_drop_copy") for each in line["venues"]}
    situations = client.blocking(client.situations())
    missing = sorted({name for each in situations for name in venues - each.reachable})
    day = selectors.day_of(range(PARTITIONS))
    if missing or day is None or not all(each.phases for each in situations):
        message = f"The broker has yet to hear from {', '.join(missing) or 'the exchange'}. Try again in a moment."
        raise UnavailableError("LINES_DOWN", message)
    return restore, day


def _days_unreconciled(since: date | None, today: date) -> Iterator[str]:
    """The exchange's records are of today. What it did on the days before is in their trade files."""
    if since is None:
        return
    reconciled = set(Night.objects.filter(day__gte=since).values_list("day", flat=True))
    days = {day for each in settings.CLEARED_VENUES for day in trading_days(each, since, today - timedelta(days=1))}
    for day in sorted(days - reconciled):
        yield f"The trades of {day} have not been compared with its files. Run its end of day."
    for found in Break.objects.filter(kind__in=TRADE_KINDS, day__gte=since, day__lt=today, closed_at=None):
        yield f"Break {found.pk} is open. {found}."


def _in_play(day: Day) -> Q:
    return Q(order_id__gt=id_before_first(day.trading_date)) | (
        Q(order_id__gt=id_before_first(day.open_since)) & selectors.UNFINISHED
    )


def _compare(day: Day, client_ids: Collection[str], spool: Spool, found: Comparison) -> None:
    today, theirs = day.trading_date, [spool.records_of(each) for each in client_ids]
    # An order that a dealer's own terminal sent is none of the RMS's, and becomes a break once the broker is open.
    records = {int(record.cl_ord_id): record for each in theirs for record in each.orders if _is_ours(record)}
    fills: defaultdict[str, list[TradeRecord]] = defaultdict(list)
    for fill in (fill for each in theirs for fill in each.trades):
        fills[fill.cl_ord_id].append(fill)
    rows = models.Order.objects.filter(_in_play(day), client_id__any=client_ids)
    orders = {each.order_id: each for each in selectors.records(Order, rows)}
    orders |= {each.order_id: each for each in selectors.orders_with_ids(records.keys() - orders.keys())}
    trades = selectors.records(Trade, models.Trade.objects.filter(client_id__any=client_ids, trade_date=today))
    amended = [each for each in unposted.amendments_of(client_ids) if each.trade_date == today]
    booked: defaultdict[int, list[Trade]] = defaultdict(list)
    for trade in [*unposted.without_amended(trades, amended), *(each for each in amended if each.quantity)]:
        booked[trade.order_id].append(trade)

    for order in orders.values():
        record, its_fills = records.pop(order.order_id, None), fills[str(order.order_id)]
        if record is None and order.order_id < id_before_first(today):
            # The exchange is asked how it ended, and its day's file has its trades.
            is_live = order.state not in UNSENT and not order.is_finished and order.exchange_filled < order.quantity
            differences = [f"Order {order.order_id} of an earlier day is still {order.state} here."] * is_live
        else:
            differences = [
                *compare.order_differences([order], [record] if record else []),
                *compare.trade_differences(booked[order.order_id], its_fills),
            ]
        if order.state in UNSENT and not (order.is_protecting or differences):
            differences.append(f"Order {order.order_id} is still waiting to be sent.")
        found.differences.extend(differences)
        if differences or (record and order.state is State.OPEN and order.request < FIRST_NEW_REQUEST):
            lesson = _recover(record, its_fills, today) if record else Recover(order.client_id, order.order_id, None)
            found.lessons.append(lesson)

    contracts = contracts_with_tokens({each.token for each in records.values()})
    clients = set(Client.objects.filter(pk__in=client_ids).values_list("pk", flat=True))
    for record in records.values():
        orphan = Orphan(record, fills[record.cl_ord_id], contracts.get(record.token))
        if orphan.matters:
            found.orphans.append(orphan)
        elif orphan.contract and record.client in clients:
            found.lessons.append(_recover(record, [], today, _adoption(orphan.contract, BY_BROKER, None)))


def _is_ours(record: OrderRecord) -> bool:
    name = record.cl_ord_id
    return name.isascii() and name.isdecimal() and len(name) < 19 and is_id_of(int(name), record.client)


def _adoption(contract: Contract, origin: Origin, product: Product | None) -> Adoption:
    return Adoption(contract.exchange, contract.symbol, product or products_on(contract.exchange)[0], origin)


def _recover(record: OrderRecord, trades: list[TradeRecord], today: date, adoption: Adoption | None = None) -> Recover:
    order_id = int(record.cl_ord_id)
    terms = (record.order_id, record.quantity, record.price, record.filled)
    report = Report(News.UPDATE, "", record.client, order_id, 0, _STANDINGS[record.status], *terms)
    report.token, report.side = record.token, Side(record.side)
    fills = tuple(Fill(today, each.trade_number, each.quantity, each.price) for each in trades)
    return Recover(record.client, order_id, report, fills, adoption, record.is_waiting)


def _ask(commands: list[Recover]) -> list[Outcome]:
    async def ask_all() -> list[Outcome]:
        outcomes: list[Outcome] = []
        for start in range(0, len(commands), AT_ONCE):
            outcomes += await asyncio.gather(*map(client.ask, commands[start : start + AT_ONCE]))
        return outcomes

    _call_off_triggers([each for each in commands if each.adoption])
    return client.blocking(ask_all())


def _call_off_triggers(adoptions: Collection[Recover]) -> None:
    """Any orphan may be the order of a GTT or an alert that the backup has as yet to fire."""
    held = {(each.client_id, each.adoption.exchange, each.adoption.symbol) for each in adoptions if each.adoption}
    placing = Trigger.objects.exclude(kind=Kind.SIMPLE)
    owners = set(placing.filter(client__in={client_id for client_id, *_ in held}).values_list("client", flat=True))
    for client_id, exchange, symbol in sorted(each for each in held if each[0] in owners):
        ids = Instrument.objects.filter(exchange=exchange, symbol=symbol).values_list("pk", flat=True)
        reason = (
            "The broker was restored from a backup, and it may have fired since. Set it again if you still want it."
        )
        upkeep.call_off(placing.filter(upkeep.involving(list(ids)), client=client_id), reason)
