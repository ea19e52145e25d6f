"""Spreads, depth and volume. Spreads widen and depth thins at the open and under stress."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sandbox.market_model.assets import Security
from sandbox.market_model.sessions import Floats, Session, activity
from sandbox.market_model.tracks import chance

LEVELS = 5
_SPREAD, _FUTURE_SPREAD, _INDEX_OPTION_SPREAD, _OPTION_SPREAD = 0.0001, 0.00008, 0.002, 0.008  # of the price
_LEVEL_RUPEES, _LEVEL_LOTS, _MOST_UNITS = 300_000, 20, 10_000
_DAY_RUPEES, _DAY_LOTS = 5 * 10**9, 20_000


class Depth(NamedTuple):
    step_ticks: int  # from the best bid to the best offer, and from each level to the next
    lots: list[int]  # best bid, best offer, second bid, and so on


def strain(level: float, offset_s: float) -> float:
    """How many times wider than usual spreads are, with volatility at `level` times its usual."""
    return math.pow(max(level, 1), 1.5) * (1 + math.exp(-offset_s / 120))


def depth(
    seed: int, security: Security, time_s: int, price: float, strained: float, tick: float, lot_size: int
) -> Depth:
    if security.strike:
        spread = _INDEX_OPTION_SPREAD if security.is_index else _OPTION_SPREAD
    else:
        spread = _FUTURE_SPREAD if security.expiry else _SPREAD
    most = _LEVEL_LOTS if security.expiry else min(_LEVEL_RUPEES / max(price * lot_size, 1) + 2, _MOST_UNITS)
    sizes = chance(seed, *security[:5], time_s).random(2 * LEVELS) * most / math.sqrt(strained)
    return Depth(max(round(price * spread * strained / tick), 1), [1 + int(size) for size in sizes])


def popularity(strike: float, spot: float) -> float:
    """How much a contract trades, where one at the money trades 1."""
    return math.exp(-abs(math.log(strike / spot)) / 0.02) if strike else 1


def volumes(
    seed: int, security: Security, session: Session, offsets: Floats, spot: float, level: float, lot_size: int
) -> NDArray[np.int64]:
    """The lots traded from each offset to the next. An index has none."""
    if security.is_index and not security.expiry:
        return np.zeros(len(offsets) - 1, np.int64)
    usual = _DAY_LOTS * popularity(security.strike, spot) if security.expiry else _DAY_RUPEES / (spot * lot_size)
    draws = chance(seed, *security[:5], session.row)
    total = usual * math.sqrt(level) * draws.lognormal(0, 0.3)
    shares = np.diff(activity(offsets, session.length_s)) * draws.lognormal(0, 0.5, len(offsets) - 1)
    lots: NDArray[np.int64] = np.ceil(total * shares / shares.sum()).astype(np.int64)
    return lots
