"""Prices options from the variance that is still to come, with a smile."""

import numpy as np
from scipy.special import ndtr

from sandbox.market_model.parameters import Parameters
from sandbox.market_model.sessions import Floats, activity

SETTLEMENT_WINDOW_S = 1800  # equity contracts settle at the average price of the last half hour
_LEAST_VARIANCE = 1e-14


def smile(parameters: Parameters, expected: Floats, moneyness: Floats, skew: Floats) -> Floats:
    """The total implied variance at a log of strike over forward, given the variance that is expected."""
    decay = parameters.curvature_decay

    def slope(variance: Floats) -> Floats:
        return parameters.curvature / (variance**decay * (1 + variance) ** (1 - decay))

    expected = np.maximum(expected, _LEAST_VARIANCE)
    at_the_money = expected / (1 + parameters.wing_weight * expected * slope(expected) ** 2)
    away = slope(at_the_money) * moneyness
    implied: Floats = at_the_money / 2 * (1 + skew * away + np.sqrt((away + skew) ** 2 + 1 - skew**2))
    return implied


def black(forward: Floats, strike: Floats | float, variance: Floats, is_call: bool) -> Floats:
    """Black's formula, before discounting."""
    way, deviation = 1 if is_call else -1, np.sqrt(variance)
    high = np.log(forward / strike) / deviation + deviation / 2
    value: Floats = way * (forward * ndtr(way * high) - strike * ndtr(way * (high - deviation)))
    return value


def variance_left(offsets: Floats, length_s: int, window_s: int) -> Floats:
    """The part of a session's variance that can still reach the average price of its last `window_s`."""
    seconds = np.append(np.arange(0.0, length_s, 15), length_s)
    reach = np.clip((length_s - (seconds[1:] + seconds[:-1]) / 2) / max(window_s, 1), 0, 1)
    passed = np.append(0, np.cumsum(np.diff(activity(seconds, length_s)) * reach**2))
    return np.asarray(np.interp(offsets, seconds, passed[-1] - passed))


def expected_average(prices: Floats, offsets: Floats, window_s: int) -> Floats:
    """What the average of the last `window_s` is expected to be: its prices so far, and the latest for the rest."""
    left = np.clip((offsets[-1] - offsets) / min(window_s, offsets[-1]), 0, 1)
    average: Floats = np.append(0, np.cumsum(prices[:-1] * -np.diff(left))) + prices * left
    return average
