"""Chooses a FIX session (a line) for each request, by spare capacity and recent reliability."""

from dataclasses import dataclass, field

from common.buckets import TokenBucket
from common.clock import SECOND_US
from orders.model.commands import SessionStatus

SLOW_ANSWER_US = SECOND_US
PROBATION_US = 10 * SECOND_US
# The last fifth of a session's capacity is for cancels, exits, and orders that the broker releases or triggers.
ORDINARY_SHARE = 0.8


@dataclass(slots=True)
class FixSession:
    """One FIX session's capacity and health, as this RMS sees them."""

    name: str
    status: SessionStatus | None = None
    is_synced: bool = False
    max_in_flight: int = 0
    in_flight: int = 0
    throttle: TokenBucket = field(default_factory=lambda: TokenBucket(1, 1))
    trusted_from_us: int = 0

    def distrust(self, now_us: int) -> None:
        self.trusted_from_us = now_us + PROBATION_US


class SessionPool:
    def __init__(self, share: float) -> None:
        """`share` is this RMS's part of each session's capacity."""
        self._share = share
        self._lines: dict[str, FixSession] = {}
        self._groups: dict[str, list[list[FixSession]]] = {}  # each venue's synced sessions, the preferred group first

    def named(self, name: str) -> FixSession:
        return self._lines.setdefault(name, FixSession(name))

    def update(self, status: SessionStatus, now_us: int) -> FixSession:
        line = self.named(status.name)
        # Probation counts from its return, so a session must stay up for a while and one that flaps is never trusted.
        if status.is_synced != line.is_synced and (line.is_synced or line.trusted_from_us):
            line.distrust(now_us)
        if line.status is None or line.status.throttle_per_s != status.throttle_per_s:
            per_s = status.throttle_per_s * self._share
            line.throttle = TokenBucket(per_s, per_s / 10)
        line.status, line.is_synced = status, status.is_synced
        line.max_in_flight = max(1, int(status.max_in_flight * self._share))
        self._regroup()
        return line

    def lose_all(self) -> None:
        """Marks every session down when the gateway disconnects. That is not their fault, so none gets probation."""
        for line in self._lines.values():
            line.is_synced, line.trusted_from_us = False, 0
        self._regroup()

    def reachable_venues(self) -> set[str]:
        return set(self._groups)

    def usable(self, venue: str, now_us: int) -> list[list[FixSession]]:
        """Returns a venue's sessions by group. Distrusted ones count only if none is trusted, not if those are full."""
        groups = self._groups.get(venue, [])
        for group in groups:
            for line in group:
                if line.trusted_from_us > now_us:
                    return _trusted(groups, now_us)
        return groups

    def with_room(self, venue: str, now_us: int, *, may_use_reserve: bool) -> FixSession | None:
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

    def first(self, venue: str, now_us: int) -> FixSession | None:
        return next((line for group in self.usable(venue, now_us) for line in group), None)

    def _regroup(self) -> None:
        groups: dict[str, dict[int, list[FixSession]]] = {}
        for line in self._lines.values():
            if line.is_synced and line.status is not None:
                for venue in line.status.venues:
                    groups.setdefault(venue, {}).setdefault(line.status.group, []).append(line)
        self._groups = {venue: [lines[group] for group in sorted(lines)] for venue, lines in groups.items()}


def _trusted(groups: list[list[FixSession]], now_us: int) -> list[list[FixSession]]:
    trusted = [[line for line in group if line.trusted_from_us <= now_us] for group in groups]
    return trusted if any(trusted) else groups
