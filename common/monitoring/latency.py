"""A Prometheus histogram for the order path. The library's own takes a lock and scans its buckets one by one."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

from prometheus_client import REGISTRY
from prometheus_client.core import HistogramMetricFamily

from common.clock import SECOND_US

# From 1 ms to 10 s, each about a quarter above the last. One more bucket holds all that is slower.
_STEPS = (100, 125, 160, 200, 250, 320, 400, 500, 640, 800)
BOUNDS_US = (*(step * 10**power for power in range(1, 5) for step in _STEPS), 10 * SECOND_US)
_LABELS = (*(str(bound / SECOND_US) for bound in BOUNDS_US), "+Inf")


class LatencyHistogram:
    """A lock-free latency histogram. Only one thread may call `observe`."""

    def __init__(self, name: str, documentation: str) -> None:
        self._name, self._documentation = name, documentation
        self._counts = [0] * len(_LABELS)
        self._total_us = 0
        REGISTRY.register(self)

    def observe(self, elapsed_us: int) -> None:
        self._counts[bisect_left(BOUNDS_US, elapsed_us)] += 1
        self._total_us += elapsed_us

    def collect(self) -> Iterator[HistogramMetricFamily]:
        buckets = list(zip(_LABELS, accumulate(self._counts), strict=True))
        yield HistogramMetricFamily(self._name, self._documentation, buckets, self._total_us / SECOND_US)


def bucket_of(label: str) -> int:
    return _LABELS.index(label)


def percentile_ms(counts: Sequence[int], percent: float) -> float | None:
    """Estimates a percentile from bucket counts as Prometheus does, by interpolating inside the bucket."""
    rank = sum(counts) * percent / 100
    if not rank:
        return None
    totals = list(accumulate(counts))
    bucket = bisect_left(totals, rank)
    if bucket == len(BOUNDS_US):
        return BOUNDS_US[-1] / 1000
    low_us = BOUNDS_US[bucket - 1] if bucket else 0
    share = 1 - (totals[bucket] - rank) / counts[bucket]
    return round((low_us + (BOUNDS_US[bucket] - low_us) * share) / 1000, 1)
