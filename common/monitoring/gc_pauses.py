"""Measures garbage collector pauses."""

import gc
import time

from common.monitoring.latency import LatencyHistogram


def follow() -> None:
    pauses, started_ns = LatencyHistogram("kite_gc_pause_seconds", "Each run of the garbage collector."), 0

    def note(phase: str, _: dict[str, int]) -> None:
        nonlocal started_ns
        if phase == "start":
            started_ns = time.perf_counter_ns()
        else:
            pauses.observe((time.perf_counter_ns() - started_ns) // 1000)

    gc.callbacks.append(note)
