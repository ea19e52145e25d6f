"""Leader election through Postgres: one process owns a job, and the others stand by.

Ownership is an advisory lock on the very connection that writes, so an owner that has lost it cannot commit.
Postgres also ends that connection if it falls silent, which is how a frozen owner gives way to its standby.
"""

import asyncio
import gc
import logging
import os
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

import django.db
import prometheus_client
import psycopg
from django.core.management import CommandError

from common.db import aio
from common.db.connections import AsyncConnection

logger = logging.getLogger(__name__)

HEARTBEAT_S = 0.25
SILENCE_LIMIT_S = 3
RETRY_S = 0.25

Connection = AsyncConnection
Job = Callable[[Connection], Awaitable[None]]

_IS_OWNER = prometheus_client.Gauge("kite_is_owner", "1 while this process serves, and 0 while it stands by.", ["of"])


@asynccontextmanager
async def owning(names: Sequence[str], first: Job | None = None) -> AsyncIterator[Connection]:
    """Wait, as a standby, until all of `names` are ours. The caller must use the connection every HEARTBEAT_S."""
    job = names[0].split()[0]
    is_owner = _IS_OWNER.labels(job)
    async with await aio.connect(f"{job} owner {os.getpid()}") as connection:
        await connection.execute(f"SET idle_session_timeout = '{SILENCE_LIMIT_S}s'")
        await connection.execute(f"SET idle_in_transaction_session_timeout = '{SILENCE_LIMIT_S}s'")
        await connection.execute("SET client_connection_check_interval = '1s'")
        await _refuse_overlap(connection, names)
        if first:
            await first(connection)
        for name in sorted(names):
            await connection.execute("SELECT pg_advisory_lock(%s)", [_number(name)])
        with is_owner.track_inprogress():
            yield connection


async def _refuse_overlap(connection: Connection, names: Sequence[str]) -> None:
    """Raises if another owner or standby has an overlapping but different set, since each could then hold a part."""
    numbers, whole = [_number(name) for name in names], _number(" ".join(sorted(names)))
    await connection.execute("SELECT pg_advisory_lock_shared(each, %s) FROM unnest(%s::int[]) each", [whole, numbers])
    others = await connection.execute(
        "SELECT FROM pg_locks JOIN pg_database ON database = pg_database.oid WHERE datname = current_database()"
        " AND locktype = 'advisory' AND objsubid = 2 AND classid::bigint = ANY(%s) AND objid::bigint <> %s",
        [numbers, whole],
    )
    if others.rowcount:
        raise CommandError("Another process has some of these partitions, but not the same set. Stop it first.")


def _number(name: str) -> int:
    return zlib.crc32(name.encode()) >> 1


async def keep_owning(names: Sequence[str], serve: Job, *, first: Job | None = None) -> None:
    """Runs `serve` as the owner, and starts it again from the stored state after any Postgres error.

    `first` runs before each wait, which may last for days.
    """
    last_trouble = ""
    while True:
        try:
            async with owning(names, first) as connection:
                last_trouble = ""
                await serve(connection)
        except (
            psycopg.OperationalError,
            psycopg.InternalError,
            django.db.OperationalError,
            django.db.InterfaceError,
        ) as error:
            if (trouble := str(error)) != last_trouble:
                logger.warning("Out of service until Postgres is back: %s", trouble)
            last_trouble = trouble
        gc.collect()  # frees the dropped state now, to avoid a long pause once serving again
        await asyncio.sleep(RETRY_S)
