"""The parsed contents of an import, and the totals that show it to be complete."""

from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from accounts.services import ClientDetails
from common.money import grouped, rupees_text
from marketdata.models import Instrument
from settlement.opening import ImportedPosition

MOST_FAULTS = 500


class ImportedAccount(NamedTuple):
    client_id: str
    name: str
    email: str
    details: ClientDetails
    plan: str
    ifsc: str
    bank_number: str
    cash_paise: int


class ImportedHolding(NamedTuple):
    """One purchase of a share. A client may have several, each with its own date."""

    client_id: str
    instrument: Instrument
    quantity: int
    cost_paise: int
    acquired_on: date | None


class Totals(NamedTuple):
    clients: int = 0
    cash_paise: int = 0
    shares: int = 0
    cost_paise: int = 0
    open_quantity: int = 0

    def described(self) -> dict[str, str]:
        return {
            "Clients": grouped(self.clients),
            "Cash, net of debits": rupees_text(self.cash_paise),
            "Shares held": grouped(self.shares),
            "Cost of holdings": rupees_text(self.cost_paise),
            "Open quantity, long and short": grouped(self.open_quantity),
        }


@dataclass
class ImportContents:
    accounts: list[ImportedAccount] = field(default_factory=list)
    holdings: list[ImportedHolding] = field(default_factory=list)
    positions: list[ImportedPosition] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # that do not stop an import

    @property
    def totals(self) -> Totals:
        return Totals(
            len(self.accounts),
            sum(each.cash_paise for each in self.accounts),
            sum(each.quantity for each in self.holdings),
            sum(each.cost_paise for each in self.holdings),
            sum(abs(each.quantity) for each in self.positions),
        )

    def compare(self, control: Totals) -> None:
        """Adds a fault for each control total that differs. Nothing else can show that a file was truncated."""
        given = control.described()
        for name, found in self.totals.described().items():
            if found != given[name]:
                self.faults.append(f"{name}: the files come to {found}, and the control total is {given[name]}.")
