"""What an account is told, and what is remembered, when a report about it has not been booked."""

from typing import NamedTuple

from orders.model.commands import Dispute

DISPUTED = "REPORT_DISPUTED"
MESSAGE = "The broker is checking a report from the exchange about this account."


class Kept(NamedTuple):
    kind: str
    is_open: bool


def closes_the_account(kind: str) -> bool:
    """A request that failed has changed nothing, so nothing about its account is in doubt."""
    return kind != Dispute.REQUEST_FAILED
