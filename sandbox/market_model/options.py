"""Prices options from the variance that is still to come, with a smile."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sandbox.market_model.parameters import Smiles
from sandbox.market_model.sessions import Floats, activity

SETTLEMENT_WINDOW_S = 1800  # equity contracts settle at the average price of the last half hour
_LEAST_VARIANCE = 1e-14


class Shape(NamedTuple):
    """A smile in the form of Gatheral and Jacquier's SSVI, with strikes counted in deviations."""

    level: Floats  # the variance at the money, over the variance that is expected
    skew: Floats
    curvature: Floats

    def diluted(self, share: Floats) -> "Shape":
        """The smile of an asset that has this share of its variance from NIFTY, and the rest in normal moves."""
        return Shape(1 - (1 - self.level) * share**2, self.skew * np.sqrt(share), self.curvature * share)


def shape(smiles: Smiles, horizons: Floats, stresses: Floats) -> Shape:
    """NIFTY's smile through a session, given the days of variance left and the stress at each point."""
    first, last = horizons[0], horizons[-1]
    passed = (first - horizons) / (first - last)

    def at(horizon: float, table: Floats) -> Floats:
        by_stress = [np.interp(horizon, smiles.horizons, column) for column in table]
        return np.asarray(np.interp(stresses, smiles.stresses, by_stress))

    return Shape(*(at(first, table) * (1 - passed) + at(last, table) * passed for table in np.array(smiles.shapes).T))


def smile(shape: Shape, expected: Floats, moneyness: Floats) -> Floats:
    """The total implied variance at a log of strike over forward, given the variance that is expected."""
    level, skew, curvature = shape
    at_the_money = np.maximum(expected, _LEAST_VARIANCE) * level
    away = curvature * moneyness / np.sqrt(at_the_money * (1 + at_the_money))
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
