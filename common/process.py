"""Running one of the broker's long-lived processes."""

import asyncio
import contextlib
import ctypes
import gc
import signal
from collections.abc import Coroutine
from typing import Any

import uvloop


def tune_garbage_collector() -> None:
    """Imported code is never garbage, and the default thresholds would rescan it many times a second under load."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)


def keep_thread_state() -> None:
    """Call in a callback from a C++ thread. Otherwise Python maps and unmaps a stack for each one that follows."""
    ctypes.pythonapi.PyGILState_Ensure()


def serve(main: Coroutine[Any, Any, None]) -> None:
    """Run `main` until it ends, or until SIGINT or SIGTERM cancels it."""

    async def until_signalled() -> None:
        task = asyncio.ensure_future(main)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await task

    tune_garbage_collector()
    uvloop.run(until_signalled())
