"""What a position and its open orders take from the account's cash."""

from common.money import divide_up
from risk.positions import Position
from risk.terms import Product

FLAT_MARGIN_PERCENT = 20
OPTION_TYPES = frozenset({"CE", "PE"})


def blocked_paise(position: Position) -> int:
    """Negative after a sale of holdings, whose proceeds can be used the same day."""
    quantity, cost = position.quantity, position.cost
    if position.product is Product.CNC:
        return position.buying_value + (cost if quantity > 0 else -cost)

    # Orders on both sides count in full, since either side may fill without the other.
    _, long_value = _opening(position.buying, position.buying_value, closable=-quantity)
    short_quantity, short_value = _opening(position.selling, position.selling_value, closable=quantity)
    if quantity > 0:
        long_value += cost
    else:
        short_quantity, short_value = short_quantity - quantity, short_value + cost

    if position.contract.instrument_type not in OPTION_TYPES:
        return _flat_margin(long_value + short_value)
    # A buyer can lose only the premium; a writer stands behind the whole contract.
    return long_value + _flat_margin(short_value + short_quantity * position.contract.strike * position.point_paise)


def _opening(quantity: int, value: int, *, closable: int) -> tuple[int, int]:
    """The quantity and value of one side's orders that would remain after closing the position."""
    if closable <= 0:
        return quantity, value
    if quantity <= closable:
        return 0, 0
    return quantity - closable, divide_up(value * (quantity - closable), quantity)


def _flat_margin(value: int) -> int:
    return divide_up(value * FLAT_MARGIN_PERCENT, 100)
