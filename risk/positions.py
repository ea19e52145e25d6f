"""One account's trades and open orders in one contract and product. Values are paise."""

from typing import Self

import msgspec

from common.money import PAISE_PER_RUPEE
from common.venues import price_scale
from marketdata.contracts import Contract
from risk.terms import Product, Side


def paise_per_point(contract: Contract) -> int:
    return contract.multiplier * PAISE_PER_RUPEE // price_scale(contract.token)


class Position(msgspec.Struct, array_like=True, gc=False):
    contract: Contract
    product: Product
    point_paise: int  # what one point of price is worth on one unit of quantity

    quantity: int = 0  # negative when short
    cost: int = 0  # of that quantity, at its average price; never negative
    realised: int = 0  # on all trades that the ledger has yet to take

    carried_quantity: int = 0
    carried_cost: int = 0
    carried_realised: int = 0
    bought: int = 0  # these four are today's
    bought_value: int = 0
    sold: int = 0
    sold_value: int = 0

    buying: int = 0  # these four are held for orders, at their worst prices
    buying_value: int = 0
    selling: int = 0
    selling_value: int = 0

    @classmethod
    def flat(cls, contract: Contract, product: Product) -> Self:
        return cls(contract, product, paise_per_point(contract))

    def hold(self, side: Side, quantity: int, points: int) -> None:
        """Add to what is held for orders, or with negative figures release it. `points` is quantity times price."""
        if side is Side.BUY:
            self.buying += quantity
            self.buying_value += points * self.point_paise
        else:
            self.selling += quantity
            self.selling_value += points * self.point_paise

    def book(self, side: Side, quantity: int, price: int) -> None:
        unit_value = price * self.point_paise
        if side is Side.BUY:
            direction = 1
            self.bought += quantity
            self.bought_value += quantity * unit_value
        else:
            direction = -1
            self.sold += quantity
            self.sold_value += quantity * unit_value

        closed = min(quantity, max(0, -direction * self.quantity))
        if closed:
            # What rounding leaves behind goes with the last unit, so a flat position's profit is exact.
            closed_cost = self.cost * closed // abs(self.quantity)
            self.cost -= closed_cost
            self.realised += direction * (closed_cost - closed * unit_value)
        self.cost += (quantity - closed) * unit_value
        self.quantity += direction * quantity

    def begin_day(self) -> None:
        self.carried_quantity, self.carried_cost, self.carried_realised = self.quantity, self.cost, self.realised
        self.bought = self.bought_value = self.sold = self.sold_value = 0
