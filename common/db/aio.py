"""Access to Postgres from an event loop."""

import asyncio
import select
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from django.db import connection

from common.db.connections import AsyncConnection

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Each thread keeps its own connection, so these also bound a process's connections.
_threads = ThreadPoolExecutor(max_workers=3, thread_name_prefix="database")
_reading_threads = ThreadPoolExecutor(max_workers=2, thread_name_prefix="reading")


async def in_thread(function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
    """Run ORM code without stalling the loop. Raises `django.db.Error` if Postgres cannot be reached."""
    return await _run_on(_threads, partial(function, *args, **kwargs))


async def in_reading_thread(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Like `in_thread`, on a separate pool, so that a flood of clients' reads cannot delay orders' look-ups."""
    return await _run_on(_reading_threads, partial(function, *args, **kwargs))


async def _run_on(threads: ThreadPoolExecutor, function: Callable[[], Result]) -> Result:
    def run() -> Result:
        drop_dead_connection()
        return function()

    return await asyncio.get_running_loop().run_in_executor(threads, run)


def drop_dead_connection() -> None:
    """Closes this thread's connection if it is dead, as after a Postgres restart. A live one has nothing to read."""
    if connection.connection is not None and not connection.connection.closed:
        readiness = select.poll()
        readiness.register(connection.connection.fileno(), select.POLLIN)
        if not readiness.poll(0):
            return
    connection.close()


async def connect(purpose: str) -> AsyncConnection:
    """Opens a dedicated autocommit connection, for advisory locks, LISTEN and the order path's writes."""
    parameters = connection.get_connection_params()
    del parameters["cursor_factory"], parameters["context"], parameters["prepare_threshold"]
    return await AsyncConnection.to_primary(parameters | {"autocommit": True, "application_name": f"kite {purpose}"})
