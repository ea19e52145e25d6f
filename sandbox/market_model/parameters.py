"""The numbers that shape the model. `./run bench market_model` fits them to NSE's prices, and compares the two."""

import msgspec

DAYS_A_YEAR = 250  # trading days
DAILY_CARRY = 0.065 / DAYS_A_YEAR  # interest, at which prices drift and futures are priced


class Parameters(msgspec.Struct, frozen=True):
    # NIFTY's volatility is a level whose logarithm reverts to a mean.
    usual_volatility: float = 0.135  # the median level, a year
    persistence: float = 0.98  # the part of a departure from it that is left a day later
    volatility_of_volatility: float = 0.06  # a day
    leverage: float = -0.6  # the correlation of its changes with NIFTY's
    vix_premium: float = 1.1  # INDIA VIX, over the volatility that is expected
    # NIFTY's day.
    gap_share: float = 0.33  # of a day's variance
    gap_dispersion: float = 0.5  # how much the size of gaps varies, as the deviation of its logarithm
    session_dispersion: float = 0.25  # likewise for sessions
    # The smile, as in Gatheral and Jacquier's SSVI.
    skew: float = -0.3
    curvature: float = 1.0
    curvature_decay: float = 0.48
    # How much of the expected variance the wings take from the money. It makes a straddle a fair bet.
    wing_weight: float = 0.2


FITTED = Parameters()
