from collections.abc import Collection

from ledger.balances import Balances, Holding
from ledger.models import Balance, Book
from ledger.rules import POSTED_CHANNEL

__all__ = ["POSTED_CHANNEL", "balances_of"]


def balances_of(client_ids: Collection[str]) -> dict[str, Balances]:
    """One query, so that cash and holdings are of the same moment. Every id asked for has an entry."""
    balances = {client_id: Balances(0, []) for client_id in client_ids}
    instrument = ("instrument__exchange", "instrument__symbol", "instrument__token", "instrument__isin")
    rows = Balance.objects.filter(book=Book.CLIENT, client__in=client_ids).exclude(amount=0).order_by(*instrument)
    for client_id, amount, cost_paise, exchange, symbol, token, isin in rows.values_list(
        "client_id", "amount", "cost_paise", *instrument
    ):
        if token is None:
            balances[client_id].cash_paise = amount
        else:
            balances[client_id].holdings.append(Holding(exchange, symbol, token, isin, amount, cost_paise))
    return balances
