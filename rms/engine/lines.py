"""Chooses a FIX session (a line) for each request, by spare capacity and recent reliability."""

from dataclasses import dataclass, field

from common.buckets import Bucket
from common.clock import SECOND_US
from orders.model.commands import LineStatus

SLOW_ANSWER_US = SECOND_US
PROBATION_US = 10 * SECOND_US
# The last fifth of a session's capacity is for cancels, exits, and orders that the broker releases or triggers.
ORDINARY_SHARE = 0.8


@dataclass(slots=True)
class Line:
    """One FIX session's capacity and health, as this RMS sees them."""

    name: str
    status: LineStatus | None = None
    is_level: bool = False
    max_in_flight: int = 0
    in_flight: int = 0
    throttle: Bucket = field(default_factory=lambda: Bucket(1, 1))
    trusted_from_us: int = 0

    def distrust(self, now_us: int) -> None:
        self.trusted_from_us = now_us + PROBATION_US


class Lines:
    def __init__(self, share: float) -> None:
        """`share` is this RMS's part of each session's capacity."""
        self._share = share
        self._lines: dict[str, Line] = {}
        self._groups: dict[str, list[list[Line]]] = {}  # each venue's synced sessions, the preferred group first

    def named(self, name: str) -> Line:
        return self._lines.setdefault(name, Line(name))

    def update(self, status: LineStatus, now_us: int) -> Line:
        line = self.named(status.name)
        # Probation counts from its return, so a session must stay up for a while and one that flaps is never trusted.
        if status.is_level != line.is_level and (line.is_level or line.trusted_from_us):
            line.distrust(now_us)
        if line.status is None or line.status.throttle_per_s != status.throttle_per_s:
            per_s = status.throttle_per_s * self._share
            line.throttle = Bucket(per_s, per_s / 10)
        line.status, line.is_level = status, status.is_level
        line.max_in_flight = max(1, int(status.max_in_flight * self._share))
        self._regroup()
        return line

    def lose_all(self) -> None:
        """Marks every session down when the gateway disconnects. That is not their fault, so none gets probation."""
        for line in self._lines.values():
            line.is_level, line.trusted_from_us = False, 0
        self._regroup()

    def reachable_venues(self) -> set[str]:
        return set(self._groups)

    def usable(self, venue: str, now_us: int) -> list[list[Line]]:
        """Returns a venue's sessions by group. Distrusted ones count only if none is trusted, not if those are full."""
        groups = self._groups.get(venue, [])
        for group in groups:
            for line in group:
                if line.trusted_from_us > now_us:
                    return _trusted(groups, now_us)
        return groups

    def with_room(self, venue: str, now_us: int, *, may_use_reserve: bool) -> Line | None:
        """Returns the least busy session of the first group that has room."""
        share = 1 if may_use_reserve else ORDINARY_SHARE
        for group in self.usable(venue, now_us):
            best = None
            for line in group:
                is_less_busy = best is None or line.in_flight < best.in_flight
                if is_less_busy and line.in_flight < line.max_in_flight * share and line.throttle.has_room(now_us):
                    best = line
            if best is not None:
                return best
        return None

    def first(self, venue: str, now_us: int) -> Line | None:
        return next((line for group in self.usable(venue, now_us) for line in group), None)

    def _regroup(self) -> None:
        groups: dict[str, dict[int, list[Line]]] = {}
        for line in self._lines.values():
            if line.is_level and line.status is not None:
                for venue in line.status.venues:
                    groups.setdefault(venue, {}).setdefault(line.status.group, []).append(line)
        self._groups = {venue: [lines[group] for group in sorted(lines)] for venue, lines in groups.items()}


def _trusted(groups: list[list[Line]], now_us: int) -> list[list[Line]]:
    trusted = [[line for line in group if line.trusted_from_us <= now_us] for group in groups]
    return trusted if any(trusted) else groups
