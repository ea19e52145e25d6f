"""The API's side of the views. Whatever Redis cannot answer, Postgres does, through the same layout."""

import contextlib
import secrets
from functools import cache
from typing import Any, NamedTuple

import msgspec
from redis import RedisError
from redis.commands.core import AsyncScript

from common import database, redis
from ledger.balances import Balances
from orders import selectors
from orders.numbering import partition_of
from orders.records import Order, Trade
from orders.rms.core.account import Account
from orders.views import layout
from risk.portfolio import Portfolio
from risk.positions import Position

_unpack_position = msgspec.msgpack.Decoder(Position).decode
_unpack_balances = msgspec.msgpack.Decoder(Balances).decode


class Built(NamedTuple):
    """An account's whole view, from Postgres."""

    seq: int
    available_paise: int
    parts: list[layout.Fields]


async def portfolio(client_id: str) -> Portfolio:
    fields = await _read(client_id, layout.PORTFOLIO)
    positions = [_unpack_position(value) for name, value in fields.items() if name.startswith(layout.POSITION_PREFIX)]
    return Portfolio(_unpack_balances(fields[layout.BALANCES]), positions)


async def orders(client_id: str) -> list[Order]:
    """Today's, oldest first."""
    return [
        layout.unpack_order(order) for name, order in sorted((await _read(client_id, layout.ORDERS)).items()) if name
    ]


async def trades(client_id: str, order_id: int | None = None) -> list[Trade]:
    ending = b"" if order_id is None else b":%d" % order_id
    fields = await _read(client_id, layout.TRADES)
    return [layout.unpack_trade(trade) for name, trade in sorted(fields.items()) if name and name.endswith(ending)]


async def history(client_id: str, order_id: int) -> list[Order]:
    """Empty unless it is one of this client's orders of today."""
    fields = await _read(client_id, layout.HISTORY, order_id)
    return [layout.unpack_order(event) for name, event in fields.items() if name.startswith(b"%d:" % order_id)]


async def _read(client_id: str, part: str, order_id: int = 0) -> dict[bytes, bytes]:
    found = None
    with contextlib.suppress(RedisError):
        found = await _run("read", client_id, partition_of(client_id), part, order_id, secrets.token_hex(8))
    if isinstance(found, list):
        return as_hash(found)

    built = await database.in_reading_thread(build, client_id)
    if found:
        with contextlib.suppress(RedisError):
            await _run("install", client_id, found, built.seq, layout.for_script(built.parts))
    return as_hash(built.parts[layout.PARTS.index(part)])


async def whole_part(client_id: str, part: str) -> dict[bytes, bytes] | None:
    """All that Redis would serve of one part, or None if it would serve nothing."""
    name = f"{layout.prefix()}{client_id}:"
    async with redis.client().pipeline() as pipeline:
        pipeline.get(f"{layout.prefix()}lease:{partition_of(client_id)}")
        pipeline.hmget(name + layout.PORTFOLIO, ["generation", "balances"])
        pipeline.hgetall(name + part)
        lease, (generation, balances), fields = await pipeline.execute()
    if not (lease and lease == generation and balances and b"" in fields):
        return None
    return {name: value for name, value in fields.items() if name not in layout.BOOKKEEPING}


def build(client_id: str) -> Built:
    with selectors.snapshot():
        day = selectors.day_of([partition_of(client_id)])
        stored = selectors.stored_accounts([client_id], day, with_finished=True)[client_id]
        writer = layout.Writer(trading_date := day.trading_date if day else None)
        contracts, events = (
            selectors.contracts_of([stored]),
            selectors.events_of([*filter(writer.shows, stored.orders)]),
        )
    rebuilt = Account(stored, contracts, trading_date).portfolio
    packed = [(event, layout.pack(event)) for event in events]
    parts = writer.parts(rebuilt.positions.values(), packed, stored.trades)
    parts[0] += layout.BALANCES, layout.pack(stored.balances)
    return Built(stored.seq, rebuilt.available_paise, parts)


def as_hash(fields: layout.Fields) -> dict[bytes, bytes]:
    return dict(zip(fields[::2], fields[1::2], strict=True))


async def _run(name: str, *arguments: str | bytes | int) -> Any:
    return await _script(name)(args=[layout.prefix(), *arguments], client=redis.client())


@cache
def _script(name: str) -> AsyncScript:
    return redis.client().register_script(layout.script(name))
