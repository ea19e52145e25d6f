"""Recognises position, holding and obligation differences that follow from a trade break, and so need no break."""

from collections.abc import Iterator, Sequence
from datetime import date

from marketdata.contracts import Contract, underlying_of
from marketdata.models import Instrument
from reconciliation import breaks
from reconciliation.trades import TradeEvidence, sides_of
from risk.vocabulary import Name

MOST_COMBINED = 12


def is_explained_by(effects: Sequence[int], difference: int) -> bool:
    """Whether some of the effects add up to the difference. A fault in the trade file alone affects no other file."""
    effects = [effect for effect in effects if effect]
    if difference in (0, sum(effects)) or len(effects) > MOST_COMBINED:
        return difference in (0, sum(effects))
    sums = {0}
    for effect in effects:
        sums |= {each + effect for each in sums}
    return difference in sums


class TradeBreaks:
    """The open and accepted trade breaks, up to a day."""

    def __init__(self, day: date) -> None:
        self._breaks = list(breaks.unremedied_trade_breaks().filter(day__lte=day))
        self._day = day

    def trades(self, *, of_the_day: bool = False) -> Iterator[tuple[int, int, TradeEvidence]]:
        """Yields (break id, sign, trade) for each side of each break. The sign is 1 for the file's, -1 for ours."""
        for each in self._breaks:
            if each.day == self._day or not of_the_day:
                yield from ((each.pk, sign, side) for sign, side in zip((-1, 1), sides_of(each), strict=True) if side)

    def underlyings_in_doubt(self) -> set[tuple[str, str]]:
        """Returns (client, underlying) of breaks open overnight. An expiry or split may move their effect."""
        sides = [
            side for each in self._breaks if each.day < self._day and not each.closed_at for side in sides_of(each)
        ]
        family = underlyings_of({(side.exchange, side.symbol) for side in sides if side})
        return {(side.client_id, family[side.exchange, side.symbol]) for side in sides if side}


def underlyings_of(names: set[Name]) -> dict[Name, str]:
    """Maps each instrument to its underlying, or to its own symbol if it has none."""
    rows = Instrument.objects.filter(symbol__in={symbol for _, symbol in names})
    contracts = (Contract(*row) for row in rows.values_list(*Contract.__struct_fields__))
    return {name: name[1] for name in names} | {(each.exchange, each.symbol): underlying_of(each) for each in contracts}
