"""The API's side of the views. Whatever Redis cannot answer, Postgres does, through the same layout."""

import contextlib
import secrets
from datetime import date
from functools import cache, lru_cache
from typing import Any, NamedTuple

import msgspec
from redis import RedisError
from redis.commands.core import AsyncScript

from common import database, redis
from orders import selectors
from orders.numbering import PARTITIONS, partition_of
from orders.records import Order, Trade
from orders.rms.core.account import Account, StoredAccount
from orders.views import layout
from risk.kite_format import Summary
from risk.margin.terms import Terms
from risk.money import Assets, Usage
from risk.positions import Position
from risk.terms import Name

_unpack_position = msgspec.msgpack.Decoder(Position).decode
_unpack_assets = msgspec.msgpack.Decoder(Assets).decode
_unpack_usage = msgspec.msgpack.Decoder(Usage).decode


class Built(NamedTuple):
    """An account's whole view, from Postgres."""

    seq: int
    available_paise: int
    parts: list[layout.Fields]


async def portfolio(client_id: str) -> Summary:
    summary = _summary(await _read(client_id, layout.PORTFOLIO))
    if summary.usage.revision == summary.assets.revision:
        return summary
    # The RMS wrote to a view built after a posting that it had yet to hear of. It is about to drop that view.
    return _summary(as_hash((await database.in_reading_thread(build, client_id)).parts[0]))


def _summary(fields: dict[bytes, bytes]) -> Summary:
    positions = [_unpack_position(value) for name, value in fields.items() if name.startswith(layout.POSITION_PREFIX)]
    return Summary(_unpack_assets(fields[layout.BALANCES]), _unpack_usage(fields[layout.USAGE]), positions)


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

    built = await database.in_reading_thread(build, client_id, found.partition(b":")[0] if found else b"")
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


def build(client_id: str, generation: bytes = b"") -> Built:
    with selectors.snapshot():
        stored, account, trading_date = rebuild(client_id, generation, with_finished=True)
        writer = layout.Writer(trading_date)
        events = selectors.events_of([*filter(writer.shows, stored.orders)])
        is_closed = trading_date and trading_date == stored.carried.day
        trades = selectors.trades_on(client_id, trading_date) if trading_date and is_closed else stored.trades
    rebuilt = account.portfolio
    packed = [(event, layout.pack(event)) for event in events]
    parts = writer.parts(rebuilt.usage_in_detail(), rebuilt.positions.values(), packed, trades)
    parts[0] += layout.BALANCES, layout.pack(rebuilt.assets)
    return Built(stored.seq, rebuilt.available_paise, parts)


def rebuild(
    client_id: str, generation: bytes = b"", *, with_finished: bool = False
) -> tuple[StoredAccount, Account, date | None]:
    """The account as its rows give it, and the trading date. Call it inside a snapshot."""
    day = selectors.day_of([partition_of(client_id)])
    stored = selectors.stored_accounts([client_id], day, with_finished=with_finished)[client_id]
    today = selectors.date_of_rates(day)
    terms = _terms_of_generation(generation, today) if generation else {}
    if missing := {name for name in selectors.names_in([stored]) if name not in terms}:
        terms.update(selectors.terms_of(missing, today))
    trading_date = day.trading_date if day else None
    return stored, Account(stored, terms, trading_date), trading_date


@lru_cache(maxsize=PARTITIONS)
def _terms_of_generation(generation: bytes, day: date) -> dict[Name, Terms]:
    """New rates start a new generation, so terms that were read in one serve all of its views."""
    return {}


def as_hash(fields: layout.Fields) -> dict[bytes, bytes]:
    return dict(zip(fields[::2], fields[1::2], strict=True))


async def _run(name: str, *arguments: str | bytes | int) -> Any:
    return await _script(name)(args=[layout.prefix(), *arguments], client=redis.client())


@cache
def _script(name: str) -> AsyncScript:
    return redis.client().register_script(layout.script(name))
