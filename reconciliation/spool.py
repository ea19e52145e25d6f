"""Spools the exchange's records to disk by client, so that a day of any size can be compared in batches."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator

import msgspec

from marketdata.venue_records import OrderRecord, TradeRecord, VenueRecords

CLIENTS_AT_ONCE = 500
ORDERS_AT_ONCE = 10_000

_TABLES = """
    CREATE TABLE orders (client, page, record);
    CREATE TABLE trades (client, record);
    CREATE TABLE clients (client, orders);
"""
# Made last, by sorting: kept up row by row, they would cost a write to the disk for each.
_INDEXES = """
    CREATE INDEX orders_of ON orders (client, page, record);
    CREATE INDEX trades_of ON trades (client, record);
"""
_SIZES = """
    SELECT client, max(size) FROM (
        SELECT client, count(*) AS size FROM orders GROUP BY client UNION ALL SELECT client, orders FROM clients
    ) GROUP BY client
"""
_encode = msgspec.msgpack.encode
_decode_order = msgspec.msgpack.Decoder(OrderRecord).decode
_decode_trade = msgspec.msgpack.Decoder(TradeRecord).decode


class Spool:
    def __init__(self) -> None:
        self._file = sqlite3.connect("")  # a temporary one, gone when it is closed
        self._file.executescript(_TABLES)

    def close(self) -> None:
        self._file.close()

    def fill(self, pages: Iterable[VenueRecords]) -> None:
        for number, page in enumerate(pages):
            orders = ((each.client, number, _encode(each)) for each in page.orders)
            self._file.executemany("INSERT INTO orders VALUES (?, ?, ?)", orders)
            self._file.executemany("INSERT INTO trades VALUES (?, ?)", ((t.client, _encode(t)) for t in page.trades))
        self._file.executescript(_INDEXES)

    def add_clients(self, order_counts: Iterable[tuple[str, int]]) -> None:
        """Adds our own clients with their order counts, since the exchange may have no record of them."""
        self._file.executemany("INSERT INTO clients VALUES (?, ?)", order_counts)

    def batches(self, only: Collection[str] | None) -> Iterator[list[str]]:
        """Yields batches of client ids, limited in both clients and orders."""
        batch: list[str] = []
        orders = 0
        for client_id, count in self._file.execute(_SIZES):
            if only is None or client_id in only:
                batch.append(client_id)
                orders += count
            if len(batch) >= CLIENTS_AT_ONCE or orders >= ORDERS_AT_ONCE:
                yield batch
                batch, orders = [], 0
        if batch:
            yield batch

    def records_of(self, client_id: str) -> VenueRecords:
        """Returns a client's trades, and the latest record of each of its orders."""
        orders = self._file.execute("SELECT record FROM orders WHERE client = ? ORDER BY page", [client_id])
        trades = self._file.execute("SELECT record FROM trades WHERE client = ?", [client_id])
        latest = {order.cl_ord_id: order for (each,) in orders for order in [_decode_order(each)]}
        return VenueRecords(list(latest.values()), [_decode_trade(each) for (each,) in trades])
