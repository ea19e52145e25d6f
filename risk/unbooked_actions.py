"""A split, bonus or large dividend whose ex-date has come before the end of day has booked it.

Until it is booked, accounts are adjusted in memory, so that their quantities fit the market's prices.
"""

from datetime import date

import msgspec
from msgspec.structs import replace

from common.clock import midnight_us
from ledger.balances import Holding
from marketdata.contracts import Contract, underlying_of
from marketdata.corporate_actions import Rebase
from marketdata.venues import CASH_VENUES, SHARE_VENUE_OF
from risk.margin.risk_parameters import RiskParameters
from risk.positions import Position


class UnbookedAction(msgspec.Struct, frozen=True):
    symbol: str
    isin: str
    ex_date: date
    eve: date  # the trading day whose close books it
    rebase: Rebase
    lot_sizes: dict[str, int]  # of its derivatives beforehand, by `series_of`
    description: str

    def touches(self, contract: Contract, isin: str) -> bool:
        if contract.exchange in CASH_VENUES:
            return self.is_of(contract.symbol, isin)
        is_listed = contract.expiry is not None and contract.expiry >= self.ex_date
        return is_listed and contract.exchange in SHARE_VENUE_OF and underlying_of(contract) == self.symbol

    def outdates(self, params: RiskParameters, chosen_us: int) -> bool:
        """Returns whether an order's price and quantity, chosen at that market time, are in the old units."""
        return chosen_us < midnight_us(self.ex_date) and self.touches(params.contract, params.isin)

    def is_of(self, symbol: str, isin: str) -> bool:
        return isin == self.isin if isin and self.isin else symbol == self.symbol

    def contract(self, contract: Contract) -> Contract:
        """Returns the contract as it is listed from the ex-date."""
        if contract.exchange in CASH_VENUES:
            return contract
        return adjusted_contract(contract, self.rebase, self._lot_size(contract))

    def holding(self, holding: Holding) -> Holding:
        if not self.is_of(holding.symbol, holding.isin):
            return holding
        return replace(holding, quantity=self.rebase.shares(holding.quantity), t1=self.rebase.shares(holding.t1))

    def position(self, position: Position) -> Position:
        """Returns a copy in the new units, with the same profit or loss. A fraction of a share is left out."""
        contract, rebase, old = position.contract, self.rebase, position.quantity
        is_share = contract.exchange in CASH_VENUES
        new = rebase.shares(old) if is_share else rebase.position(old, self._lot_size(contract))
        cost, marked = position.cost, position.marked
        if contract.instrument_type == "FUT" and old:
            # The contract's price is restated, and nobody is paid for that.
            scale, divisor = abs(new) * rebase.old, abs(old) * rebase.new
            cost = max(0, cost - abs(old) * rebase.dividend) * scale // divisor
            marked = marked * scale // divisor
        return replace(
            position,
            quantity=new,
            cost=cost,
            carried_quantity=new,
            carried_cost=cost,
            marked=marked,
            billed_parts=position.billed_parts * abs(new) // (abs(old) or 1),
            close=adjusted_close(position.close, contract, rebase),
            is_rebased=True,
        )

    def _lot_size(self, contract: Contract) -> int:
        return self.lot_sizes.get(series_of(contract), contract.lot_size)


def series_of(contract: Contract) -> str:
    return f"{contract.exchange} {contract.expiry}"


def adjusted_contract(contract: Contract, rebase: Rebase, lot_size: int) -> Contract:
    symbol = rebase.symbol(contract.symbol, contract.strike, contract.tick)
    strike = contract.strike and rebase.price(contract.strike, contract.tick)
    return replace(contract, symbol=symbol, strike=strike, lot_size=rebase.lot(lot_size))


def adjusted_close(close: int, contract: Contract, rebase: Rebase) -> int:
    """Adjusts a closing price. A dividend comes off an option's strike, and not off its price."""
    return close and (rebase._replace(dividend=0) if contract.strike else rebase).price(close, contract.tick)
