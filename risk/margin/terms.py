"""All that is needed to margin and check one contract on one trading date.

Rates are parts per million. Risk is in millionths of a rupee for one unit of order quantity, multiplier included.
"""

from datetime import date

import msgspec

from ledger.charges.rates import Levies
from marketdata.contracts import Contract

MILLION = 1_000_000
MICROS_PER_PAISA = 10_000
SCENARIOS = 16
EXPIRING_TIER = -1


class Underlying(msgspec.Struct, frozen=True, array_like=True, gc=False):
    price: int  # for one unit of the price, not of quantity
    short_minimum: int
    spreads: tuple[tuple[date, date, int], ...]  # by priority: two expiries, and the charge for a whole delta


class Risk(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A derivative's part in SPAN, and the margins that come on top."""

    underlying: Underlying
    losses: tuple[int, ...]  # of a long unit in each scenario
    option_value: int  # 0 for a future
    delta: int  # millionths
    tier: int  # EXPIRING_TIER also bars the contract from calendar spreads
    exposure: int  # of a future on either side, or of a short option
    spread_exposure: int  # of a future, as the far leg of a calendar spread
    long_additional: int  # these two are expiry-day and delivery margins
    short_additional: int


class Terms(msgspec.Struct, frozen=True, array_like=True, gc=False):
    contract: Contract
    group: str  # contracts of one group offset each other: a share's ISIN, or a venue and underlying
    rates_date: date | None = None  # of the VaR or SPAN file
    risk: Risk | None = None  # None for a share
    isin: str = ""
    var_rate: int = MILLION  # VaR + ELM + ad hoc
    intraday_rate: int = MILLION
    haircut: int = MILLION
    sale_credit: int = 0  # the part of a sale of holdings that can be used the same day
    lot_size: int = 0
    freeze_quantity: int = 0  # these three are 0 where there is none
    band_percent: int = 0
    previous_close: int = 0  # points; a derivative's settlement price
    carried_levies: Levies | None = None
    intraday_levies: Levies | None = None


class NoTerms(msgspec.Struct, frozen=True):
    reason: str  # a sentence for the client


def unrated(contract: Contract) -> Terms:
    """For a contract that is held but has no terms: it blocks its whole value, and should only be closed."""
    return Terms(contract, f"{contract.exchange}:{contract.symbol}", lot_size=contract.lot_size)
