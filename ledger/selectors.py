"""Reads clients' balances and statements from the ledger."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

from django.db.models import QuerySet

from common.db.compiled import compiled
from ledger.balances import Balances, Holding
from ledger.models import Balance, Book, Leg
from ledger.tax_lots import TaxLot, TaxLots, add_lots
from marketdata.renames.selectors import present_key, successors_by_day


def balances_of(client_ids: Collection[str]) -> dict[str, Balances]:
    """Returns every given client's cash and holdings, from one query so that both are of the same moment."""
    balances = {client_id: Balances(0, []) for client_id in client_ids}
    for client_id, amount, cost_paise, exchange, symbol, token, isin in _balance_rows(client_ids):
        if token is None:
            balances[client_id].cash_paise = amount
        else:
            balances[client_id].holdings.append(Holding(exchange, symbol, token, isin, amount, cost_paise))
    return balances


@compiled
def _balance_rows(client_ids: Collection[str]) -> QuerySet[Balance, Any]:
    instrument = ("instrument__exchange", "instrument__symbol", "instrument__token", "instrument__isin")
    rows = Balance.objects.filter(book=Book.CLIENT, client__any=client_ids).exclude(amount=0).order_by(*instrument)
    return rows.values_list("client_id", "amount", "cost_paise", *instrument)


def opening_lots(first_days: Mapping[str, date]) -> dict[str, TaxLots]:
    """Returns the holdings that clients brought. One with no date counts from its entry, or the client's first day."""
    found, moved = dict[str, TaxLots](), successors_by_day()
    legs = _holding_legs([f"opening:{each}" for each in first_days])
    for client_id, acquired_on, came_on, quantity, cost, exchange, symbol, isin in legs:
        lots, share = found.setdefault(client_id, {}), present_key(moved(came_on), (exchange, symbol), isin)
        lot = TaxLot(acquired_on or min(came_on, first_days[client_id]), quantity, cost)
        add_lots(lots, share, lot)
    return found


@compiled
def _holding_legs(entry_keys: list[str]) -> QuerySet[Leg, Any]:
    legs = Leg.objects.filter(entry__key__any=entry_keys, book=Book.CLIENT).exclude(instrument=None).order_by("id")
    names = ("instrument__exchange", "instrument__symbol", "instrument__isin")
    return legs.values_list("client_id", "acquired_on", "entry__dated", "amount", "cost_paise", *names)


def statement(client_id: str, *, after: int, from_date: date | None, to_date: date | None, limit: int) -> list[Leg]:
    """A client's cash legs with sequence numbers above `after`, oldest first. Each has its running balance."""
    legs = Leg.objects.filter(client=client_id, instrument=None, sequence__gt=after).select_related("entry")
    if from_date:
        legs = legs.filter(entry__dated__gte=from_date)
    if to_date:
        legs = legs.filter(entry__dated__lte=to_date)
    return list(legs.order_by("sequence")[:limit])
