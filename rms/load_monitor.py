"""Turns commit latency and queue depth into a degradation level."""

from bisect import bisect

from common.degradation import Level

# Each figure that is reached adds a level.
COMMIT_S = (0.05, 0.1, 0.2, 0.4)
QUEUED = (100, 300, 600, 1000)
CALM_S = 5


class LoadMonitor:
    """Raises the level at once, and lowers it one step after each calm period, so the overload does not return."""

    def __init__(self) -> None:
        self.level = Level.NORMAL
        self._commit_s = 0.0
        self._needed_at = 0.0

    def observe(self, commit_s: float, queued: int, now_s: float) -> None:
        self._commit_s += (commit_s - self._commit_s) / 4  # one slow commit is not overload
        needed = Level(max(bisect(COMMIT_S, self._commit_s), bisect(QUEUED, queued)))
        if needed >= self.level:
            self.level, self._needed_at = needed, now_s
        elif now_s >= self._needed_at + CALM_S:
            self.level, self._needed_at = Level(self.level - 1), now_s
