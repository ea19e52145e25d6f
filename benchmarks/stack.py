"""A demo to measure, and what its processes cost."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import django
import psutil

from sandbox.demo.background import Stack, environment_for, started
from sandbox.demo.throttle import FAST_LINES


@contextlib.contextmanager
def demo_with_django(*arguments: str) -> Iterator[Stack]:
    """Starts a demo with fast lines, by default of a still market, and points this process's Django at it."""
    arguments = arguments or ("--still",)
    with (
        tempfile.TemporaryDirectory(prefix="kite-bench-") as folder,
        started(Path(folder), *arguments, variables=FAST_LINES) as stack,
    ):
        environment = environment_for(stack.folder) | {"DJANGO_SETTINGS_MODULE": "kite.settings"}
        os.environ.clear()
        os.environ.update(environment)
        django.setup()
        yield stack


def cpu_seconds(stack: Stack) -> dict[str, float]:
    used = {"load generator": time.process_time()}
    return used | {each.stem: cpu_seconds_of(stack.pid(each.stem)) for each in sorted(stack.folder.glob("pids/*.pid"))}


def cpu_seconds_of(process_id: int) -> float:
    """With its children."""
    parent = psutil.Process(process_id)
    used = sum(parent.cpu_times()[:4])
    for child in parent.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            used += sum(child.cpu_times()[:2])
    return used
