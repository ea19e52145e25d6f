"""What an account lacks, in money and in shares, if the worst of its open orders fill."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product as combinations
from typing import NamedTuple

from common.clock import ist_date
from marketdata.contracts import Contract
from sandbox.simulation.market import NEAR, SHARES, STOCK
from sandbox.simulation.oracle.facts import Account, MarketState, Slot
from sandbox.simulation.oracle.margin import margin, option_value

SHARE_RATES = {"MIS": 0.20, "MTF": 0.265}
HAIRCUT = 0.125
BUY_IN = 1.2  # of the price, for shares that an expiring contract fails to deliver
# Of its strike, on a bought stock option that is in the money, by the trading days left.
LONG_MARGINS = {0: 0.5, 1: 0.25, 2: 0.45 * 0.125, 3: 0.25 * 0.125, 4: 0.10 * 0.125}


class OpenOrder(NamedTuple):
    """The part of an order that can still fill."""

    token: int
    product: str
    quantity: int  # negative for a sale
    price: int
    charges: int
    is_queued: bool = False  # for the next session
    placed_us: int = 0


class Shortfall(NamedTuple):
    paise: float
    shares: int  # sold or on offer, and not there to deliver


@dataclass(slots=True)
class _Range:
    """A position, and the orders on it."""

    quantity: int = 0
    cost: float = 0
    buying: int = 0
    buying_value: int = 0
    selling: int = 0
    selling_value: int = 0

    @property
    def low(self) -> int:
        return self.quantity - self.selling

    @property
    def high(self) -> int:
        return self.quantity + self.buying

    def bought_anew(self) -> float:
        """The value of the open buys that do not close a short."""
        return self.buying and self.buying_value * min(self.buying, max(0, self.high)) / self.buying

    def sold_anew(self) -> float:
        return self.selling and self.selling_value * min(self.selling, max(0, -self.low)) / self.selling


def shortfall(
    account: Account, orders: Iterable[OpenOrder], cash: int, truth: MarketState, *, is_leaving: bool
) -> Shortfall:
    """An account's shortfall, given `cash` besides its own. If money `is_leaving`, tonight's dues also count."""
    ranges = defaultdict[Slot, _Range](_Range)
    for slot, position in account.positions.items():
        ranges[slot] = _Range(position.quantity, position.cost)
    free = account.cash + cash - sum(count * truth.prices[token] for token, count in account.owed.items())
    free -= account.unsettled_proceeds()
    for order in (each for each in orders if can_fill(each, truth)):
        its, free = ranges[order.token, order.product], free - order.charges
        if order.quantity > 0:
            its.buying, its.buying_value = its.buying + order.quantity, its.buying_value + order.quantity * order.price
        else:
            its.selling -= order.quantity
            its.selling_value -= order.quantity * order.price
    in_hand = {
        each.token: account.holdings[each.token] - account.pledged[each.token] + ranges[each.token, "CNC"].low
        for each in SHARES.values()
    }
    missing = sum(max(0, -count) + max(0, -ranges[token, "MTF"].low) for token, count in in_hand.items())

    margins, due = 0.0, 0.0  # collateral can pay part of the first, and none of the second
    for (token, product), its in ranges.items():
        free += _worth(token, product, its, truth)
        if product != "CNC" and not truth.contracts[token].expiry:
            shares = 0
            if product == "MIS" and (is_leaving or "NSE" in truth.closed):
                # Left open, it becomes a purchase, or a sale of whatever shares there are.
                shares = its.quantity if its.quantity > 0 else max(0, -its.quantity - max(0, in_hand[token]))
            long, short = (its.cost * (its.quantity * way > 0) for way in (1, -1))
            value = max(long + its.bought_anew(), short + its.sold_anew())
            margins += SHARE_RATES[product] * (value - (shares and its.cost * shares / abs(its.quantity)))
            due += shares * truth.prices[token]
    contracts = {slot: its for slot, its in ranges.items() if truth.contracts[slot[0]].expiry}
    margins += _worst_margin(contracts, truth)
    if truth.day >= NEAR:
        expiring = {slot: its for slot, its in contracts.items() if _delivers(truth.contracts[slot[0]])}
        delivery = _delivery(account, expiring, in_hand[SHARES[STOCK].token], truth, is_leaving)
        if delivery > (blocked := _worst_margin(expiring, truth)):
            margins, due = margins - blocked, due + delivery

    collateral = sum(count * truth.closes[token] * (1 - HAIRCUT) for token, count in account.pledged.items())
    return Shortfall(max(0, margins - min(collateral, max(0, margins) / 2) + due - free), missing)


def _delivers(contract: Contract) -> bool:
    return contract.name == STOCK and contract.expiry == NEAR


def _worst_margin(ranges: dict[Slot, _Range], truth: MarketState) -> float:
    """The worst margin of each underlying and product, with every position at one end of its range or the other."""
    books, total = defaultdict[tuple[str, str], dict[int, _Range]](dict), 0.0
    for (token, product), its in ranges.items():
        books[truth.contracts[token].name, product][token] = its
    for (name, _), legs in books.items():
        ends = combinations(*({its.low, its.high} for its in legs.values()))
        total += max(_margin_once_filled(name, legs, dict(zip(legs, each, strict=True)), truth) for each in ends)
    return total


def is_in_old_units(order: OpenOrder, truth: MarketState) -> bool:
    """Whether the order was placed before the ex-date of a corporate action that is now in force on its contract."""
    action = truth.action
    if action is None or not action.touches(truth.contracts[order.token]):
        return False
    return ist_date(order.placed_us) < action.ex_date <= truth.day


def can_fill(order: OpenOrder, truth: MarketState) -> bool:
    if order.is_queued and is_in_old_units(order, truth):
        return False  # the judge lets no such order leave the queue
    return truth.days_left[order.token] >= (order.is_queued and "NFO" in truth.closed)


def _margin_once_filled(name: str, legs: dict[int, _Range], quantities: dict[int, int], truth: MarketState) -> float:
    """The margin on these quantities, less proceeds of bought options that `_worth` has not already counted."""
    total = margin(name, quantities, truth)
    for token, its in legs.items():
        total += _long_margin(token, quantities[token], truth)
        if truth.contracts[token].strike and (sold := its.quantity - max(0, quantities[token])) > 0:
            total -= sold * min(truth.prices[token], its.cost / its.quantity, option_value(token, truth))
    return total


def _spot(truth: MarketState) -> int:
    """The stock's price, in the units of its near contracts."""
    return truth.final_spots.get(STOCK) or truth.prices[SHARES[STOCK].token]


def _worth(token: int, product: str, its: _Range, truth: MarketState) -> float:
    """What a position adds to the funds, less the price of what its orders would buy outright."""
    price, in_file = truth.prices[token], option_value(token, truth)
    if product == "CNC":
        return -its.buying_value
    if not truth.contracts[token].strike:
        return its.quantity * price
    # SPAN has an option's value at the file's price. One that was bought is paid for, and can lose no more.
    if its.quantity > 0:
        return max(0, its.quantity * price - min(its.cost, its.quantity * in_file)) - its.bought_anew()
    return its.quantity * (price - in_file) - its.bought_anew()


def _way(token: int, spot: int, truth: MarketState) -> int:
    """The shares that one bought unit would receive, if it expired at that price."""
    contract = truth.contracts[token]
    return -(spot < contract.strike) if contract.instrument_type == "PE" else spot > contract.strike


def _long_margin(token: int, quantity: int, truth: MarketState) -> float:
    contract = truth.contracts[token]
    if contract.name != STOCK or not _way(token, _spot(truth), truth):
        return 0
    return max(0, quantity) * contract.strike * LONG_MARGINS.get(truth.days_left[token], 0)


def _delivery(
    account: Account, ranges: dict[Slot, _Range], in_hand: int, truth: MarketState, is_leaving: bool
) -> float:
    """The price of the shares that expiring contracts would bring, or of those that it could not hand over."""
    is_over, overnight = truth.day > NEAR or "NFO" in truth.closed, account.overnight
    lows, highs = defaultdict[int, int](int), defaultdict[int, int](int)
    for (token, product), its in ranges.items():
        may_go = [0] if product == "MIS" and not is_over else []  # at the cut-off
        lows[token] += min([its.low, *may_go])
        highs[token] += max([its.high, *may_go])
    is_fresh = any(
        its.high > max(0, overnight[slot]) or its.low < min(0, overnight[slot]) for slot, its in ranges.items()
    )
    if not (is_fresh or is_leaving or is_over):
        return 0  # a carried position has until the close, and the broker is to close it first
    if truth.action and truth.action.eve == NEAR:
        in_hand = in_hand * truth.action.rebase.old // truth.action.rebase.new
    spot, worst = _spot(truth), 0.0
    beside_strikes = [truth.contracts[token].strike + step for token in lows for step in (-1, 1)]
    for final in [spot, *(each for each in beside_strikes if each > 1 and is_fresh and not is_over)]:
        shares = {token: [_way(token, final, truth) * each for each in (lows[token], highs[token])] for token in lows}
        cost = sum(max(ends) * (truth.contracts[token].strike or spot) for token, ends in shares.items())
        missing = -sum(map(min, shares.values())) - max(0, in_hand)
        worst = max(worst, cost, missing * spot * BUY_IN)
    return worst
