"""The triggers process's SQL, all run on the connection that holds its ownership lock."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import date
from typing import Any

import msgspec

from common.db.ownership import Connection
from marketdata.feed.packets import Quote
from notifications.services import Note, insertion
from orders.model.states import State
from triggers import notification_text
from triggers.models import armed_trigger_sql, result
from triggers.notification_text import FiredTrigger
from triggers.trigger_index import ArmedTrigger, Crossing

ROWS_PER_READ = 20_000
PAGES_PER_READ = 100
# A quote further than this from the crossing would misdescribe it.
QUOTE_WITHIN_US = 2_000_000

# Only constants are formatted into these statements.
_ACTIVE = f"""
    SELECT json_agg({armed_trigger_sql("t")} ORDER BY id)::text
    FROM (SELECT * FROM triggers_trigger WHERE status = 'active' AND id > %s ORDER BY id LIMIT {ROWS_PER_READ}) t
"""  # noqa: S608
_TAKE_CHANGES = f"""
    WITH taken AS (
        DELETE FROM triggers_change
        WHERE id = ANY(ARRAY(SELECT id FROM triggers_change ORDER BY id LIMIT {ROWS_PER_READ})) RETURNING *
    ) SELECT json_agg(json_build_array(old, new) ORDER BY id)::text FROM taken
"""  # noqa: S608
_AS_FIRED = """
    SELECT json_agg(fired ORDER BY id)::text FROM (
        SELECT f.id, f.trigger_id, f.version, f.condition, f.at_us, f.price, f.orders, t.uuid, t.client_id, t.name,
            t.token, t.app_id, coalesce(postback_url, '') <> '' AS wants_postbacks, coalesce(algo_id, '') AS algo_id
        FROM chosen f JOIN triggers_trigger t ON t.id = f.trigger_id LEFT JOIN accounts_app app ON app.id = t.app_id
    ) fired
"""
# The row's lock and its version decide a race with an edit, and make a second crossing of it harmless.
_FIRE = f"""
    WITH crossed AS (
        SELECT * FROM ROWS FROM (
            jsonb_to_recordset(%s::jsonb) AS (id int, version int, at_us bigint, price bigint, quote jsonb)
        ) WITH ORDINALITY
    ), won AS (
        UPDATE triggers_trigger t SET status = 'triggered', updated_us = greatest(c.at_us, t.updated_us) FROM crossed c
        WHERE t.id = c.id AND t.version = c.version AND t.status = 'active' AND t.reason = ''
            AND c.at_us <= coalesce(expires_us, c.at_us)
            AND (SELECT is_listed AND token = t.token FROM marketdata_instrument WHERE id = t.instrument_id)
            AND (SELECT is_listed AND token = other_token FROM marketdata_instrument WHERE id = other_id) IS NOT false
        RETURNING c.*, kind, condition, instrument_id, orders, routes, (kind = 'two-leg' AND price >= above)::int AS leg
    ), written AS (
        INSERT INTO triggers_firing
            (trigger_id, version, kind, condition, leg, instrument_id, at_us, price, quote, orders, routes, results)
        SELECT id, version, kind, condition, leg, instrument_id, at_us, price,
            CASE WHEN kind IN ('simple', 'ato') THEN quote END,
            CASE WHEN kind = 'two-leg' THEN jsonb_build_array(orders -> leg) ELSE orders END,
            routes, CASE WHEN kind = 'simple' THEN '[]'::jsonb END
        FROM won ORDER BY ordinality RETURNING *
    ), chosen AS (SELECT * FROM written WHERE kind = 'simple') {_AS_FIRED}
"""  # noqa: S608
_CLAIM = f"""
    WITH first AS (
        SELECT id, jsonb_array_length(orders) AS size FROM triggers_firing
        WHERE results IS NULL AND routes <@ %(routes)s AND at_us >= %(dawn_us)s
            AND (is_sent OR NOT routes && %(halted)s)
        ORDER BY id LIMIT %(orders)s
    ), wave AS (
        SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY id) - size AS ahead FROM first) counted
        WHERE ahead < %(orders)s
    ), chosen AS (
        UPDATE triggers_firing SET is_sent = true WHERE id = ANY(ARRAY(TABLE wave)) RETURNING *
    ) {_AS_FIRED}
"""  # noqa: S608
_OVERDUE = f"""
    WITH chosen AS (
        SELECT * FROM triggers_firing
        WHERE results IS NULL AND (at_us < %(dawn_us)s OR routes && %(routes)s AND at_us < %(before_us)s)
        ORDER BY id LIMIT %(limit)s
    ) {_AS_FIRED}
"""  # noqa: S608
_ORDERS = """
    SELECT key, order_id, state, message FROM unnest(%s::text[], %s::text[]) AS asked (client, key),
    LATERAL (SELECT order_id FROM orders_requestkey WHERE client_id = client AND key = asked.key LIMIT 1) k,
    LATERAL (SELECT state, message FROM orders_order o WHERE o.order_id = k.order_id LIMIT 1) o
"""
_RECORD = """
    UPDATE triggers_firing f SET results = given.results
    FROM jsonb_to_recordset(%s::jsonb) AS given (id bigint, results jsonb) WHERE f.id = given.id
"""
_REARM = """
    WITH undone AS (DELETE FROM triggers_firing WHERE id = ANY(%(ids)s) RETURNING id, trigger_id, at_us)
    UPDATE triggers_trigger t SET status = 'active', version = version + 1, updated_us = %(now_us)s,
        armed_us = greatest(at_us + 1, %(from_us)s), seen_price = CASE WHEN other_id IS NULL THEN seen_price ELSE 0 END,
        other_seen_price = 0
    FROM undone WHERE t.id = trigger_id RETURNING undone.id
"""

LastPrices = dict[int, tuple[int, int]]
Results = list[dict[str, str]]


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


class TriggerRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._turn = asyncio.Lock()  # so that one task's statement never lands in another's transaction

    async def _rows(self, statement: str, parameters: Any = None) -> list[Any]:
        cursor = await self._connection.execute(statement, parameters)
        return await cursor.fetchall() if cursor.description else []

    async def _alone(self, statement: str, parameters: Any = None) -> list[Any]:
        async with self._turn:
            return await self._rows(statement, parameters)

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[list[Note]]:
        """Opens a transaction. Notifications added to the yielded list are committed with it."""
        notes: list[Note] = []
        async with self._turn, self._connection.transaction():
            yield notes
            if notes:
                await self._rows(*insertion(notes))

    async def take_over(self) -> tuple[int, LastPrices]:
        """Returns the tick log checkpoint, and drops the queued changes, which `active` will include."""
        await self._alone("SET jit = off")
        await self._alone("DELETE FROM triggers_change")
        rows = await self._alone("SELECT page, last_prices FROM triggers_progress")
        return (rows[0][0], msgspec.msgpack.decode(rows[0][1], type=LastPrices)) if rows else (0, {})

    async def save_progress(self, page: int, last_prices: LastPrices) -> None:
        await self._alone(
            "INSERT INTO triggers_progress (id, page, last_prices) VALUES (1, %s, %s)"
            " ON CONFLICT (id) DO UPDATE SET page = excluded.page, last_prices = excluded.last_prices",
            [page, msgspec.msgpack.encode(last_prices)],
        )

    async def active(self) -> AsyncIterator[list[ArmedTrigger]]:
        after = 0
        while text := (await self._alone(_ACTIVE, [after]))[0][0]:
            watches = msgspec.json.decode(text, type=list[ArmedTrigger])
            after = watches[-1].id
            yield watches

    async def has_changes(self) -> bool:
        return bool(await self._alone("SELECT 1 FROM triggers_change LIMIT 1"))

    async def changes(self) -> AsyncIterator[list[tuple[ArmedTrigger | None, ArmedTrigger | None]]]:
        """Removes and yields the queued changes, each a trigger's old version and its new."""
        while True:
            ((text,),) = await self._alone(_TAKE_CHANGES)
            changes = msgspec.json.decode(text or "[]", type=list[tuple[ArmedTrigger | None, ArmedTrigger | None]])
            yield changes
            if len(changes) < ROWS_PER_READ:
                return

    async def pages(self, after: int) -> list[tuple[int, bytes]]:
        statement = "SELECT id, moves FROM tape_page WHERE id > %s ORDER BY id LIMIT %s"
        return await self._alone(statement, [after, PAGES_PER_READ])

    async def trading_date(self) -> date | None:
        ((day,),) = await self._alone("SELECT max(trading_date) FROM orders_partition")
        return day if isinstance(day, date) else None

    async def fire(self, crossings: Sequence[Crossing], quotes: Mapping[int, Quote]) -> None:
        """Marks triggers as fired and records their firings. No two crossings may be of the same trigger."""
        rows = []
        for crossing in crossings:
            quote = quotes.get(crossing.token)
            is_of_the_moment = quote and abs(quote.updated_us - crossing.at_us) <= QUOTE_WITHIN_US
            rows.append(crossing._asdict() | {"quote": quote if is_of_the_moment else None})
        async with self._transaction() as notes:
            notes += [
                notification_text.triggered(alert, []) for alert in _fired(await self._rows(_FIRE, [_json(rows)]))
            ]

    async def has_pending(self) -> bool:
        return bool(await self._alone("SELECT id FROM triggers_firing WHERE results IS NULL ORDER BY id LIMIT 1"))

    async def claim(
        self, routes: Collection[str], *, halted: Collection[str], day_start_us: int, orders: int
    ) -> list[FiredTrigger]:
        """Claims today's earliest firings that need only these routes, after which a client cannot recall them.

        On the `halted` routes, it takes only those that have been claimed before.
        """
        parameters = {"routes": list(routes), "halted": list(halted), "dawn_us": day_start_us, "orders": orders}
        return _fired(await self._alone(_CLAIM, parameters))

    async def overdue(
        self, routes: Collection[str], *, before_us: int, day_start_us: int, limit: int
    ) -> list[FiredTrigger]:
        """Returns firings that have waited for these routes since `before_us`, or for anything since an earlier day."""
        parameters = {"routes": list(routes), "before_us": before_us, "dawn_us": day_start_us, "limit": limit}
        return _fired(await self._alone(_OVERDUE, parameters))

    async def placed(self, firings: Sequence[FiredTrigger]) -> dict[str, dict[str, str]]:
        """Returns the result of each order that the RMS has committed, by its key."""
        clients = [fired.client_id for fired in firings for _ in fired.orders]
        rows = await self._alone(_ORDERS, [clients, [key for fired in firings for key in fired.keys]])
        return {
            key: result("failed", order_id, message)
            if state in (State.REJECTED, State.NOT_PLACED)
            else result("success", order_id)
            for key, order_id, state, message in rows
        }

    async def record(self, outcomes: Sequence[tuple[FiredTrigger, Results]]) -> None:
        async with self._transaction() as notes:
            rows = [{"id": fired.id, "results": results} for fired, results in outcomes]
            await self._rows(_RECORD, [_json(rows)])
            notes += [notification_text.triggered(fired, results) for fired, results in outcomes]

    async def rearm(self, firings: Sequence[FiredTrigger], *, now_us: int, from_us: int) -> None:
        parameters = {"ids": [fired.id for fired in firings], "now_us": now_us, "from_us": from_us}
        async with self._transaction() as notes:
            undone = {firing_id for (firing_id,) in await self._rows(_REARM, parameters)}
            notes += [notification_text.lapsed(fired) for fired in firings if fired.id in undone]


def _fired(rows: list[Any]) -> list[FiredTrigger]:
    return msgspec.json.decode(rows[0][0] or "[]", type=list[FiredTrigger])
