"""Lays out the report's charts, which its template draws as SVG."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from common.clock import SECOND_US, to_datetime

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 960, 76, 12, 10, 24
MOST_LABELS = 8

Series = Sequence[tuple[int, float]]


class Dot(NamedTuple):
    time_s: int
    value: float
    kind: str
    title: str


class Chart(NamedTuple):
    height: int
    lines: list[str]  # the points of each
    area: str  # between the first line and zero
    levels: list[tuple[float, str]]
    times: list[tuple[float, str]]
    dots: list[tuple[float, float, str, str]]


def chart(series: Sequence[Series], label: Callable[[float], str], height: int, dots: Iterable[Dot] = ()) -> Chart:
    """Plots lines against time, with the nights left out."""
    dots = list(dots)
    times = sorted({time_s for line in series for time_s, _ in line} | {dot.time_s for dot in dots})
    levels = _levels([value for line in series for _, value in line] + [dot.value for dot in dots])

    def x(time_s: int) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * bisect_left(times, time_s) / max(len(times) - 1, 1), 1)

    def y(value: float) -> float:
        return round(TOP + (height - TOP - BOTTOM) * (levels[-1] - value) / (levels[-1] - levels[0]), 1)

    lines = [" ".join(f"{a},{b}" for a, b in _thinned([(x(t), y(value)) for t, value in line])) for line in series]
    return Chart(
        height,
        lines,
        f"{LEFT},{y(0)} {lines[0]} {WIDTH - RIGHT},{y(0)}" if levels[0] <= 0 <= levels[-1] else "",
        [(y(level), label(level)) for level in levels],
        [(x(time_s), text) for time_s, text in _time_labels(times)],
        [(x(dot.time_s), y(dot.value), dot.kind, dot.title) for dot in dots],
    )


def _levels(values: Sequence[float]) -> list[float]:
    """Returns a few round numbers, evenly spaced, that span the values."""
    low, high = min(values, default=0), max(values, default=0)
    rough = (high - low) / 4 or 100
    step = next(each for size in (1, 2, 5, 10) if (each := size * 10 ** math.floor(math.log10(rough))) >= rough)
    first = math.floor(low / step)
    return [number * step for number in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _thinned(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Keeps the highest and the lowest point of each pixel's width, and the last of all."""
    kept = []
    for _, column in groupby(points, lambda point: int(point[0])):
        ranked = sorted(column, key=lambda point: point[1])
        kept += sorted({ranked[0], ranked[-1]})
    return kept + points[-1:]


def _time_labels(times: list[int]) -> list[tuple[int, str]]:
    """Labels the start of each day or, within one day, of each hour."""
    moments = [(time_s, to_datetime(time_s * SECOND_US)) for time_s in times]
    is_one_day = len({moment.date() for _, moment in moments}) == 1
    groups = groupby(moments, lambda each: each[1].hour if is_one_day else each[1].toordinal())
    starts = [next(group) for _, group in groups]
    labels = [(time_s, f"{moment:%H:%M}" if is_one_day else f"{moment.day} {moment:%b}") for time_s, moment in starts]
    return [each for each in labels if each[1] != "23:59"][:: math.ceil(len(labels) / MOST_LABELS) or 1]
