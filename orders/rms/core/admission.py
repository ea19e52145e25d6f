"""Which new orders and modifies are taken at all. Cancels, exits and retries of a known key never come here."""

import msgspec

from common.buckets import Bucket
from orders.commands import Request
from orders.rms.core.account import Account
from orders.rms.core.refusal import RefusalError


class Limits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """KITE_ORDER_LIMITS."""

    client_per_s: float = 10
    client_burst: float = 20
    overall_per_s: float = 20_000  # with a burst of one second's worth
    max_queued: int = 2000  # in one lane of one venue
    max_uncommitted: int = 10_000  # events waiting for Postgres
    releases_per_s: float = 1000  # of after-market orders


class Admission:
    def __init__(self, limits: Limits, share: float) -> None:
        self._limits = limits
        self._overall = Bucket(limits.overall_per_s * share, limits.overall_per_s * share)

    def admit(self, account: Account, request: Request, now_us: int, *, queued: int, uncommitted: int) -> None:
        limits, is_clients_own = self._limits, request.is_clients_own
        if account.bucket is None:
            account.bucket = Bucket(limits.client_per_s, limits.client_burst)
        if is_clients_own and not account.bucket.has_room(now_us):
            raise RefusalError("RATE_LIMITED", "Too many requests", {"per_second": limits.client_per_s})
        if queued >= limits.max_queued or uncommitted >= limits.max_uncommitted or not self._overall.has_room(now_us):
            raise RefusalError("OVERLOADED", "The order system is at capacity. This request changed nothing.")
        if is_clients_own:
            account.bucket.take(now_us)
        self._overall.take(now_us)
