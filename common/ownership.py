"""One owner at a time, decided by Postgres.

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
from typing import Any

import django.db
import psycopg

from common import database

logger = logging.getLogger(__name__)

HEARTBEAT_S = 0.25
SILENCE_LIMIT_S = 3
RETRY_S = 0.25

Connection = psycopg.AsyncConnection[Any]


@asynccontextmanager
async def owning(names: Sequence[str]) -> AsyncIterator[Connection]:
    """Wait, as a standby, until all of `names` are ours. The caller must use the connection every HEARTBEAT_S."""
    async with await database.connect(f"{names[0].split()[0]} owner {os.getpid()}") as connection:
        await connection.execute(f"SET idle_session_timeout = '{SILENCE_LIMIT_S}s'")
        await connection.execute(f"SET idle_in_transaction_session_timeout = '{SILENCE_LIMIT_S}s'")
        await connection.execute("SET client_connection_check_interval = '1s'")
        for name in sorted(names):
            await connection.execute("SELECT pg_advisory_lock(%s)", [zlib.crc32(name.encode())])
        yield connection


async def keep_owning(names: Sequence[str], serve: Callable[[Connection], Awaitable[None]]) -> None:
    """Serve as the owner, and after any trouble with Postgres start again from what it holds."""
    last_trouble = ""
    while True:
        try:
            async with owning(names) as connection:
                last_trouble = ""
                await serve(connection)
        except* (
            psycopg.OperationalError,
            psycopg.InternalError,
            django.db.OperationalError,
            django.db.InterfaceError,
        ) as group:
            if (trouble := str(group.exceptions[0])) != last_trouble:
                logger.warning("Out of service until Postgres is back: %s", trouble)
            last_trouble = trouble
        gc.collect()  # the state just dropped, now rather than as a long pause once we are serving again
        await asyncio.sleep(RETRY_S)
