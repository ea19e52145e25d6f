"""Closes accounts and amends trades, taking account of the breaks that are open."""

from collections.abc import Mapping
from datetime import date

from django.db import transaction
from django.db.models.functions import Now

from orders import unposted
from orders.model.records import Trade
from reconciliation import selectors
from settlement import amendments
from settlement.closing import batch_close
from settlement.closing.loading import SettlementContexts


def settlement_contexts() -> SettlementContexts:
    """Returns the daily contexts for `close_accounts`, in which a client with an open break is held back."""
    return SettlementContexts(selectors.held_back)


@transaction.atomic
def close_accounts(since: Mapping[str, date], days: SettlementContexts) -> None:
    """Closes each client's days from the date given, or from an earlier one that could not be billed."""
    unposted.locked_carries(since)
    unbilled, earliest = selectors.unbilled().filter(client_id__in=since), dict(since)
    for client_id, day in unbilled.values_list("client_id", "day"):
        earliest[client_id] = min(earliest[client_id], day)
    batch_close.close_accounts(earliest, days)
    unbilled.update(closed_at=Now())


@transaction.atomic
def amend(trade: Trade, *, reason: str) -> None:
    """Amends a client's trade, and bills its day again if that day is settled."""
    amendments.amend(trade, reason=reason)
    if unposted.is_settled(trade.trade_date):
        close_accounts({trade.client_id: trade.trade_date}, settlement_contexts())
