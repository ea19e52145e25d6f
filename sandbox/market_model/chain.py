"""Which strikes and expiries an option chain lists.

The expiries and the reach of the strikes are NSE's. Where little trades the strikes are further apart than NSE's, since
every listed contract takes time at the end of each day.
"""

import math
from calendar import THURSDAY, TUESDAY
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import count
from typing import NamedTuple

from marketdata.calendar import Calendar

_REACH, _FAR_REACH = 0.09, 0.12  # either side of the spot price
_WING_STEPS = 5


class Chain(NamedTuple):
    close_strikes: int  # each side, at the usual step, in the busy expiries
    weeklies: int = 0  # the coming weeks that have an expiry, be it the month's
    monthlies: int = 0
    quarterlies: int = 0
    half_yearlies: int = 0
    far_step: int = 0  # rupees between the strikes of those two

    def strikes(self, spot: float, step: int, *, is_busy: bool) -> list[int]:
        """A weekly or monthly expiry's strikes. A chain follows the price by listing those that it lacks."""
        wings = around(spot, step * _WING_STEPS, round(spot * _REACH / step / _WING_STEPS))
        return sorted({*wings, *(around(spot, step, self.close_strikes) if is_busy else ())})

    def far_strikes(self, spot: float) -> range:
        return around(spot, self.far_step, max(round(spot * _FAR_REACH / self.far_step), 1))

    def far_months(self, last_monthly: date) -> list[date]:
        """The first days of the later months that have a quarterly or a half-yearly expiry."""
        months, month = [], last_monthly.year * 12 + last_monthly.month
        for apart in [3] * self.quarterlies + [6] * self.half_yearlies:
            month += apart - month % apart
            months.append(date((month - 1) // 12, (month - 1) % 12 + 1, 1))
        return months


# The expiries of NIFTY and BANKNIFTY are as in NSE's bhavcopy of 3 November 2025.
CHAINS = {
    "NIFTY": Chain(45, weeklies=5, monthlies=3, quarterlies=3, half_yearlies=8, far_step=1000),
    "BANKNIFTY": Chain(20, monthlies=3, quarterlies=3, far_step=1500),
    "SENSEX": Chain(20),
}


def expiry_weekday(venue: str, day: date) -> int:
    """The weekday of NFO's or BFO's expiries. The two swapped days in September 2025."""
    return TUESDAY if (venue == "NFO") == (day >= date(2025, 9, 1)) else THURSDAY


def weekly_expiries(venue: str, first: date, calendar: Calendar) -> Iterator[date]:
    """Every week's expiry, from a day on."""
    days = (first + timedelta(days=ahead) for ahead in count())
    expiries = (calendar.expiry_day(day, venue) for day in days if day.weekday() == expiry_weekday(venue, day))
    return (expiry for expiry in expiries if expiry >= first)


def around(spot: float, step: int, each_side: int) -> range:
    middle = math.floor(spot / step + 0.5)
    return range(max(middle - each_side, 1) * step, (middle + each_side + 1) * step, step)
