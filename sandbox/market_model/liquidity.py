"""Spreads, depth and volume. Spreads widen and depth thins at the open and under stress."""

import math
from typing import NamedTuple

import numpy as np

from sandbox.market_model.assets import Security
from sandbox.market_model.candles import Whole
from sandbox.market_model.sessions import Floats, Session, activity
from sandbox.market_model.tracks import chance, random_bytes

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


def step_ticks(security: Security, price: float, tick: float, strained: float = 1) -> int:
    """The spread in ticks. Without strain it is at its narrowest."""
    if security.strike:
        spread = _INDEX_OPTION_SPREAD if security.is_index else _OPTION_SPREAD
    else:
        spread = _FUTURE_SPREAD if security.expiry else _SPREAD
    return max(round(price * spread * strained / tick), 1)


def depth(
    seed: int, security: Security, time_s: int, price: float, strained: float, tick: float, lot_size: int
) -> Depth:
    most = _LEVEL_LOTS if security.expiry else min(_LEVEL_RUPEES / max(price * lot_size, 1) + 2, _MOST_UNITS)
    # Seeding a generator would take longer than all the rest of a quote.
    draws = random_bytes(seed, security.name, security.kind, security.expiry, float(security.strike), int(time_s))
    size = most / math.sqrt(strained) / 256
    return Depth(step_ticks(security, price, tick, strained), [1 + int(draw * size) for draw in draws[: 2 * LEVELS]])


def popularity(strike: float, spots: Floats | float) -> Floats:
    """How much a contract trades, where a future or an option at the money trades 1."""
    return np.exp(-abs(np.log(strike / spots)) / 0.02) if strike else np.ones_like(spots)


def day_lots(security: Security, spots: Floats, levels: Floats, lot_size: int) -> Floats:
    """The volumes of days that open at these prices and levels of volatility. An index has none."""
    if security.expiry:
        usual = _DAY_LOTS * popularity(security.strike, spots)
    else:
        usual = _DAY_RUPEES / (spots * lot_size) * (not security.is_index)
    return np.asarray(usual * np.sqrt(levels))


def volumes(seed: int, security: Security, session: Session, offsets: Floats, usual_lots: float) -> Whole:
    """The lots traded from each offset to the next."""
    draws = chance(seed, security.name, security.kind, security.expiry, float(security.strike), session.row)
    shares = np.diff(activity(offsets, session.length_s)) * draws.lognormal(0, 0.5, len(offsets) - 1)
    lots: Whole = np.ceil(usual_lots * draws.lognormal(0, 0.3) * shares / shares.sum()).astype(np.int64)
    return lots
