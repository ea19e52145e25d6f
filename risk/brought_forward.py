"""Completes what accounts carry from their last closed day with what is stored elsewhere."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

from django.db.models import QuerySet
from msgspec.structs import replace

from common.db.compiled import compiled
from ledger.balances import Balances
from ledger.selectors import opening_lots
from risk.actions import awaited_actions
from risk.allotments import Allotment, still_awaited
from risk.carried import Carried
from risk.models import Carry, RightsSubscription


def brought_forward(carries: Mapping[str, Carry], balances: Mapping[str, Balances], day: date) -> dict[str, Carried]:
    """Returns each carry with today's dates on its allotments, and with its opening lots if no day has been closed.

    Rights entitlements that the client has applied with count as allotments too, so that it cannot sell them.
    """
    states = {client_id: carry.state for client_id, carry in carries.items()}
    if waiting := [client_id for client_id, state in states.items() if state.allotments]:
        tradable_on = awaited_actions(day)
        for each in waiting:
            states[each] = replace(states[each], allotments=still_awaited(states[each].allotments, tradable_on))
    for client_id, lapse_id, exchange, symbol, isin, quantity in _subscribed_entitlements(states):
        locked = Allotment(lapse_id, exchange, symbol, isin, quantity, is_subscribed=True)
        states[client_id] = replace(states[client_id], allotments=(*states[client_id].allotments, locked))
    new = [each for each, held in balances.items() if held.holdings and not states.get(each, Carried()).tax_lots]
    for client_id, lots in opening_lots(dict.fromkeys(new, day)).items():
        states[client_id] = replace(states.get(client_id, Carried()), tax_lots=lots)
    return states


@compiled
def _subscribed_entitlements(client_ids: Collection[str]) -> QuerySet[RightsSubscription, Any]:
    used = RightsSubscription.objects.filter(client_id__any=client_ids, lapse__applied_on=None, entitlements__gt=0)
    return used.values_list("client_id", "lapse", "lapse__exchange", "lapse__symbol", "lapse__isin", "entitlements")
