"""Compares a restored broker's orders with the exchange's records, and builds the RMS commands that correct them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import NamedTuple

from marketdata.contracts import Contract
from marketdata.venue_records import OrderRecord, TradeRecord
from orders.model.commands import BY_BROKER, Adoption, Fill, Origin, Recover, Report, ReportType, VenueOrderStatus
from orders.model.numbering import id_before_first, is_id_of
from orders.model.records import Order, Trade
from orders.model.states import UNSENT, State
from reconciliation import compare
from risk.vocabulary import Product, Side, products_on
from rms.engine.recovering import FIRST_NEW_REQUEST

_STANDINGS = {
    "OPEN": VenueOrderStatus.LIVE,
    "COMPLETE": VenueOrderStatus.FILLED,
    "CANCELLED": VenueOrderStatus.CANCELLED,
    "REJECTED": VenueOrderStatus.REJECTED,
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
    recoveries: list[Recover]  # the commands that need no decision from staff
    differences: list[str]  # besides the orphans

    @property
    def obstacles(self) -> list[str]:
        return [*(f"Order {each} is to be adopted or cancelled." for each in self.orphans), *self.differences]


class OurRecords(NamedTuple):
    """Our orders and trades for a batch of clients."""

    clients: Collection[str]  # those of them that the broker knows
    orders: Iterable[Order]  # today's, the unfinished, and any other that the exchange names
    trades: Iterable[Trade]  # today's
    contracts: Mapping[int, Contract]  # that the exchange names, by token


def issued_by_rms(records: Iterable[OrderRecord]) -> dict[int, OrderRecord]:
    """Returns the records of the RMS's orders, by id. A dealer terminal's order becomes a break after opening."""
    return {int(record.cl_ord_id): record for record in records if _is_ours(record)}


def compare_orders(
    today: date, ours: OurRecords, their_orders: Mapping[int, OrderRecord], their_trades: Iterable[TradeRecord]
) -> Comparison:
    found, records = Comparison([], [], []), dict(their_orders)
    fills: defaultdict[str, list[TradeRecord]] = defaultdict(list)
    for fill in their_trades:
        fills[fill.cl_ord_id].append(fill)
    booked: defaultdict[int, list[Trade]] = defaultdict(list)
    for trade in ours.trades:
        booked[trade.order_id].append(trade)

    for order in ours.orders:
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
            differences += _stop_differences(order, record) if record and not differences else ()
        if order.state in UNSENT and not (order.is_protecting or differences):
            differences.append(f"Order {order.order_id} is still waiting to be sent.")
        found.differences.extend(differences)
        if differences or (record and order.state is State.OPEN and order.request < FIRST_NEW_REQUEST):
            lesson = _recover(record, its_fills, today) if record else Recover(order.client_id, order.order_id, None)
            found.recoveries.append(lesson)

    for record in records.values():
        orphan = Orphan(record, fills[record.cl_ord_id], ours.contracts.get(record.token))
        if orphan.matters:
            found.orphans.append(orphan)
        elif orphan.contract and record.client in ours.clients:
            found.recoveries.append(adoption_command(orphan, orphan.contract, today, BY_BROKER))
    return found


def adoption_command(
    orphan: Orphan,
    contract: Contract,
    today: date,
    origin: Origin,
    product: Product | None = None,
    *,
    cancels: bool = False,
) -> Recover:
    """Builds the command that adopts an orphan. The product defaults to the venue's first."""
    adoption = Adoption(contract.exchange, contract.symbol, product or products_on(contract.exchange)[0], origin)
    adoption.is_to_cancel = cancels
    return _recover(orphan.record, orphan.trades, today, adoption)


def _stop_differences(order: Order, record: OrderRecord) -> list[str]:
    here, there = [order.trigger, order.disclosed], [record.trigger, record.disclosed]
    message = f"Order {order.order_id} has trigger and disclosed quantity {here} here, and {there} at the exchange."
    return [message] if order.state is State.OPEN and here != there else []


def _is_ours(record: OrderRecord) -> bool:
    name = record.cl_ord_id
    return name.isascii() and name.isdecimal() and len(name) < 19 and is_id_of(int(name), record.client)


def _recover(record: OrderRecord, trades: list[TradeRecord], today: date, adoption: Adoption | None = None) -> Recover:
    order_id = int(record.cl_ord_id)
    terms = (record.order_id, record.quantity, record.price, record.filled)
    report = Report(ReportType.UPDATE, "", record.client, order_id, 0, _STANDINGS[record.status], *terms)
    report.token, report.side = record.token, Side(record.side)
    report.trigger, report.disclosed = record.trigger, record.disclosed
    fills = tuple(Fill(today, each.trade_number, each.quantity, each.price) for each in trades)
    return Recover(record.client, order_id, report, fills, adoption, record.is_waiting)
