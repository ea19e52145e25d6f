"""The broker's health in one second, and the functions that decide whether trading is stopped or slow."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from common.monitoring.latency import BOUNDS_US, bucket_of, percentile_ms
from common.monitoring.metrics_server import Sample

SLOW_MS = 1000
STALE_PRICES_S = 1.2
OVERDUE_UNKNOWN_S = 30

DOWN, UP, OWNER, STANDBY = "down", "up", "owner", "standby"

# A latency histogram: the count in each bucket of `common.monitoring.latency`. Empty buckets are left out.
LatencyHistogram = dict[int, int]


class RmsReading(msgspec.Struct):
    """The RMS process that last owned a set of partitions."""

    partitions: list[int]
    epoch: int
    answer_ms: float | None  # None if it did not answer within SLOW_MS


class FixSessionReading(msgspec.Struct):
    is_level: bool
    cap: int  # 0 for a drop copy
    in_flight: int = 0


class Reading(msgspec.Struct, kw_only=True, omit_defaults=True):
    at: int  # real time, in Unix seconds
    span_s: int = 1  # since the reading before, which the counts cover
    is_open: bool = False  # some venue is trading
    orders: int = 0
    placement: LatencyHistogram = {}
    acknowledgement: LatencyHistogram = {}
    rejections: dict[str, int] = {}
    queued: dict[str, int] = {}
    unknown: int = 0
    oldest_unknown_s: float = 0
    sockets: int = 0
    slow_closes: int = 0
    price_age_s: float = 0
    outbox_lag_s: float = 0
    order_breaks: int = 0  # open ones
    degradation: str = "NORMAL"
    processes: dict[str, str] = {}  # Postgres and Redis too
    restarted: list[str] = []
    owners: list[RmsReading] = []
    lines: dict[str, FixSessionReading] = {}
    unreachable: list[str] = []  # venues
    conditions: dict[str, str] = {}  # what keeps some or all accounts from opening positions: a sentence, by code
    is_unwatched: bool = False  # made up afterwards, for a time when nothing ran


class Scrape:
    """One process's metrics."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self._values: dict[str, dict[str, float]] = {}
        for name, labels, value in samples:
            self._values.setdefault(name, {})[",".join(labels.values())] = value

    def by_label(self, name: str) -> dict[str, float]:
        return self._values.get(name, {})

    def value(self, name: str) -> float:
        return sum(self.by_label(name).values())

    def is_same_process(self, other: "Scrape") -> bool:
        return self.value("process_start_time_seconds") == other.value("process_start_time_seconds")

    @property
    def role(self) -> str:
        owned = self.by_label("kite_is_owner") | self.by_label("kite_is_feed_owner")
        return UP if not owned else OWNER if any(owned.values()) else STANDBY


def take_metrics(reading: Reading, scrapes: Mapping[str, Scrape | None], earlier: Mapping[str, Scrape]) -> None:
    """Fills in a reading from scraped metrics.

    Counters are compared with `earlier`, each process's previous scrape, so a process's first scrape adds no counts.
    """
    now = {name: scrape for name, scrape in scrapes.items() if scrape is not None}

    def growth(metric: str) -> Counter[str]:
        grown: Counter[str] = Counter()
        for name in now.keys() & earlier.keys():
            before = earlier[name].by_label(metric) if name not in reading.restarted else {}
            grown.update({key: round(value - before.get(key, 0)) for key, value in now[name].by_label(metric).items()})
        return grown

    def total(metric: str) -> Counter[str]:
        return sum(
            (Counter({k: round(v) for k, v in each.by_label(metric).items()}) for each in now.values()), Counter()
        )

    def worst(metric: str) -> float:
        return round(max((scrape.value(metric) for scrape in now.values()), default=0), 2)

    reading.processes |= {name: DOWN if scrape is None else scrape.role for name, scrape in scrapes.items()}
    reading.restarted = sorted(
        name for name in now.keys() & earlier.keys() if not now[name].is_same_process(earlier[name])
    )
    reading.orders = growth("kite_orders_total").total()
    reading.placement = _times(growth("kite_placement_seconds_bucket"))
    reading.acknowledgement = _times(growth("kite_acknowledgement_seconds_bucket"))
    reading.rejections = dict(growth("kite_rejections_total") + growth("kite_refusals_total"))
    reading.queued = dict(total("kite_queued"))
    reading.unknown = total("kite_unknown_orders").total()
    reading.oldest_unknown_s = worst("kite_oldest_unknown_seconds")
    reading.sockets = total("kite_sockets").total()
    reading.slow_closes = growth("kite_slow_reader_closes_total").total()
    reading.price_age_s = max(reading.price_age_s, worst("kite_feed_silence_seconds"), worst("kite_price_age_seconds"))
    for name, count in total("kite_in_flight").items():
        if name in reading.lines:
            reading.lines[name].in_flight = count


def merged_conditions(sources: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Merges each source's close-only messages by code, dropping duplicates."""
    sentences: dict[str, dict[str, None]] = {}
    for source in sources:
        for code, sentence in source.items():
            sentences.setdefault(code, {})[sentence] = None
    return {code: " ".join(each) for code, each in sorted(sentences.items())}


def _times(cumulative: Mapping[str, int]) -> LatencyHistogram:
    totals = sorted((bucket_of(label), count) for label, count in cumulative.items())
    befores = [0, *(count for _, count in totals)]
    return {bucket: count - before for (bucket, count), before in zip(totals, befores, strict=False) if count > before}


def percentile(times: LatencyHistogram, percent: float) -> float | None:
    return percentile_ms([times.get(bucket, 0) for bucket in range(len(BOUNDS_US) + 1)], percent)


def stoppages(reading: Reading) -> list[str]:
    """The reasons why clients could not trade, if any."""
    if reading.is_unwatched:
        return ["Nothing was running"]
    causes = [f"The RMS of {_name(owner)} is not answering" for owner in reading.owners if owner.answer_ms is None]
    if reading.processes.get("postgres") == DOWN:
        causes.append("Postgres cannot be reached")
    causes += [f"No {kind} process is answering" for kind in ("api", "web") if _is_all_down(reading, kind)]
    if reading.unreachable:
        causes.append(f"No line reaches {', '.join(reading.unreachable)}")
    if "RESTORING" in reading.conditions:
        causes.append("The broker is halted after a restore")
    return causes


def slowdowns(reading: Reading) -> list[str]:
    """The ways in which trading was slow, if any."""
    causes = []
    if (percentile(reading.placement, 90) or 0) > SLOW_MS:
        causes.append("Placements take over a second")
    if (percentile(reading.acknowledgement, 90) or 0) > SLOW_MS:
        causes.append("Acknowledgements take over a second")
    if reading.unknown:
        causes.append("Orders await the exchange's confirmation")
    if reading.rejections.keys() & {"OVERLOADED", "NOT_SENT"}:
        causes.append("Orders are refused for lack of capacity")
    return causes


def describe_changes(before: Reading, now: Reading) -> Iterator[str]:
    """Describes what changed between two readings, for the timeline."""
    if now.is_open != before.is_open:
        yield "The market opened" if now.is_open else "The market closed"
    for name, role in now.processes.items():
        was = before.processes.get(name, role)
        if name in now.restarted:
            yield f"{name} restarted"
        elif (role == DOWN) != (was == DOWN):
            yield f"{name} stopped answering" if role == DOWN else f"{name} answers again"
        if role == OWNER != was:
            yield f"{name} took over"
    for is_level, words in ((False, "Down"), (True, "Up")):
        lines = [
            name
            for name, line in now.lines.items()
            if line.is_level is is_level and before.lines.get(name, line).is_level is not is_level
        ]
        if lines:
            yield f"{words}: line {', '.join(lines)}"
    if now.degradation != before.degradation:
        yield f"Degradation is now {now.degradation}"
    if now.is_open and before.is_open and (now.price_age_s > STALE_PRICES_S) != (before.price_age_s > STALE_PRICES_S):
        yield "Prices are delayed" if now.price_age_s > STALE_PRICES_S else "Prices are fresh again"
    if now.order_breaks > before.order_breaks:
        yield "Reconciliation raised a break"
    yield from (f"{code} began" for code in now.conditions if code not in before.conditions)
    # An RMS that does not answer reports no conditions, which does not mean that they have ended.
    if all(owner.answer_ms is not None for owner in now.owners):
        yield from (f"{code} ended" for code in before.conditions if code not in now.conditions)
    causes = [*stoppages(before), *slowdowns(before)]
    yield from (cause for cause in [*stoppages(now), *slowdowns(now)] if cause not in causes)


def _name(owner: RmsReading) -> str:
    return f"partition {owner.partitions[0]}" + (
        f" and {len(owner.partitions) - 1} more" if owner.partitions[1:] else ""
    )


def _is_all_down(reading: Reading, kind: str) -> bool:
    return {role for name, role in reading.processes.items() if name.partition("-")[0] == kind} == {DOWN}
