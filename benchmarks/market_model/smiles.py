"""Works out the smiles at which the model's options are fair bets, by simulating its days many times over."""

import math

import numpy as np
from scipy.optimize import least_squares

from sandbox.market_model import options
from sandbox.market_model.options import Shape
from sandbox.market_model.parameters import Parameters, Smiles
from sandbox.market_model.sessions import Floats
from sandbox.market_model.tracks import chance
from sandbox.market_model.volatility import Outlook, draw

_PATHS = 200_000
_DAYS = (1, 2, 3, 5, 10, 20, 40, 80)  # from a close; the first two are also taken from the open before it
_STRESSES = (-2.0, -1.0, 0.0, 1.0, 2.0)
_AWAY = np.linspace(-3, 3, 25)  # the strikes, in deviations
# Within these bounds no butterfly spread has a negative price.
_FIRST_SHAPE, _BOUNDS = (0.9, -0.2, 0.5), ((0.3, -0.9, 0.01), (1.1, 0.9, 1.45))


def implied(parameters: Parameters) -> Smiles:
    found = _from(parameters, _DAYS, is_open=False) | _from(parameters, (0, *_DAYS[:2]), is_open=True)
    return Smiles(sorted(found), list(_STRESSES), [found[horizon] for horizon in sorted(found)])


def _from(
    parameters: Parameters, days: tuple[int, ...], *, is_open: bool
) -> dict[float, list[tuple[float, float, float]]]:
    """The shapes by horizon, for expiries this many days after a close, or after a session that has just opened."""
    outlook, draws, starts = Outlook(parameters), chance("smiles"), np.array(_STRESSES)
    stress, moves = starts[:, None], np.zeros((len(starts), _PATHS))
    session = (1 - parameters.gap_share) * is_open
    found = {}
    for day in range(1 - is_open, max(days) + 1):
        drawn, deviation = draw(draws, parameters, _PATHS), outlook.deviation(stress)
        surprises = drawn.gaps + drawn.moves if day else drawn.moves / drawn.session_sizes * math.sqrt(session)
        moves += deviation * surprises - deviation**2 / 2
        stress = parameters.persistence * stress + outlook.by_price * surprises + outlook.by_news * drawn.news
        if day in days:
            expected = outlook.variance(starts, day) + session * outlook.deviation(starts) ** 2
            found[round(day + session, 3)] = [_shape(*each) for each in zip(moves, expected, strict=True)]
    return found


def _shape(moves: Floats, expected: float) -> tuple[float, float, float]:
    """The shape whose premiums are nearest to what the options pay on average."""
    prices, deviation = np.exp(moves) / np.exp(moves).mean(), math.sqrt(expected)
    strikes = np.exp(_AWAY * deviation)
    paid = np.array([np.maximum(prices - strike, 0).mean() for strike in strikes])
    scale = np.sqrt((paid - np.maximum(1 - strikes, 0)) * deviation + expected * 1e-3)

    def errors(shape: Floats) -> Floats:
        variance = options.smile(Shape(*shape), np.array(expected), np.log(strikes))
        return np.asarray((options.black(np.ones(1), strikes, variance, is_call=True) - paid) / scale)

    level, skew, curvature = least_squares(errors, _FIRST_SHAPE, bounds=_BOUNDS).x.round(3).tolist()
    return level, skew, curvature
