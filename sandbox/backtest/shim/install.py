"""Puts the shim in place."""

import json
import time

from . import hosts
from .clock import SharedClock, WallClock


def install(settings_json: str) -> None:
    """The settings are those that `sandbox.backtest.program` writes."""
    settings = json.loads(settings_json)
    hosts.redirect(settings["url"], settings["tls_port"], settings["certificate"])
    clock = SharedClock(settings["clock_file"])
    WallClock(clock.now_ns).install()
    time.sleep = clock.sleep  # type: ignore[assignment]
