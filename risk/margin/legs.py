"""A position with its open orders, and the most that it can come to be worth on either side."""

from typing import Any, NamedTuple, Self

import msgspec

from risk.margin.risk_parameters import RiskParameters
from risk.positions import Position, paise_per_point
from risk.vocabulary import BUY, Product, Side


class Withheld(NamedTuple):
    """Unsettled shares that were sold today, and what their sale would otherwise have added to the funds."""

    quantity: int = 0
    credit_paise: int = 0
    realised_paise: int = 0  # only on purchases that a late end of day has yet to book

    def part(self, quantity: int) -> "Withheld":
        return Withheld(*(each * quantity // self.quantity for each in self))


NOTHING_WITHHELD = Withheld()
# Shared by the many legs that have no open order on a side, and never changed.
_NO_ORDERS: dict[int, int] = {}


class Leg(Position, kw_only=True):
    params: RiskParameters
    withheld: Withheld = NOTHING_WITHHELD
    buying: int = 0  # these four are held for orders, at their worst prices
    buying_value: int = 0
    selling: int = 0
    selling_value: int = 0
    # These two are the held quantity at each price.
    bids: dict[int, int] = msgspec.field(default_factory=lambda: _NO_ORDERS)
    offers: dict[int, int] = msgspec.field(default_factory=lambda: _NO_ORDERS)

    @classmethod
    def of(cls, params: RiskParameters, product: Product, **more: Any) -> Self:
        return cls(params.contract, product, paise_per_point(params.contract), params=params, **more)

    def hold_at(self, side: Side, quantity: int, price: int) -> None:
        """Holds a quantity at a price. A negative quantity releases."""
        prices = (self.bids if side is BUY else self.offers) or {}
        held = prices.get(price, 0) + quantity
        if held > 0:
            prices[price] = held
        elif held < 0:
            raise ValueError(f"Releasing {-held} more of {self.contract.symbol} than is held at {price}.")
        elif quantity:
            del prices[price]
        if side is BUY:
            self.bids = prices or _NO_ORDERS
            self.buying += quantity
            self.buying_value += quantity * price * self.point_paise
        else:
            self.offers = prices or _NO_ORDERS
            self.selling += quantity
            self.selling_value += quantity * price * self.point_paise

    def exposure_paise(self) -> int:
        """Returns the full value of the position and all its open orders. An option's includes its strike."""
        value = self.cost + self.buying_value + self.selling_value
        if strike := self.contract.strike:
            value += (abs(self.quantity) + self.buying + self.selling) * strike * self.point_paise
        return value

    def closable(self, side: Side) -> int:
        """Returns what is left to close once the side's orders fill; negative if they would reverse the position."""
        return -self.quantity - self.buying if side is BUY else self.quantity - self.selling

    def most_long(self) -> int:
        if self.quantity >= 0:
            return self.cost + self.buying_value
        return self._reversal(self.buying + self.quantity, self.buying_value, self.bids)

    def most_short(self) -> int:
        if self.quantity <= 0:
            return self.cost + self.selling_value
        return self._reversal(self.selling - self.quantity, self.selling_value, self.offers)

    def _reversal(self, quantity: int, value: int, prices: dict[int, int]) -> int:
        # The cheapest orders may be the ones that close the position, leaving the dearest to open the next.
        return min(value, quantity * max(prices) * self.point_paise) if quantity > 0 else 0
