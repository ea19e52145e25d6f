"""The status of a disputed report, and what its account is told."""

from typing import NamedTuple

from orders.model.commands import Dispute

DISPUTED = "REPORT_DISPUTED"
MESSAGE = "The broker is checking a report from the exchange about this account."


class DisputeStatus(NamedTuple):
    kind: str
    is_open: bool


def makes_close_only(kind: str) -> bool:
    """Returns whether a dispute makes its account close-only. A failed request changed nothing, so it does not."""
    return kind != Dispute.REQUEST_FAILED
