"""An account's money: what the ledger holds, less what its unposted trades and open orders have taken."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import date

from common.money import PAISE_PER_RUPEE, grouped, rupees_text
from common.venues import CASH_VENUES
from ledger.balances import Balances
from risk import money
from risk.carried import CLOSE_OUT_PERCENT, Carried
from risk.margin.account import Margins
from risk.margin.terms import MILLION, Terms
from risk.money import Assets, Usage
from risk.positions import PARTS_PER_UNIT, Position
from risk.terms import BUY, CNC, MIS, MTF, Name, Objection, Product, Side

PositionKey = tuple[str, str, Product]  # exchange, symbol, product
LastPrice = Callable[[int], int]  # of a token; 0 if there is none
_NOTHING_CARRIED = Carried()


class Portfolio:
    """Change it only through these methods, which keep the totals that make a check constant-time.

    `margins` decides what is blocked, with shares netted by ISIN. `positions` are as the client sees them.
    """

    __slots__ = ("_unpledged", "assets", "carried", "charges_paise", "margins", "positions")

    def __init__(self, assets: Assets) -> None:
        self.assets = assets
        self.carried = _NOTHING_CARRIED
        self.margins = Margins()
        self.positions: dict[PositionKey, Position] = {}
        self.charges_paise = 0  # estimated
        self._unpledged: Counter[str | Name] | None = None  # shares in the ledger, by ISIN and by listing

    def bring_forward(self, carried: Carried, terms: Mapping[Name, Terms], today: date | None) -> None:
        """Before any trade is booked."""
        assets, self.carried = self.assets, carried
        assets.revision, assets.unposted_paise = carried.revision, carried.unposted.cash_paise
        self.set_balances(assets.balances)
        for lot in carried.lots:
            its = terms[lot.exchange, lot.symbol]
            position, unsettled = self.position(its, lot.product), lot.cost_paise
            position.carry(lot.quantity, lot.cost_paise)
            if lot.product is not MTF:
                # The ledger has an option's premium, and a future's profit up to its mark.
                unsettled = abs(lot.quantity) * lot.mark * its.point_paise
                if lot.mark:
                    position.marked = (unsettled - lot.cost_paise) * (1 if lot.quantity > 0 else -1)
                else:
                    position.billed_parts, position.billed_cost = abs(lot.quantity) * PARTS_PER_UNIT, lot.cost_paise
            self.margins.carry(its, lot.product, lot.quantity, unsettled)
        for name, quantity in carried.pledged:
            self.pledge(name, quantity, terms)
        self.begin_day(today)
        for lot in carried.lots if today == carried.day else ():
            self.positions[lot.exchange, lot.symbol, lot.product].is_unpriced = lot.is_rebased or lot.mark > 0

    def usage(self, margins: Margins | None = None) -> Usage:
        margins = margins or self.margins
        return Usage(margins.blocked_paise, margins.paid_paise, margins.realised_paise, self.charges_paise)

    def usage_in_detail(self) -> Usage:
        usage = self.usage()
        usage.revision = self.assets.revision
        usage.span, usage.premium = self.margins.span_and_premium()
        return usage

    @property
    def available_paise(self) -> int:
        """Before any open loss."""
        return money.free_cash(self.assets, self.usage())

    def open_loss_paise(self, last_price: LastPrice) -> int:
        return max(0, -money.open_profit(self.positions.values(), last_price))

    def written_paise(self) -> int:
        """What carried short options are worth, beyond the bought ones. Cash has their premium, but it is owed."""
        billed = (each for each in self.positions.values() if each.billed_parts)
        return max(0, sum(each.billed_value() * (1 if each.quantity < 0 else -1) for each in billed))

    def withdrawable_paise(self, last_price: LastPrice) -> int:
        """Only settled money: the proceeds of a sale can be traded with, but not taken out."""
        unsettled = self.margins.sale_credit_paise() + self._mtf_margin_freed() + self.assets.unsettled_paise
        return max(
            0, money.free_cash(self.assets, self._usage_if_delivered()) - self.open_loss_paise(last_price) - unsettled
        )

    def closable(self, terms: Terms, product: Product, side: Side) -> int:
        """How much more can be traded on this side and only reduce what the client has, given its open orders."""
        leg = self.margins.leg(terms, product)
        if product is not CNC:
            return leg.closable(side)
        return 0 if side is BUY else leg.closable(side) + self.unpledged(terms)

    def unpledged(self, terms: Terms) -> int:
        if self._unpledged is None:
            self._unpledged = Counter()
            for holding in self.assets.balances.holdings:
                name = (holding.exchange, holding.symbol)
                self._unpledged.update(
                    dict.fromkeys((name, holding.isin), holding.quantity - self.assets.pledged.get(name, 0))
                )
        return self._unpledged[terms.isin or terms.name]

    def try_hold(
        self,
        terms: Terms,
        product: Product,
        side: Side,
        quantity: int,
        price: int,
        charges: int,
        last_price: LastPrice,
        replacing: tuple[int, int] | None = None,
    ) -> Objection | None:
        """Checks and blocks in one step. `charges` is what the order adds to them. A true exit needs no funds."""
        if side is not BUY and (product is CNC or product is MTF):
            free = max(0, self.closable(terms, product, side) + (replacing[0] if replacing else 0))
            if quantity > free and not (replacing and quantity <= replacing[0]):
                return lack_of_holdings(terms, quantity, free)

        margins, assets, usage = self.margins, self.assets, self.usage()
        available = money.free_cash(assets, usage)
        # An account that could lose all of its exposure, and still pay for all of it and this order, is not marked.
        if self.positions and available - charges < 2 * margins.exposure_paise + quantity * terms.notional(price):
            available -= self.open_loss_paise(last_price)
        spare = available - charges
        if assets.collateral_paise and product is not CNC and not (side is BUY and terms.contract.strike):
            spare = money.free_margin(assets, usage, spare)
        required = margins.try_hold(terms, product, side, quantity, price, spare, replacing)
        if required is not None:
            return lack_of_funds(max(0, required), charges, spare + charges)
        self.charges_paise += charges
        return None

    def position(self, terms: Terms, product: Product) -> Position:
        key = (terms.contract.exchange, terms.contract.symbol, product)
        position = self.positions.get(key)
        if position is None:
            position = self.positions[key] = Position(terms.contract, product, terms.point_paise)
            _describe(position, terms)
        return position

    def convert(self, terms: Terms, old: Product, new: Product, quantity: int, *, is_overnight: bool) -> None:
        """Moves part of a position, negative if it is short, at its average cost."""
        self.margins.convert(terms, old, new, quantity)
        self.position(terms, old).convert_to(self.position(terms, new), quantity, is_overnight=is_overnight)
        self.assets.at_close = ()

    def pledge(self, name: Name, quantity: int, terms: Mapping[Name, Terms]) -> None:
        """A negative quantity releases."""
        pledged = self.assets.pledged
        pledged[name] = pledged.get(name, 0) + quantity
        if not pledged[name]:
            del pledged[name]
        self._unpledged = None
        self._value_collateral(terms)

    def set_balances(self, balances: Balances) -> None:
        self.assets.balances, self._unpledged = self.carried.laid_over(balances), None

    def reprice(self, changed: Mapping[Name, Terms], terms: Mapping[Name, Terms]) -> None:
        """`terms` has every contract, with those that have `changed` among them."""
        if any(leg.terms.name in changed for leg in self.margins.legs()):
            self.margins = self.margins.repriced(terms)
        for position in self.positions.values():
            if new := changed.get((position.contract.exchange, position.contract.symbol)):
                _describe(position, new)
        self._value_collateral(terms)

    def begin_day(self, today: date | None) -> None:
        assets, carried = self.assets, self.carried
        assets.locked_paise, assets.unsettled_paise = carried.withheld(today)
        assets.day = today
        assets.at_close = carried.at_close if today == carried.day else ()
        for position in self.positions.values():
            position.begin_day()
            position.is_unpriced = False

    def _usage_if_delivered(self) -> Usage:
        """Intraday shares that are left open become a purchase, a sale of holdings or a short delivery."""
        usage = self.usage()
        for leg in self.margins.legs():
            if leg.product is not MIS or not leg.quantity or leg.contract.exchange not in CASH_VENUES:
                continue
            if leg.quantity > 0:
                units, percent = leg.quantity, 100
            else:
                own = self.margins.books.get((leg.terms.group, CNC))
                in_hand = self.unpledged(leg.terms) + (own.leg(leg.terms, CNC).quantity if own else 0)
                units, percent = max(0, -leg.quantity - max(0, in_hand)), CLOSE_OUT_PERCENT
            value = leg.cost * units // abs(leg.quantity)
            usage.paid += value * percent // 100
            usage.blocked += value * percent // 100 - value * leg.terms.rate_of(MIS) // MILLION
        return usage

    def _mtf_margin_freed(self) -> int:
        """By selling shares that were brought forward, whose proceeds have yet to come."""
        funded = {(lot.exchange, lot.symbol): lot.cost_paise for lot in self.carried.lots if lot.product is MTF}
        freed = 0
        for leg in self.margins.legs() if funded else ():
            if leg.product is MTF:
                freed += max(0, funded.get(leg.terms.name, 0) - leg.cost) * leg.terms.rate_of(MTF)
        return freed // MILLION

    def _value_collateral(self, terms: Mapping[Name, Terms]) -> None:
        assets = self.assets
        assets.collateral_paise = sum(terms[name].collateral_paise(count) for name, count in assets.pledged.items())
        assets.collateral_share = min(MILLION, max((terms[n].collateral_share for n in assets.pledged), default=0))


def _describe(position: Position, terms: Terms) -> None:
    position.contract, position.isin = terms.contract, terms.isin
    position.awaits_action = terms.awaits_action
    position.span_value = terms.risk.option_value if terms.risk else 0
    position.mtf_rate = terms.rate_of(MTF) if position.product is MTF else 0


def lack_of_holdings(terms: Terms, required: int, available: int) -> Objection:
    return Objection(
        "INSUFFICIENT_HOLDINGS",
        f"Insufficient holdings of {terms.contract.symbol}: needs {grouped(required)}, available {grouped(available)}.",
        {"required": required, "available": available},
    )


def lack_of_funds(required: int, charges: int, available: int) -> Objection:
    needs = rupees_text(required) + (f" and {rupees_text(charges)} in charges" if charges > 0 else "")
    figures = {"required": required, "charges": max(0, charges), "available": available}
    return Objection(
        "INSUFFICIENT_FUNDS",
        f"Insufficient funds: needs {needs}, available {rupees_text(available)}.",
        {name: paise / PAISE_PER_RUPEE for name, paise in figures.items()},
    )
