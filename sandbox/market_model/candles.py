"""Candles as columns of numbers, and how they are made from a path."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sandbox.market_model.sessions import Floats, Session

Whole = NDArray[np.int64]


class Candles(NamedTuple):
    start_s: Whole
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    lots: Whole

    def whole(self) -> "Candles":
        """All of them as one, or none if there are none."""
        first = np.zeros(min(len(self.open), 1), int)
        high, low = np.maximum.reduceat(self.high, first), np.minimum.reduceat(self.low, first)
        return Candles(self.start_s[:1], self.open[:1], high, low, self.close[-1:], np.add.reduceat(self.lots, first))


def timed(session: Session, step_s: int, prices: Floats) -> tuple[Whole, Floats]:
    """The seconds and prices of a session's path, with its close in the last second of trading.

    Between coarse points lie prices that were not drawn, so each point also closes the step before it.
    """
    times_s = session.open_s + session.offsets(step_s).astype(np.int64)
    if step_s == 1:
        return np.minimum(times_s, times_s[-1] - 1), prices
    return np.column_stack([times_s[:-1], times_s[1:] - 1]).ravel(), np.repeat(prices, 2)[1:-1]


def from_path(session: Session, length_s: int, times_s: Whole, prices: Floats, lots: Whole) -> Candles:
    """The candles of the periods that have any price. `lots` has the volume of each of the session's periods."""
    periods, firsts, counts = np.unique((times_s - session.open_s) // length_s, return_index=True, return_counts=True)
    highs, lows = (extreme.reduceat(prices, firsts) for extreme in (np.maximum, np.minimum))
    return Candles(
        session.open_s + periods * length_s, prices[firsts], highs, lows, prices[firsts + counts - 1], lots[periods]
    )


def extremes(draws: np.random.Generator, ends: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Draws the highs and lows of Brownian bridges, from their opens and closes and their variances."""
    opens, closes = ends.T
    above, below = np.sqrt((closes - opens) ** 2 + 2 * variances * draws.standard_exponential((2, len(ends))))
    return (opens + closes + above) / 2, (opens + closes - below) / 2
