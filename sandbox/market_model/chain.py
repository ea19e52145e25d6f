"""Which strikes and expiries an option chain lists, after NSE's."""

import math
from datetime import date
from typing import NamedTuple


class Chain(NamedTuple):
    weeklies: int  # the coming weeks that have an expiry, be it the month's
    monthlies: int
    strikes_each_side: int
    quarterlies: int = 0
    half_yearlies: int = 0
    far_step: int = 0  # rupees between the strikes of those two


# As in NSE's bhavcopy of 3 November 2025. BSE's chain is taken to be like NIFTY's near months.
CHAINS = {
    "NIFTY": Chain(5, 3, 45, 3, 8, 1000),
    "BANKNIFTY": Chain(0, 3, 60, 3, 0, 1500),
    "SENSEX": Chain(2, 1, 45),
}
_FAR_STRIKES_EACH_SIDE = 6


def strikes(spot: float, step: int, each_side: int) -> range:
    """The strikes around a price. Listing those that are missing, whenever it has moved, makes the chain follow it."""
    middle = math.floor(spot / step + 0.5)
    return range(max(middle - each_side, 1) * step, (middle + each_side + 1) * step, step)


def far_strikes(chain: Chain, spot: float) -> range:
    return strikes(spot, chain.far_step, _FAR_STRIKES_EACH_SIDE)


def far_months(chain: Chain, last_monthly: date) -> list[date]:
    """The first days of the months after the monthly expiries that have a quarterly or a half-yearly one."""
    months, month = [], last_monthly.year * 12 + last_monthly.month
    for apart in [3] * chain.quarterlies + [6] * chain.half_yearlies:
        month += apart - month % apart
        months.append(date((month - 1) // 12, (month - 1) % 12 + 1, 1))
    return months
