"""A token-bucket rate limiter."""

from common.clock import SECOND_US


class TokenBucket:
    """A token bucket, stored as the time at which it would be full again."""

    __slots__ = ("_full_at_us", "_interval_us", "_slack_us")

    def __init__(self, per_s: float, burst: float) -> None:
        self._interval_us = max(1, round(SECOND_US / per_s))
        self._slack_us = round(max(0.0, burst - 1) * self._interval_us)
        self._full_at_us = 0

    def has_room(self, now_us: int) -> bool:
        return self._full_at_us - now_us <= self._slack_us

    def allows(self, now_us: int) -> bool:
        """Takes a token if there is one."""
        if has_room := self.has_room(now_us):
            self.take(now_us)
        return has_room

    def take(self, now_us: int) -> None:
        self._full_at_us = max(self._full_at_us, now_us) + self._interval_us
