"""Works out whether each service objective is met."""

from collections.abc import Sequence
from typing import NamedTuple

from ops.models import Minute
from ops.reading_log import times_of
from ops.readings import OVERDUE_UNKNOWN_S, STALE_PRICES_S, percentile

PLACEMENT_P99_MS = 100
AVAILABILITY = 99.99


class Objective(NamedTuple):
    name: str
    is_met: bool | None  # None while there is nothing to judge by
    figure: str


def of_the_day(minutes: Sequence[Minute], *, order_breaks: int) -> list[Objective]:
    p99s = [p99 for minute in minutes if (p99 := percentile(times_of(minute.placement), 99)) is not None]
    slow = sum(p99 > PLACEMENT_P99_MS for p99 in p99s)
    unknown_s = max((minute.oldest_unknown_s for minute in minutes), default=0)
    open_s, stale_s = sum(minute.open_s for minute in minutes), sum(minute.stale_s for minute in minutes)
    return [
        Objective("No lost or doubled order", not order_breaks, f"{order_breaks:,} open breaks on orders and trades"),
        Objective(
            f"Placement p99 under {PLACEMENT_P99_MS} ms in every minute",
            not slow if p99s else None,
            f"over in {slow} of {len(p99s)} minutes; worst {max(p99s):,.0f} ms" if p99s else "no orders yet",
        ),
        Objective(
            f"UNKNOWN resolved in {OVERDUE_UNKNOWN_S} s",
            unknown_s <= OVERDUE_UNKNOWN_S,
            f"longest {unknown_s:,.1f} s" if unknown_s else "none today",
        ),
        Objective(
            f"Prices fresh within {STALE_PRICES_S} s",
            not stale_s if open_s else None,
            f"delayed for {stale_s:,} s" if open_s else "the market has not opened",
        ),
    ]


def availability(*, open_s: int, stopped_s: int, period: str) -> Objective:
    name = f"{AVAILABILITY}% available in market hours, {period}"
    if not open_s:
        return Objective(name, None, "the market has not opened")
    # Rounded down, so that a miss never reads as the target.
    percent = (open_s - stopped_s) * 100_000 // open_s / 1000
    return Objective(name, percent >= AVAILABILITY, f"{percent:g}%; stopped for {stopped_s:,} s")
