"""The API's side of the views. Whatever Redis cannot answer, Postgres does, through the same layout."""

import contextlib
import secrets
from collections.abc import Awaitable
from datetime import date
from functools import cache, lru_cache
from typing import Any, NamedTuple

from redis import RedisError
from redis.commands.core import AsyncScript

from common import database, redis
from common.rounds import Rounds
from common.shelf import Shelf
from orders import selectors
from orders.numbering import PARTITIONS, partition_of
from orders.records import Order
from orders.rms.core.account import Account, StoredAccount
from orders.views import copies, layout
from risk.kite_format import Summary
from risk.margin.terms import Terms
from risk.terms import Name

MAX_KEPT_BYTES = 256 * 1024 * 1024

Question = tuple[str, str, int]  # the client, the part, and for a history the order
Found = copies.Copy | bytes | None  # a current copy; a ticket to build the view with; or nothing to be trusted

_COPIES = {
    layout.PORTFOLIO: copies.Portfolio,
    layout.ORDERS: copies.OrderBook,
    layout.HISTORY: copies.History,
    layout.TRADES: copies.TradeBook,
}
_NO_COPY = copies.Copy()
_UNTRUSTED, _UNCHANGED = 0, 1
_kept: Shelf[Question, copies.Copy] = Shelf(MAX_KEPT_BYTES)


class Built(NamedTuple):
    """An account's whole view, from Postgres."""

    seq: int
    available_paise: int
    parts: list[layout.Fields]


async def standing(client_id: str) -> copies.Standing:
    now: copies.Standing = (await _read(client_id, layout.PORTFOLIO)).now
    if now.summary.usage.revision == now.summary.assets.revision:
        return now
    # The RMS wrote to a view built after a posting that it had yet to hear of. It is about to drop that view.
    return copies.Standing(as_hash((await database.in_reading_thread(build, client_id)).parts[0]))


async def portfolio(client_id: str) -> Summary:
    """Other requests share it, so it must not be changed."""
    return (await standing(client_id)).summary


def orders(client_id: str) -> Awaitable[copies.OrderBook]:
    """Today's, oldest first."""
    return _read(client_id, layout.ORDERS)


def trades(client_id: str) -> Awaitable[copies.TradeBook]:
    return _read(client_id, layout.TRADES)


async def history(client_id: str, order_id: int) -> list[Order]:
    """Empty unless it is one of this client's orders of today."""
    fields = (await _read(client_id, layout.HISTORY, order_id)).fields
    return [layout.unpack_order(event) for name, event in fields.items() if name.startswith(b"%d:" % order_id)]


async def _read(client_id: str, part: str, order_id: int = 0) -> Any:
    """Every read asks Redis, after it has arrived, whether the copy here is current."""
    question = client_id, part, order_id
    try:
        found = (await _rounds.ask(question))[question]
    except RedisError:
        found = None
    if isinstance(found, copies.Copy):
        return found

    built = await database.in_reading_thread(build, client_id, found.partition(b":")[0] if found else b"")
    if found:
        with contextlib.suppress(RedisError):
            await _run("install", client_id, found, built.seq, layout.for_script(built.parts))
    copy = _COPIES[part]()
    copy.take(as_hash(built.parts[layout.PARTS.index(part)]))
    return copy


async def _fetch(questions: set[Question]) -> dict[Question, Found]:
    found: dict[Question, Found] = {}
    left = [(question, _kept.get(question, _NO_COPY)) for question in questions]
    while left:
        asked = [
            (client_id, partition_of(client_id), part, str(order_id), copy.ticket, copy.seq)
            for (client_id, part, order_id), copy in left
        ]
        answers = await _run("read", layout.for_script(asked), secrets.token_hex(8))
        for (question, copy), answer in zip(left, answers, strict=False):
            if answer == _UNCHANGED:
                found[question] = copy
            elif isinstance(answer, list):
                found[question] = _brought_up(question, copy, *answer)
            else:
                found[question] = None if answer == _UNTRUSTED else answer
        del left[: len(answers)]
    return found


def _brought_up(question: Question, copy: copies.Copy, ticket: bytes, seq: bytes, fields: layout.Fields) -> copies.Copy:
    part = question[1]
    # A view's rows only grow, unless Redis has gone back to an earlier state.
    if ticket != copy.ticket or int(seq) < int(copy.seq):
        copy = _COPIES[part]()
    copy.take(as_hash(fields))
    copy.ticket, copy.seq = ticket, seq
    if part != layout.HISTORY:
        _kept.put(question, copy, copy.size + 1000)
    return copy


_rounds = Rounds(_fetch)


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
