"""Stores the gateway's sequence numbers and drop-copy fills in Postgres."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec

from common.db.ownership import Connection
from orders.gateway.relay import DropCopyFill

# More than a line can send before its next heartbeat either commits or ends the session.
RESERVED_SEQS = 100_000


class Sequences(NamedTuple):
    sender: int  # the next number to send
    target: int  # the next to expect
    must_reset: bool


class Progress(msgspec.Struct):
    name: str
    sender: int
    target: int
    must_reset: bool
    is_level: bool


async def reserve(connection: Connection, name: str) -> Sequences:
    """Reserves a block of sequence numbers above any that an earlier gateway may have used."""
    cursor = await connection.execute(
        """
        INSERT INTO orders_line AS line (name, reserved_sender_seq, next_target_seq, is_level)
        VALUES (%(name)s, 1 + %(block)s, 1, false) ON CONFLICT (name)
        DO UPDATE SET reserved_sender_seq = line.reserved_sender_seq + %(block)s, is_level = false
        RETURNING reserved_sender_seq - %(block)s, next_target_seq, must_reset
        """,
        {"name": name, "block": RESERVED_SEQS},
    )
    (row,) = await cursor.fetchall()
    return Sequences(1, 1, True) if row[2] else Sequences(*row)


async def save(
    connection: Connection, lines: Iterable[Progress], copies: Collection[DropCopyFill]
) -> list[tuple[str, int]]:
    """Stores positions and drop copies in one commit, so neither is ahead. Returns each partition's owner."""
    for trade_date in {copy.trade_date for copy in copies}:
        await connection.execute("SELECT orders_make_day_tables(%s)", [trade_date])
    cursor = await connection.execute(
        """
        WITH copies AS (
            INSERT INTO orders_dropcopy
                (trade_date, exchange, token, trade_number, side, client_id, order_id, quantity, price, message)
            SELECT trade_date, exchange, token, trade_number, side, client_id, order_id, quantity, price, message
            FROM json_populate_recordset(NULL::orders_dropcopy, %(copies)s::json) ON CONFLICT DO NOTHING
        ), lines AS (
            UPDATE orders_line AS line SET reserved_sender_seq = new.sender + %(block)s, next_target_seq = new.target,
                must_reset = new.must_reset, is_level = new.is_level, heartbeat_at = now()
            FROM json_to_recordset(%(lines)s::json)
                AS new (name text, sender bigint, target bigint, must_reset bool, is_level bool)
            WHERE line.name = new.name
        )
        SELECT address, number FROM orders_partition WHERE address <> ''
        """,
        {"copies": _json(copies), "lines": _json(list(lines)), "block": RESERVED_SEQS},
    )
    return await cursor.fetchall()


def _json(rows: object) -> str:
    return msgspec.json.encode(rows).decode()
