"""What selling the nearest NIFTY options each morning earns in the model, before costs."""

from datetime import date
from typing import NamedTuple

import numpy as np

from marketdata.calendar import USUAL_WEEK
from sandbox.market_model.assets import EQUITY, NIFTY, Asset, Security
from sandbox.market_model.chain import weekly_expiries
from sandbox.market_model.model import MarketModel
from sandbox.market_model.parameters import Parameters

WIDTHS = {"Straddle": 0.0, "Strangle, 1% out": 0.01, "Strangle, 2% out": 0.02}
_SEEDS, _DAYS = range(101, 131), 200
_FIRST_DAY, _SPOT = date(2027, 1, 4), 25_000
_SOLD, _BOUGHT = 1, 72  # the five-minute candles of 09:20 and 15:15


class Result(NamedTuple):
    """In points of a NIFTY at 25,000."""

    premium: float
    mean: float
    standard_error: float
    percent_won: float


def result(parameters: Parameters, width: float) -> Result:
    models = (
        MarketModel(seed, _FIRST_DAY, USUAL_WEEK, [Asset(NIFTY, _SPOT)], parameters=parameters) for seed in _SEEDS
    )
    sold, bought = np.array([_day(model, number, width) for model in models for number in range(_DAYS)]).T
    profits = sold - bought
    return Result(sold.mean(), profits.mean(), profits.std() / len(profits) ** 0.5, 100 * (profits > 0).mean())


def _day(model: MarketModel, number: int, width: float) -> tuple[float, float]:
    day = model.sessions(EQUITY).day(number)
    expiry, spot = next(weekly_expiries("NFO", day, USUAL_WEEK)), model.five_minutes(Security(NIFTY), day).open[_SOLD]
    legs = (Security(NIFTY, "NFO", kind, expiry, spot * (1 + way * width)) for kind, way in (("CE", 1), ("PE", -1)))
    premiums = np.sum([model.five_minutes(leg, day).open for leg in legs], axis=0) * _SPOT / spot
    return premiums[_SOLD], premiums[_BOUGHT]
