"""One account's margin. A change costs the same however many other contracts the account has."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

from msgspec.structs import astuple

from common.sharing import shared_key
from risk.margin.breakdown import Breakdown
from risk.margin.derivatives import DerivativesMargin
from risk.margin.legs import Leg, Withheld
from risk.margin.risk_parameters import RiskParameters
from risk.margin.shares import ShareMargin
from risk.vocabulary import BUY, CNC, Product, Side, products_on


class MarginGroup(Protocol):
    """A group of legs whose margins offset each other. Its methods take only legs that it made."""

    blocked: int
    paid: int  # its `price` when that was last counted

    @property
    def legs(self) -> Mapping[str, Leg]: ...
    def leg(self, params: RiskParameters, product: Product) -> Leg: ...
    def move(self, leg: Any, low: int, high: int) -> None: ...
    def margin(self) -> int: ...
    def price(self) -> int: ...
    def is_exit(self, leg: Any, side: Side, quantity: int, before: int) -> bool: ...
    def breakdown(self) -> Breakdown: ...


class Margins:
    """The margin blocked for an account. Quantities are as ordered, prices are points, and amounts are paise.

    Products do not offset each other, because an intraday hedge is gone by the close. A leg keeps the risk parameters
    that it began with until `repriced`.
    """

    __slots__ = ("_moved", "_shown", "blocked_paise", "exposure_paise", "groups", "paid_paise", "realised_paise")

    def __init__(self) -> None:
        self.groups: dict[tuple[str, Product], MarginGroup] = {}
        self._moved: tuple[DerivativesMargin, ...] = ()  # since `_shown` was brought up to date
        self._shown = 0, 0
        self.blocked_paise = 0
        self.paid_paise = 0  # the part of that which is a price: delivery and option premium
        self.exposure_paise = 0  # of every leg that is not for delivery
        self.realised_paise = 0  # with shares netted across exchanges

    def try_hold(
        self,
        params: RiskParameters,
        product: Product,
        side: Side,
        quantity: int,
        price: int,
        spare_paise: int,
        replacing: tuple[int, int] | None = None,
    ) -> int | None:
        """Checks and blocks in one step. Returns None if it held the order, and otherwise what the order needs.

        A true exit passes whatever is spare. That includes any sale for delivery: check the holdings first.
        `replacing` is the quantity and price held so far for an order that is being modified.
        """
        book = self.groups.get((params.group, product)) or self._open(params, product)
        leg, before, extra = book.leg(params, product), book.blocked, quantity
        if replacing:
            leg.hold_at(side, -replacing[0], replacing[1])
            extra -= replacing[0]
        leg.hold_at(side, quantity, price)
        low, high = (0, extra) if side is BUY else (-extra, 0)
        book.move(leg, low, high)
        required = book.margin() - before
        if required <= spare_paise or (required <= 0 and extra <= 0) or book.is_exit(leg, side, extra, before):
            book.blocked += required
            self.blocked_paise += required
            if product is CNC or params.contract.expiry:
                self._count_price(book)
            if product is not CNC:
                released = replacing[0] * params.notional(replacing[1]) if replacing else 0
                self.exposure_paise += quantity * params.notional(price) - released
            return None
        leg.hold_at(side, -quantity, price)
        if replacing:
            leg.hold_at(side, *replacing)
        book.move(leg, -low, -high)
        return required

    def hold(self, params: RiskParameters, product: Product, side: Side, quantity: int, price: int) -> None:
        """Holds with no check. A negative quantity releases what was held at that price."""
        book = self.groups.get((params.group, product)) or self._open(params, product)
        leg = book.leg(params, product)
        leg.hold_at(side, quantity, price)
        book.move(leg, *((0, quantity) if side is BUY else (-quantity, 0)))
        if product is not CNC:
            self.exposure_paise += quantity * params.notional(price)
        self._settle(book)
        if not (leg.quantity or leg.bought or leg.buying or leg.selling or params.risk or leg.withheld.quantity):
            del self.groups[params.group, product]  # it never traded, so nothing of it need be kept

    def book(self, params: RiskParameters, product: Product, side: Side, quantity: int, price: int) -> None:
        """Takes in a trade. Release its order's hold as well, before or after."""
        book = self._book(params, product)
        leg = book.leg(params, product)
        realised, exposure = leg.realised, leg.exposure_paise()
        leg.book(side, quantity, price)
        self._follow(book, leg, quantity if side is BUY else -quantity, realised, exposure)

    def convert(self, params: RiskParameters, old: Product, new: Product, quantity: int) -> None:
        """Moves part of a position, negative if it is short, at its average cost."""
        cost = self.leg(params, old).cost_of(quantity)
        self.remove(params, old, quantity)
        self.carry(params, new, quantity, cost)

    def withhold(self, params: RiskParameters, withheld: Withheld) -> None:
        """Sets what is withheld for a share's unsettled holdings that were sold today."""
        book = self._book(params, CNC)
        leg = book.leg(params, CNC)
        self.realised_paise -= withheld.realised_paise - leg.withheld.realised_paise
        leg.withheld = withheld
        self._settle(book)

    def exposure_to(self, params: RiskParameters) -> int:
        """Returns the exposure in one contract, or in one share on both exchanges, over all products."""
        exposure = 0
        groups, group = self.groups, params.group
        for product in products_on(params.contract.exchange):
            if book := groups.get((group, product)):
                exposure += book.leg(params, product).exposure_paise()
        return exposure

    def leg(self, params: RiskParameters, product: Product) -> Leg:
        """Returns a leg to read, never to change. A share's leg is its position on both exchanges together."""
        return (self.groups.get((params.group, product)) or self._open(params, product)).leg(params, product)

    def legs(self) -> Iterator[Leg]:
        return (leg for book in self.groups.values() for leg in book.legs.values())

    def breakdown(self) -> Breakdown:
        parts = (astuple(book.breakdown()) for book in self.groups.values())
        return Breakdown(*map(sum, zip(*parts, strict=True)))

    def span_and_premium(self) -> tuple[int, int]:
        """Returns the SPAN and premium totals. It recounts only what has changed since the last call."""
        for book in self._moved:
            span, premium = book.span(), book.price()
            self._shown = self._shown[0] + span - book.shown[0], self._shown[1] + premium - book.shown[1]
            book.shown = span, premium
        self._moved = ()
        return self._shown

    def repriced(self, params: Mapping[tuple[str, str], RiskParameters], *, with_orders: bool = True) -> "Margins":
        """Returns a copy under new risk parameters, by exchange and symbol. A leg that has none there keeps its own."""
        copy = Margins()
        copy.realised_paise = self.realised_paise
        for leg in self.legs():
            copy._take(leg, params.get(leg.params.name, leg.params), Side if with_orders else ())
        return copy

    def only(self, legs: Iterable[Leg]) -> "Margins":
        """Returns a copy with only these of its legs."""
        copy = Margins()
        for leg in legs:
            copy._take(leg, leg.params, Side)
        return copy

    def without_exits(self) -> "Margins":
        """Returns a copy without the orders that only close a position on margin."""
        copy = Margins()
        copy.realised_paise = self.realised_paise
        for leg in self.legs():
            copy._take(leg, leg.params, [side for side in Side if leg.product is CNC or leg.closable(side) < 0])
        return copy

    def _take(self, leg: Leg, params: RiskParameters, sides: Iterable[Side]) -> None:
        """Adds another account's position, and its orders on those sides."""
        if leg.quantity or leg.cost:
            self.carry(params, leg.product, leg.quantity, leg.cost)
        if leg.withheld.quantity:
            book = self._book(params, CNC)
            book.leg(params, CNC).withheld = leg.withheld  # `realised_paise` is copied whole, and allows for it
            self._settle(book)
        for side in sides:
            for price, quantity in (leg.bids if side is BUY else leg.offers).items():
                self.hold(params, leg.product, side, quantity, price)

    def remove(self, params: RiskParameters, product: Product, quantity: int) -> None:
        """Takes part of a position away, negative if it is short, at its average cost."""
        self.carry(params, product, -quantity, self.leg(params, product).cost_of(quantity))

    def carry(self, params: RiskParameters, product: Product, quantity: int, cost_paise: int) -> None:
        """Takes in a position, negative if short, at a total cost. A long option blocks that cost as premium."""
        book = self._book(params, product)
        leg = book.leg(params, product)
        realised, exposure = leg.realised, leg.exposure_paise()
        leg.carry(quantity, cost_paise)
        self._follow(book, leg, quantity, realised, exposure)

    def _follow(self, book: MarginGroup, leg: Leg, change: int, realised_before: int, exposure_before: int) -> None:
        self.realised_paise += leg.realised - realised_before
        if leg.product is not CNC:
            self.exposure_paise += leg.exposure_paise() - exposure_before
        book.move(leg, change, change)
        self._settle(book)

    def _book(self, params: RiskParameters, product: Product) -> MarginGroup:
        return self.groups.get((params.group, product)) or self._open(params, product)

    def _open(self, params: RiskParameters, product: Product) -> MarginGroup:
        book: MarginGroup = (
            DerivativesMargin(params.risk.underlying) if params.risk else ShareMargin(Leg.of(params, product))
        )
        self.groups[shared_key(params.group, product)] = book
        return book

    def _settle(self, book: MarginGroup) -> None:
        margin = book.margin()
        self.blocked_paise += margin - book.blocked
        book.blocked = margin
        self._count_price(book)

    def _count_price(self, book: MarginGroup) -> None:
        paid = book.price()
        self.paid_paise += paid - book.paid
        book.paid = paid
        if type(book) is DerivativesMargin and book not in self._moved:
            self._moved += (book,)
