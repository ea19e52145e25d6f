"""The RMS's Prometheus metrics: what it has committed, and what it is waiting for."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import prometheus_client
from prometheus_client.core import GaugeMetricFamily

from common.clock import SECOND_US, real_time_us
from common.monitoring.latency import LatencyHistogram
from orders.model.states import Event, State
from rms.engine.engine_state import Batch
from rms.engine.routing import Lane, Router

GAUGE_EVERY_US = SECOND_US // 4
GAUGES_LAST_US = 2 * SECOND_US

_ORDERS = prometheus_client.Counter("kite_orders", "Orders placed, rejected ones included.")
_REJECTIONS = prometheus_client.Counter("kite_rejections", "Orders rejected, by reason.", ["code"])
_ACKNOWLEDGEMENT = LatencyHistogram(
    "kite_acknowledgement_seconds", "From an order's arrival to the exchange's acceptance."
)
_COMMIT = LatencyHistogram("kite_commit_seconds", "The time that Postgres takes over a batch.")
_REFUSED = (State.REJECTED, State.NOT_PLACED)


class _Gauges:
    """The router's gauges. They are sampled on the event loop, the only safe place to read it. A standby has none."""

    def __init__(self) -> None:
        self.taken_us = 0
        self._families: list[GaugeMetricFamily] = []

    def take(self, router: Router, now_us: int) -> None:
        awaited = router.awaited()
        unknown_us = [now_us - order.requested_us for order in awaited if order.state is State.UNKNOWN]
        in_flight = GaugeMetricFamily("kite_in_flight", "Requests that await the exchange's answer.", labels=["line"])
        for line, count in Counter(order.line for order in awaited).items():
            in_flight.add_metric([line], count)
        queued = GaugeMetricFamily("kite_queued", "Requests that wait for room on a line.", labels=["lane"])
        for lane, depth in zip(Lane, router.lane_depths(), strict=True):
            queued.add_metric([lane.name.lower()], depth)
        oldest_s = max(unknown_us, default=0) / SECOND_US
        self.taken_us = real_time_us()
        self._families = [
            in_flight,
            queued,
            GaugeMetricFamily("kite_unknown_orders", "Orders whose fate the exchange has not told.", len(unknown_us)),
            GaugeMetricFamily("kite_oldest_unknown_seconds", "The age of the oldest of those.", oldest_s),
        ]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if real_time_us() < self.taken_us + GAUGES_LAST_US:
            yield from self._families


_GAUGES = _Gauges()
prometheus_client.REGISTRY.register(_GAUGES)


class BatchStats(NamedTuple):
    """The counts of one batch."""

    has_changes: bool
    placed: int
    accepted_us: list[int]  # when each of those orders had arrived
    rejections: list[str]


def tally(batch: Batch) -> BatchStats:
    placed, accepted, accepted_us, rejections = 0, Event.ACCEPTED, [], []
    for change in batch.changes.values():
        for order in change.events:
            if order.version == 1:
                placed += 1
            if order.event is accepted:
                accepted_us.append(order.requested_us)
            elif order.code and order.state in _REFUSED:
                rejections.append(order.code)
    return BatchStats(bool(batch.changes), placed, accepted_us, rejections)


def count(committed: BatchStats, router: Router, commit_s: float, now_us: int) -> None:
    """`now_us` is by the engine's clock."""
    for requested_us in committed.accepted_us:
        _ACKNOWLEDGEMENT.observe(now_us - requested_us)
    for code in committed.rejections:
        _REJECTIONS.labels(code).inc()
    if committed.has_changes:
        _ORDERS.inc(committed.placed)
        _COMMIT.observe(round(commit_s * SECOND_US))
    if real_time_us() >= _GAUGES.taken_us + GAUGE_EVERY_US:
        _GAUGES.take(router, now_us)
