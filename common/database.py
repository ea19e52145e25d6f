"""Postgres from an event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

import psycopg
from django.db import Error, connection

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Each thread keeps its own connection, so this also bounds a process's connections.
_threads = ThreadPoolExecutor(max_workers=4, thread_name_prefix="database")


async def in_thread(function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
    """Run ORM code without stalling the loop. Raises `django.db.Error` if Postgres cannot be reached."""

    def run() -> Result:
        try:
            return function(*args, **kwargs)
        except Error:
            connection.close()
            raise

    return await asyncio.get_running_loop().run_in_executor(_threads, run)


async def connect(purpose: str) -> psycopg.AsyncConnection[Any]:
    """A connection of the caller's own, in autocommit, for advisory locks, LISTEN and the order path's writes."""
    parameters = connection.get_connection_params()
    del parameters["cursor_factory"], parameters["context"], parameters["prepare_threshold"]
    return await psycopg.AsyncConnection.connect(**parameters, autocommit=True, application_name=f"kite {purpose}")
