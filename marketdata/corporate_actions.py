"""What a split, a bonus or a dividend does to prices, quantities and contracts. Halves round up."""

from typing import NamedTuple

from common.money import decimal_text

# A smaller dividend, as a percentage of the share's close, leaves prices, derivatives and waiting orders alone.
LARGE_DIVIDEND_PERCENT = 2


def _nearest(amount: int, divisor: int) -> int:
    return (2 * amount + divisor) // (2 * divisor)


class Rebase(NamedTuple):
    """A corporate action's terms: `old` shares become `new`. A five-way split is (1, 5); a 1:2 bonus is (2, 3)."""

    old: int = 1
    new: int = 1
    dividend: int = 0  # paise a share

    def moves_contracts(self, close: int) -> bool:
        return self.old != self.new or self.dividend * 100 >= close * LARGE_DIVIDEND_PERCENT

    def price(self, points: int, tick: int) -> int:
        """Adjusts a strike, a future's settlement price or a close."""
        return max(1, _nearest((points - self.dividend) * self.old, self.new * tick)) * tick

    def shares(self, quantity: int) -> int:
        """Adjusts a holding, rounding down. The fraction is paid for in cash."""
        return quantity * self.new // self.old

    def lot(self, lot_size: int) -> int:
        return max(1, _nearest(lot_size * self.new, self.old))

    def position(self, quantity: int, lot_size: int) -> int:
        """Adjusts a position, keeping its number of lots."""
        return _nearest(quantity * self.lot(lot_size), lot_size)

    def symbol(self, symbol: str, strike: int, tick: int) -> str:
        """Returns the adjusted symbol: an option is renamed for its new strike."""
        if not strike:
            return symbol
        return symbol[:-2].removesuffix(_strike_text(strike)) + _strike_text(self.price(strike, tick)) + symbol[-2:]


def _strike_text(paise: int) -> str:
    return decimal_text(paise, 100).rstrip("0").rstrip(".")
