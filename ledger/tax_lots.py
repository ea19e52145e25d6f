"""Tax lots: what is left of each purchase, oldest first. A sale takes the oldest.

Values are divided in whole paise, and a lot's last units take what is left of it, so nothing is lost to rounding.
"""

from bisect import insort
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ledger.balances import Holding


class TaxLot(msgspec.Struct, array_like=True, gc=False):
    day: date
    quantity: int  # negative when short
    value_paise: int
    funded: int = 0  # how many of them are on MTF

    def take(self, units: int) -> "TaxLot":
        part = units if self.quantity > 0 else -units
        value = self.value_paise * part // self.quantity
        self.quantity -= part
        self.value_paise -= value
        self.funded = max(0, min(self.funded, self.quantity))
        return TaxLot(self.day, part, value)


# One client's lots, by `Holding.share`. A share has one queue, whichever exchange and product it was bought in.
TaxLots = dict[str, tuple[TaxLot, ...]]


class Costs(NamedTuple):
    """A share's lots added up: those that the client has paid for, and those on MTF."""

    own: int
    own_paise: int
    funded: int
    funded_paise: int


def copied(lots: Iterable[TaxLot]) -> deque[TaxLot]:
    return deque(replace(lot) for lot in lots)


def rekeyed(lots: TaxLots, keys: Mapping[str, str]) -> TaxLots:
    """Returns the lots under their shares' present keys. Two queues that are now one share's are merged."""
    merged: TaxLots = {}
    for share, its in lots.items():
        add_lots(merged, keys.get(share, share), *its)
    return merged


def add_lots(lots: TaxLots, share: str, *more: TaxLot) -> None:
    """Adds to a share's lots, and keeps them oldest first."""
    lots[share] = tuple(sorted((*lots.get(share, ()), *more), key=lambda lot: lot.day))


def offset(lots: deque[TaxLot], new: TaxLot) -> Iterator[tuple[TaxLot, TaxLot]]:
    """Matches `new` against the oldest lots, and yields (purchase, sale) pairs. What is left of it stays open."""
    while lots and lots[0].quantity * new.quantity < 0:
        units = min(abs(lots[0].quantity), abs(new.quantity))
        opened, closed = lots[0].take(units), new.take(units)
        if not lots[0].quantity:
            lots.popleft()
        yield (opened, closed) if opened.quantity > 0 else (closed, opened)
    if new.quantity:
        # Bonus shares are there ahead of their date, and what is bought meanwhile is older.
        insort(lots, new, key=lambda lot: lot.day)


def take_oldest(lots: deque[TaxLot], units: int) -> list[TaxLot]:
    """Removes and returns that many of the oldest units, or all that there are."""
    units = min(units, sum(lot.quantity for lot in lots))
    return [bought for bought, _ in offset(lots, TaxLot(date.max, -units, 0))] if units > 0 else []


def resized(lots: Sequence[TaxLot], new: int, cut_paise: int = 0, *, to_nearest: bool = False) -> deque[TaxLot]:
    """Rescales lots, keeping each one's date and cost less its share of the cut. One left empty joins the next."""
    result: deque[TaxLot] = deque()
    old, seen, given, cut, value = sum(lot.quantity for lot in lots), 0, 0, 0, 0
    for lot in lots:
        seen += lot.quantity
        value += lot.value_paise
        if units := (abs(new) * seen + (old // 2 if to_nearest else 0)) // old - given:
            share, funded = cut_paise * seen // old - cut, units * lot.funded // lot.quantity
            result.append(TaxLot(lot.day, units if new > 0 else -units, value - share, funded))
            given, cut, value = given + units, cut + share, 0
    if result:  # rounding to the nearest can leave the last lots with no share
        result[-1].value_paise += value - (cut_paise - cut)
    return result


def set_funded(lots: Sequence[TaxLot], quantity: int) -> None:
    """Marks that many units as on MTF, changing as few marks as it can."""
    more = quantity - sum(lot.funded for lot in lots)
    for lot in reversed(lots) if more > 0 else lots:
        funded = max(0, min(lot.funded + more, lot.quantity))
        more, lot.funded = more - (funded - lot.funded), funded


def costs(lots: Sequence[TaxLot]) -> Costs:
    funded, funded_paise = 0, 0
    for lot in lots:
        funded += lot.funded
        funded_paise += lot.value_paise * lot.funded // lot.quantity
    quantity, paise = sum(lot.quantity for lot in lots), sum(lot.value_paise for lot in lots)
    return Costs(quantity - funded, paise - funded_paise, funded, funded_paise)


def cost_changes(holdings: Iterable[Holding], tax_lots: Mapping[str, Sequence[TaxLot]]) -> list[Holding]:
    """Returns the changes that give each holding the cost of its lots.

    A share whose lots come to another quantity is left alone. That lasts only while a short delivery is open.
    """
    listings: dict[str, list[Holding]] = {}
    for holding in holdings:
        if holding.quantity and holding.share in tax_lots:
            listings.setdefault(holding.share, []).append(holding)
    changes = []
    for share, held in listings.items():
        left = TaxLot(date.min, *costs(tax_lots[share])[:2])
        if left.quantity == sum(each.quantity for each in held):
            for each in held:
                if paise := left.take(each.quantity).value_paise - each.cost_paise:
                    changes.append(replace(each, quantity=0, cost_paise=paise, t1=0))
    return changes
