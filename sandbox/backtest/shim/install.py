"""Puts the shim in place."""

import json
import os
import signal
import sys
import time

from . import hosts, waits
from .clock import SharedClock, WallClock
from .scheduler import Scheduler


def install(settings_json: str) -> None:
    """The settings are those that `sandbox.backtest.program` writes. Only a backtest has a `runner`."""
    settings = json.loads(settings_json)
    clock = SharedClock(settings["clock_file"])
    if "runner" in settings:
        ports = settings["tls_port"], int(settings["url"].rpartition(":")[2])
        waits.install(Scheduler(clock, settings["runner"]), ports)
        # The runner ends a program with this signal, and its files must still be flushed.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    else:
        WallClock(clock.now_ns).install()
        time.sleep = clock.sleep  # type: ignore[assignment]
    hosts.redirect(settings["url"], settings["tls_port"], settings["certificate"])
