"""The numbers that shape the model. `./run bench market_model FOLDER --fit` writes them into `parameters.json`."""

from importlib.resources import files

import msgspec

DAYS_A_YEAR = 250  # trading days
DAILY_CARRY = 0.065 / DAYS_A_YEAR  # interest, at which prices drift and futures are priced
FILE = files(__package__) / "parameters.json"


class Smiles(msgspec.Struct, frozen=True):
    """The smiles that the model's own moves imply, so that every option is a fair bet."""

    horizons: list[float]  # the days of variance that are left
    stresses: list[float]
    shapes: list[list[tuple[float, float, float]]]  # an `options.Shape` for each horizon and stress


class Parameters(msgspec.Struct, frozen=True):
    # NIFTY's volatility is a floor, plus a part whose logarithm, the stress, reverts to 0.
    usual_volatility: float  # a year, at no stress
    floor_share: float  # of that
    persistence: float  # the part of the stress that is left a day later
    stress_deviation: float  # of its change in a day
    leverage: float  # the correlation of that change with NIFTY's
    vix_premium: float  # INDIA VIX, over the volatility that is expected
    gap_share: float  # of a day's variance
    gap_dispersion: float  # how much the size of gaps varies, as the deviation of its logarithm
    session_dispersion: float  # likewise for sessions
    smiles: Smiles


FITTED = msgspec.json.decode(FILE.read_bytes(), type=Parameters)
