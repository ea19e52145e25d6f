"""Helpers for running the broker's long-lived processes."""

import asyncio
import ctypes
import gc
import signal
from collections.abc import Coroutine
from typing import Any

import uvloop

from common.monitoring import loop_heartbeat


def tune_garbage_collector() -> None:
    """Freezes imported code and raises the thresholds. The defaults would rescan it many times a second under load."""
    gc.freeze()
    gc.set_threshold(10_000, 2, 2000)  # a middle collection stays short, and a full one rare


def keep_thread_state() -> None:
    """Keeps a C++ thread's Python state. Call it in a callback, or each later one maps and unmaps a stack."""
    ctypes.pythonapi.PyGILState_Ensure()


async def until_one_ends(*jobs: Coroutine[Any, Any, object]) -> None:
    """Run `jobs` together. When one ends or fails, end the others, and raise its error if it had one.

    A TaskGroup cancels only once, and would wait for ever: in Python 3.11 `wait_for`, which the Redis client uses,
    swallows a cancellation that arrives together with its result.
    """
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        while running := [task for task in tasks if task.cancel()]:
            await asyncio.wait(running, timeout=0.1)
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in ended:
        task.result()


def serve(main: Coroutine[Any, Any, None]) -> None:
    """Run `main` until it ends, or until SIGINT or SIGTERM."""

    async def until_signalled() -> None:
        signalled = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
        await until_one_ends(main, signalled.wait(), loop_heartbeat.keep_beating())

    tune_garbage_collector()
    uvloop.run(until_signalled())
