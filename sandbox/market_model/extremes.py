"""Chooses when a recorded candle touched its low and its high, which the candle does not say.

Fixed times would let a program buy every low. So each candle takes those of a random walk that has its shape.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from sandbox.market_model.sessions import Floats
from sandbox.market_model.tracks import chance

_WALKS, _STEPS, _BANDS = 16_384, 60, 8


def low_and_high_at(candles: Floats, draws: Floats, *, is_inverse: bool = False) -> Floats:
    """Returns the two times for each row of open, high, low and close, as fractions of its length below 1.

    Like candles with like `draws` get like times. A put `is_inverse`, so its high comes with its underlying's low.
    """
    shapes, times = _walks()
    shape = _shapes(-candles[:, [0, 2, 1, 3]] if is_inverse else candles)
    first, end = np.searchsorted(shapes, shape), np.searchsorted(shapes, shape, side="right")
    chosen: Floats = times[np.minimum(first + (draws * (end - first)).astype(int), _WALKS - 1)]
    return chosen[:, ::-1] if is_inverse else chosen


@cache
def _walks() -> tuple[NDArray[np.int64], Floats]:
    """The walks' shapes, rising, and the times of their lows and highs."""
    paths = chance("candles").standard_normal((_WALKS, _STEPS)).cumsum(axis=1)
    shapes = _shapes(np.column_stack([paths[:, 0], paths.max(axis=1), paths.min(axis=1), paths[:, -1]]))
    times = np.column_stack([paths.argmin(axis=1), paths.argmax(axis=1)]) / _STEPS
    order = np.lexsort((times[:, 1] - times[:, 0], shapes))
    return shapes[order], times[order]


def _shapes(candles: Floats) -> NDArray[np.int64]:
    """Numbers each candle by the bands of its range in which it opens and closes."""
    first, high, low, last = candles.T
    opens, closes = np.clip((np.array([first, last]) - low) / np.maximum(high - low, 1e-12) * _BANDS, 0, _BANDS - 1)
    return np.asarray(opens.astype(np.int64) * _BANDS + closes.astype(np.int64))
