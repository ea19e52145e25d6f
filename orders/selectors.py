"""Reads accounts from Postgres: for the RMS when it admits one, and for the API on a cache miss."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, timedelta
from operator import itemgetter
from typing import Any, TypeVar

import msgspec
from django.db import connection, transaction
from django.db.models import Case, F, Max, QuerySet, Sum, When

from common.clock import SECOND_US, ist_date, midnight_us, real_time_us
from ledger.balances import Balances
from ledger.models import Withdrawal
from ledger.selectors import balances_of
from marketdata.contracts import Contract
from marketdata.feed.packets import Quote
from marketdata.renames.selectors import successors
from marketdata.selectors import contract_rows
from orders import models, queries, unposted
from orders.model.account import StoredAccount
from orders.model.disputed import DISPUTED, MESSAGE, DisputeStatus, makes_close_only
from orders.model.numbering import PARTITIONS, SERIALS, date_of, id_before_first, partition_of
from orders.model.records import Adjustment, Day, Key, Order, Pledging, RestoreStatus, Trade, TradeIdentity
from risk.actions import unbooked_actions
from risk.brought_forward import brought_forward
from risk.margin.risk_parameters import RiskParameters
from risk.models import Amendment, Carry
from risk.obligations import Closes
from risk.selectors import parameters_or_unrated
from risk.vocabulary import Name, Side

Record = TypeVar("Record", Order, Trade, Key)

_PRICES_LAST = timedelta(days=10)
_MINUTE_US = 60 * SECOND_US
_ADJUSTMENT_FIELDS = ("id", *Adjustment.__struct_fields__)


@contextmanager
def snapshot() -> Iterator[None]:
    """Opens a read-only transaction in which every query sees the same commits."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield


def day_of(partitions: Collection[int]) -> Day | None:
    rows = queries.partitions({*partitions})
    days = [
        Day(
            row.trading_date,
            row.open_since,
            row.clock_offset_us,
            Closes(tuple(row.closed_today.split()), row.is_past_delivery_cut_off, row.is_past_devolvement_cut_off),
        )
        for row in rows
        if row.trading_date and row.open_since
    ]
    if not days:
        return None
    latest = max(days, key=lambda day: day.trading_date)
    return msgspec.structs.replace(latest, open_since=min(day.open_since for day in days))


def date_of_rates(day: Day | None) -> date:
    """Returns the trading date, or today's date until the exchange has sent one."""
    return day.trading_date if day else ist_date(real_time_us())


def trading_date() -> date:
    return date_of_rates(day_of(range(PARTITIONS)))


def owners() -> dict[int, str]:
    """Returns the address of each partition's latest owner."""
    return dict(models.Partition.objects.exclude(address="").values_list("number", "address"))


def last_order_id(day: Day, partition: int) -> int:
    floor = id_before_first(day.trading_date, partition)
    ids = models.Order.objects.filter(order_id__range=(floor, floor + SERIALS - 1))
    return int(ids.aggregate(last=Max("order_id"))["last"] or floor)


def clients_with_unfinished_orders(day: Day, partitions: Collection[int]) -> list[str]:
    orders = models.Order.objects.filter(queries.UNFINISHED, order_id__gt=id_before_first(day.open_since))
    return [
        client for client in orders.values_list("client_id", flat=True).distinct() if partition_of(client) in partitions
    ]


def clients_with_positions(partitions: Collection[int]) -> list[str]:
    """Returns the clients with positions, and a few more: one may be closed on the other exchange or converted."""
    net = Sum(Case(When(side=Side.BUY, then="quantity"), default=-F("quantity")))
    since = unposted.last_settled() or date.min
    traded = models.Trade.objects.filter(trade_date__gte=since)
    held = traded.values("client_id", "exchange", "symbol", "product").annotate(net=net).exclude(net=0)
    converted = models.Adjustment.objects.filter(change__type="Conversion", trading_date__gte=since)
    clients = {*held.values_list("client_id", flat=True), *converted.values_list("client_id", flat=True)}
    clients.update(Amendment.objects.filter(trade_date__gte=since).values_list("client_id", flat=True))
    clients.update(Carry.objects.filter(is_live=True, data__contains='"lots"').values_list("client_id", flat=True))
    return sorted(client for client in clients if partition_of(client) in partitions)


def posted_withdrawals(references: Collection[str]) -> list[str]:
    if not references:
        return []
    posted = Withdrawal.objects.filter(reference__in=references).exclude(state=Withdrawal.State.BLOCKED)
    return list(posted.values_list("reference", flat=True))


def balances_with_pay_ins(client_ids: Collection[str], day: Day | None) -> dict[str, Balances]:
    """Returns balances with the pay-ins since the trading date began. Call it inside one snapshot."""
    balances = balances_of(client_ids)
    for client_id, credited_on, paise in queries.pay_ins_by_day(client_ids, date_of_rates(day)):
        balances[client_id].pay_ins += ((credited_on, paise),)
    return balances


def stored_accounts(client_ids: Collection[str], day: Day | None, *, with_finished: bool) -> dict[str, StoredAccount]:
    """Reads accounts' rows, except their idempotency keys, which only the RMS needs."""
    if not client_ids:
        return {}
    balances = balances_with_pay_ins(client_ids, day)
    accounts = {client: StoredAccount(client, its) for client, its in balances.items()}
    actions = unbooked_actions(day.trading_date) if day else []
    for account in accounts.values():
        account.actions = actions
    for client, seq in sequences(client_ids).items():
        accounts[client].seq = seq
    for client, reference, amount_paise in queries.blocked_withdrawals(client_ids):
        accounts[client].withdrawals[reference] = amount_paise
    for client, _, kind, resolved_at in queries.disputes(client_ids):
        if resolved_at is None and makes_close_only(kind):
            accounts[client].doubts[DISPUTED] = MESSAGE
    carries = unposted.carries_of(client_ids)
    for client, carried in brought_forward(carries, balances, date_of_rates(day)).items():
        accounts[client].carried = carried
    for adjustment in adjustments_after(carries).values():
        accounts[adjustment.client_id].adjustments.append(adjustment)
    amendments = unposted.amendments_of(client_ids)
    for trade in amendments:
        account = accounts[trade.client_id]
        account.booked.append(trade.identity)
        if trade.quantity and trade.trade_date > (account.carried.day or date.min):
            account.trades.append(trade)
    traders = [client for client, account in accounts.items() if account.seq]
    if day is None or not traders:
        return accounts
    rows = queries.orders_of_the_day(traders, day.trading_date, day.open_since, with_finished=with_finished)
    for order in msgspec.convert(rows, list[Order]):
        accounts[order.client_id].orders.append(order)
    for trade in unposted.without_amended(unposted.rows_of({each: carries[each] for each in traders}), amendments):
        accounts[trade.client_id].trades.append(trade)
    return accounts


def restores() -> RestoreStatus:
    ends = list(models.Restore.objects.values_list("opened_at", flat=True))
    return RestoreStatus(is_halted=None in ends, opened=sum(each is not None for each in ends))


def disputes_of(client_ids: Collection[str]) -> dict[str, dict[str, DisputeStatus]]:
    """Returns the disputes by client and digest, the resolved ones too."""
    found: dict[str, dict[str, DisputeStatus]] = {}
    for client_id, digest, kind, resolved_at in queries.disputes(client_ids):
        found.setdefault(client_id, {})[digest] = DisputeStatus(kind, resolved_at is None)
    return found


def adjustments_after(carries: Mapping[str, Carry]) -> dict[int, Adjustment]:
    """Returns the adjustments that the carries have not replaced, by id and oldest first."""
    floor = min((carry.last_adjustment for carry in carries.values()), default=0)
    rows = (dict(zip(_ADJUSTMENT_FIELDS, row, strict=True)) for row in queries.adjustments(carries, floor))
    return {
        row["id"]: msgspec.convert(row, Adjustment)
        for row in rows
        if row["id"] > carries[row["client_id"]].last_adjustment
    }


def trades_on(client_id: str, day: date) -> list[Trade]:
    """Returns a client's trades of a day as amended, whether or not they are posted to the ledger."""
    amendments = [each for each in unposted.amendments_of([client_id]) if each.trade_date == day]
    trades = records(Trade, models.Trade.objects.filter(client_id=client_id, trade_date=day))
    return unposted.without_amended(trades, amendments) + [each for each in amendments if each.quantity]


def fills_of(orders: Iterable[Order]) -> list[tuple[str, TradeIdentity]]:
    """Returns the orders' fills with their clients. An order in memory must know its fills, even the posted ones."""
    if not (filled := [order for order in orders if order.filled_quantity]):
        return []
    ids, clients = [order.order_id for order in filled], {order.client_id for order in filled}
    rows = models.Trade.objects.filter(client_id__any=clients, order_id__any=ids, trade_date__gte=date_of(min(ids)))
    return [(trade.client_id, trade.identity) for trade in records(Trade, rows)]


def revisions(client_ids: Collection[str]) -> dict[str, int]:
    return dict(queries.revisions(client_ids))


def keys_of(client_ids: Collection[str], now_us: int) -> list[Key]:
    # The time is rounded, or the query would be compiled at every call.
    keys = msgspec.convert(queries.keys(client_ids, now_us - now_us % _MINUTE_US), list[Key])
    return [key for key in keys if key.expires_us > now_us]


def orders_with_ids(order_ids: Collection[int]) -> list[Order]:
    return msgspec.convert(queries.orders(order_ids), list[Order])


def events_of(orders: Collection[Order]) -> list[Order]:
    """Returns each order as every one of its events left it, in the order they happened."""
    rows = queries.events([order.order_id for order in orders])
    return _as_orders((dict(zip(queries.EVENT_FIELDS, row, strict=True)) for row in rows), orders)


def sequences(client_ids: Collection[str]) -> dict[str, int]:
    return dict(queries.sequences(client_ids))


def events_since(client_id: str, seq: int, *, days: int, limit: int) -> list[Order]:
    """Returns the account's next events after `seq`, of orders placed in the last `days`."""
    with snapshot():
        day = day_of([partition_of(client_id)])
        if day is None:
            return []
        oldest = id_before_first(min(day.open_since, day.trading_date - timedelta(days=days)))
        changed = models.Order.objects.filter(client_id=client_id, seq__gt=seq, order_id__gt=oldest)
        events = models.OrderEvent.objects.filter(order_id__in=changed.values("order_id"), order_id__gt=oldest)
        rows = list(events.filter(seq__gt=seq).order_by("seq").values()[:limit])
        return _as_orders(rows, orders_with_ids({row["order_id"] for row in rows}))


def _as_orders(events: Iterable[Mapping[str, Any]], orders: Collection[Order]) -> list[Order]:
    by_id = {order.order_id: msgspec.structs.asdict(order) for order in orders}
    fields = itemgetter(*Order.__struct_fields__)
    return msgspec.convert([fields({**by_id[event["order_id"]], **event}) for event in events], list[Order])


def names_in(accounts: Collection[StoredAccount]) -> set[Name]:
    names: set[Name] = set()
    for account in accounts:
        names.update(account.carried.names())
        names.update((order.exchange, order.symbol) for order in account.orders)
        names.update((trade.exchange, trade.symbol) for trade in account.trades)
        changes = (adjustment.change for adjustment in account.adjustments)
        names.update((change.exchange, change.symbol) for change in changes if isinstance(change, Pledging))
    return names


def parameters_of(names: Collection[Name], day: date) -> dict[Name, RiskParameters]:
    """Returns contracts' risk parameters, even if delisted, and those of what unbooked actions turn them into.

    A former symbol gets its successor's, so that its orders and trades count towards the same position.
    """
    moved = successors(day, names)
    contracts = found = _contracts({*names} - moved.keys()) | {each.name: each.contract for each in moved.values()}
    actions = unbooked_actions(day) if contracts else []
    # An option's new name may be another's old one. Callers keep all that they get, so that one is followed too.
    while found and actions:
        renamed = dict(found)
        for action in actions:
            adjusted = [action.contract(each) for each in renamed.values() if action.touches(each, "")]
            renamed = {(each.exchange, each.symbol): each for each in adjusted} | renamed
        found = _contracts(renamed.keys() - contracts.keys())
        contracts = renamed | contracts | found
    params = parameters_or_unrated(contracts.values(), day)
    return params | {old: params[new.name] for old, new in moved.items()}


def _contracts(names: Collection[Name]) -> dict[Name, Contract]:
    contracts = (Contract(*row) for row in contract_rows(symbol__any={symbol for _, symbol in names}))
    return {name: each for each in contracts if (name := (each.exchange, each.symbol)) in names}


def remembered_quotes(day: Day | None, tokens: Collection[int] | None = None) -> dict[int, Quote]:
    """Returns stored prices of those tokens or of all. Old ones are left out, as their tokens may be reused."""
    rows = models.LastPrice.objects.filter(quoted_us__gte=midnight_us(date_of_rates(day) - _PRICES_LAST))
    chosen = rows if tokens is None else rows.filter(token__any=tokens)
    return {row.token: Quote(row.token, row.quoted_us, 0, row.price) for row in chosen}


def records(kind: type[Record], rows: QuerySet[Any]) -> list[Record]:
    return msgspec.convert(list(rows.values_list(*kind.__struct_fields__)), list[kind])  # type: ignore[valid-type]
