"""Writes the drill's report as one self-contained HTML file."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from django.template.loader import render_to_string

from sandbox.drill.drill_log import DrillLog, percentile
from sandbox.drill.load_clients import ClientRequest

WIDTH, HEIGHT = 1000, 160

Series = Mapping[str, Sequence[tuple[float, float]]]


def write(path: Path, record: DrillLog, taps: Sequence[ClientRequest], summary: Mapping[str, object]) -> None:
    by_second: defaultdict[int, list[float]] = defaultdict(list)
    for tap in taps:
        if tap.answered_at and tap.places and not tap.is_flood:
            by_second[int(tap.due_at)].append((tap.answered_at - tap.due_at) * 1000)
    seconds, samples = sorted(by_second.items()), record.samples
    span_s = max([seconds[-1][0], *(sample.at for sample in samples)]) - record.started_at

    def x(at: float) -> int:
        return round((at - record.started_at) / span_s * WIDTH)

    def plot(title: str, series: Series, *, is_logarithmic: bool = False) -> dict[str, object]:
        scale = (lambda value: math.log10(max(value, 1))) if is_logarithmic else float
        digits = math.ceil(math.log10(top := max([10, *(value for points in series.values() for _, value in points)])))
        ticks = [10**power for power in range(digits + 1)] if is_logarithmic else [0, round(top / 2), round(top)]

        def y(value: float) -> int:
            return round(HEIGHT * (1 - scale(value) / scale(ticks[-1])))

        lines = {name: " ".join(f"{x(at)},{y(value)}" for at, value in points) for name, points in series.items()}
        return {"title": title, "lines": lines, "ticks": [(y(tick), f"{tick:,}") for tick in ticks]}

    latencies = {f"p{each}": [(at, percentile(values, each)) for at, values in seconds] for each in (50, 99)}
    queues = {"waiting": [(s.at, s.queued) for s in samples], "in flight": [(s.at, s.in_flight) for s in samples]}
    context = {
        "summary": summary,
        "checks": record.checks,
        "faults": [(x(at), round(at - record.started_at), name) for at, name in record.faults],
        "times": [(x(record.started_at + second), second) for second in range(0, int(span_s), 30)],
        "plots": [
            plot("Orders a second", {"placed": [(at, len(values)) for at, values in seconds]}),
            plot("Placement latency in ms, retries included", latencies, is_logarithmic=True),
            plot("Queue depth", queues),
            plot("UNKNOWN orders", {"unknown": [(s.at, s.unknown) for s in samples]}),
        ],
    }
    path.write_text(render_to_string("sandbox/drill.html", context))
