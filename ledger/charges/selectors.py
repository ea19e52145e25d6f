"""The charge rates in force on a day."""

from collections.abc import Collection
from datetime import date
from decimal import Decimal

from django.db.models import QuerySet
from msgspec.structs import replace

from accounts.models import Client
from accounts.selectors import broker
from common.db.compiled import compiled
from common.money import PAISE_PER_RUPEE
from ledger.charges.rates import BILLION, Brokerage, Levies, Plan, Segment, SideRates
from ledger.models import STANDARD_PLAN, BrokerageRate, ChargeGroup, ClientPlan, Levy
from marketdata.contracts import Contract, underlying_of
from marketdata.dated import in_force
from marketdata.master.facts import SecurityFacts
from marketdata.master.selectors import Name, facts_of


class Schedule:
    """The levies on a batch of contracts, read in a fixed number of queries."""

    def __init__(
        self, contracts: Collection[Contract], day: date, master: dict[Name, SecurityFacts] | None = None
    ) -> None:
        self._rows = {(row.name, row.segment, row.exchange, row.group): row for row in in_force(Levy, day)}
        self._known: dict[tuple[Segment, str, tuple[str, ...]], Levies | None] = {}
        self._master = master or facts_of(contracts, day)
        chosen = in_force(ChargeGroup, day, name__any={underlying_of(contract) for contract in contracts})
        self._chosen = {(row.exchange, row.name): row.group for row in chosen}

    def levies(self, contract: Contract, segment: Segment) -> Levies | None:
        """Returns the contract's levies, or None if it is not classified or any of them has no rate."""
        groups = [self._chosen.get((contract.exchange, underlying_of(contract)), "")]
        if facts := self._master.get((contract.exchange, contract.symbol)):
            if facts.kind is None:
                return None
            groups += [facts.tax_group, facts.series if contract.exchange == "BSE" else ""]
        key = (segment, contract.exchange, tuple(filter(None, groups)))
        if key not in self._known:
            self._known[key] = self._levies(*key)
        return self._known[key]

    def set_since(self, name: str, segment: Segment, exchange: str) -> date:
        """Returns the date of the rate that is in force for one levy of a segment, on that exchange."""
        row = self._rows.get((name, segment, exchange, "")) or self._rows.get((name, segment, "", ""))
        return row.since if row else date.min

    def _levies(self, segment: Segment, exchange: str, groups: tuple[str, ...]) -> Levies | None:
        buy, sell = [], []
        for name in SideRates.__struct_fields__:
            # The most particular row wins.
            keys = ((name, s, e, g) for g in (*groups, "") for e in (exchange, "") for s in (segment, ""))
            row = next((self._rows[key] for key in keys if key in self._rows), None)
            if row is None:
                return None
            buy.append(_per_billion(row.buy_percent))
            sell.append(_per_billion(row.sell_percent))
        return Levies(segment, SideRates(*buy), SideRates(*sell))


def plans_of(client_ids: Collection[str], day: date) -> dict[str, Plan]:
    """Returns every given client's brokerage plan. Where a plan names no rate, the standard plan's applies."""
    rates: dict[str, dict[str, Brokerage]] = {}
    for row in in_force(BrokerageRate, day):
        rate = None if row.percent is None else _per_billion(row.percent)
        flat_paise = None if row.flat_rupees is None else int(row.flat_rupees * PAISE_PER_RUPEE)
        rates.setdefault(row.plan, {})[row.item] = Brokerage(rate, flat_paise)
    standard = rates.get(STANDARD_PLAN, {})
    merged = {name: standard | own for name, own in rates.items()}
    plans = dict.fromkeys(client_ids, Plan(STANDARD_PLAN, standard))
    for chosen in in_force(ClientPlan, day, client__any=client_ids):
        plans[chosen.client_id] = Plan(chosen.plan, merged.get(chosen.plan, standard))
    for (client_id,) in _clients_in(broker().state, client_ids):
        plans[client_id] = replace(plans[client_id], in_broker_state=True)
    return plans


@compiled
def _clients_in(state: str, client_ids: Collection[str]) -> QuerySet[Client, tuple[str]]:
    return Client.objects.filter(pk__any=client_ids, state__iexact=state).values_list("pk")


def _per_billion(percent: Decimal) -> int:
    return int(percent * BILLION / 100)
