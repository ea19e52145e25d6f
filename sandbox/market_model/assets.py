"""What the model is told about the things that it prices."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from sandbox.market_model.tracks import chance

NIFTY, VIX = "NIFTY", "INDIA VIX"
FIRST_VIX = 14.0  # on the eve of the first day
EQUITY = "NSE"
# Venues whose underlyings have their own hours. All the others keep NSE's.
_HOURS_OF = {"MCX": "MCX", "NCO": "MCX", "CDS": "CDS", "BCD": "CDS"}
_VOLATILITIES = {"MCX": 0.25, "CDS": 0.05}


class Asset(NamedTuple):
    """A share, an index, a commodity or a currency."""

    name: str
    close: float  # rupees, on the eve of the first day
    beta: float = 1.0  # to NIFTY
    own_volatility: float = 0.0  # a year, besides NIFTY's
    market: str = EQUITY  # the venue whose hours it keeps
    has_drift: bool = True
    members: Mapping[str, float] | None = None  # an index's shares, all in NIFTY, and the units of each


class Security(NamedTuple):
    """Something to price: an asset itself, or a future or an option on it."""

    name: str  # of the asset
    venue: str = EQUITY
    kind: str = "EQ"  # or FUT, CE or PE
    expiry: date | None = None  # its last day
    strike: float = 0.0  # rupees
    spot: float = (
        0.0  # the asset's close on the eve of the first day, to which its prices are scaled; 0 for the model's
    )
    is_index: bool = False  # the asset is one

    @property
    def market(self) -> str:
        return _HOURS_OF.get(self.venue, EQUITY)


def made_up(name: str, close: float = 100.0, market: str = EQUITY, *, is_index: bool = False) -> Asset:
    """An asset with the usual traits of its kind. They depend on its name, and on no seed."""
    if market != EQUITY:
        return Asset(name, close, 0, _VOLATILITIES[market], market)
    draws = chance(name)
    if is_index:
        return Asset(name, close, draws.uniform(0.9, 1.1), draws.uniform(0.04, 0.10))
    return Asset(name, close, draws.uniform(0.7, 1.3), draws.uniform(0.15, 0.24))
