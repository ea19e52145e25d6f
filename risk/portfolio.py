"""An account's money: what the ledger holds, less what its unposted trades and open orders have taken."""

from collections.abc import Iterable
from copy import copy

from common.money import PAISE_PER_RUPEE, grouped, rupees_text
from ledger.balances import Balances
from marketdata.contracts import Contract
from risk.margin import blocked_paise
from risk.positions import Position
from risk.terms import Objection, Product, Side

PositionKey = tuple[str, str, Product]  # exchange, symbol, product


class Portfolio:
    """Change positions only through this class, which keeps the totals that make a check constant-time."""

    __slots__ = ("balances", "blocked_paise", "positions", "realised_paise", "settled")

    def __init__(self, balances: Balances, positions: Iterable[Position] = ()) -> None:
        self.set_balances(balances)
        self.positions: dict[PositionKey, Position] = {
            (position.contract.exchange, position.contract.symbol, position.product): position for position in positions
        }
        self.blocked_paise = sum(map(blocked_paise, self.positions.values()))
        self.realised_paise = sum(position.realised for position in self.positions.values())

    def set_balances(self, balances: Balances) -> None:
        self.balances = balances
        self.settled = {(holding.exchange, holding.symbol): holding.quantity for holding in balances.holdings}

    @property
    def available_paise(self) -> int:
        """A loss counts at once, but a profit cannot be used until it is settled."""
        return self.balances.cash_paise - self.blocked_paise + min(0, self.realised_paise)

    def position(self, contract: Contract, product: Product) -> Position:
        key = (contract.exchange, contract.symbol, product)
        position = self.positions.get(key)
        if position is None:
            position = self.positions[key] = Position.flat(contract, product)
        return position

    def hold(self, position: Position, side: Side, quantity: int, points: int) -> None:
        before = blocked_paise(position)
        position.hold(side, quantity, points)
        self.blocked_paise += blocked_paise(position) - before

    def book(self, position: Position, side: Side, quantity: int, price: int) -> None:
        blocked, realised = blocked_paise(position), position.realised
        position.book(side, quantity, price)
        self.blocked_paise += blocked_paise(position) - blocked
        self.realised_paise += position.realised - realised

    def begin_day(self) -> None:
        for position in self.positions.values():
            position.begin_day()

    def closable(self, position: Position, side: Side) -> int:
        """How much more can be traded on this side and only reduce what the client has, given its open orders."""
        if side is Side.BUY:
            return 0 if position.product is Product.CNC else max(0, -position.quantity - position.buying)
        owned = position.quantity
        if position.product is Product.CNC:
            owned += self.settled.get((position.contract.exchange, position.contract.symbol), 0)
        return max(0, owned - position.selling)

    def objection_to_hold(self, position: Position, side: Side, quantity: int, points: int) -> Objection | None:
        """Whatever needs no more margin passes, even when the account is in deficit."""
        if side is Side.SELL and position.product is Product.CNC and quantity > (free := self.closable(position, side)):
            return Objection(
                "INSUFFICIENT_HOLDINGS",
                f"Insufficient holdings of {position.contract.symbol}: "
                f"needs {grouped(quantity)}, available {grouped(free)}.",
                {"required": quantity, "available": free},
            )
        trial = copy(position)
        trial.hold(side, quantity, points)
        required, available = blocked_paise(trial) - blocked_paise(position), self.available_paise
        if required > max(0, available):
            return Objection(
                "INSUFFICIENT_FUNDS",
                f"Insufficient funds: needs {rupees_text(required)}, available {rupees_text(available)}.",
                {"required": required / PAISE_PER_RUPEE, "available": available / PAISE_PER_RUPEE},
            )
        return None
