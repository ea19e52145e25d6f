"""How NIFTY and INDIA VIX move from day to day, in NSE's history and in the model."""

import math
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from common.clock import SECOND_US, ist_date
from marketdata.calendar import USUAL_WEEK
from sandbox.exchange.recordings import read_files
from sandbox.market_model.parameters import DAYS_A_YEAR, Parameters
from sandbox.market_model.recorded import Recording
from sandbox.market_model.sessions import DAYS, Floats
from sandbox.market_model.tracks import CLOSE, OPEN
from sandbox.market_model.volatility import VIX_DAYS, MarketFactor

SEEDS = range(1, 9)


class History(NamedTuple):
    """The days on which both were recorded."""

    dates: list[date]
    prices: Floats  # the logarithms of NIFTY's opens and closes
    vixes: Floats  # likewise
    recordings: list[Recording]


def read(folder: Path) -> History:
    both = [read_files([folder / name], USUAL_WEEK)[0] for name in ("nifty50_daily.csv", "india_vix_daily.csv")]
    times_s, *places = np.intersect1d(both[0].times_s, both[1].times_s, return_indices=True)
    prices, vixes = (np.log(each.prices[rows][:, [0, 3]]) for each, rows in zip(both, places, strict=True))
    return History([ist_date(each * SECOND_US) for each in times_s.tolist()], prices, vixes, both)


def figures(prices: Floats, vixes: Floats) -> dict[str, float]:
    moves, gaps = 100 * np.diff(prices[:, CLOSE]), 100 * (prices[1:, OPEN] - prices[:-1, CLOSE])
    sizes, vix = abs(moves), vixes[:, CLOSE]
    found = {
        "Volatility, % a year": moves.std() * math.sqrt(DAYS_A_YEAR),
        "Median move, %": np.median(sizes),
        "Move on 1 day in 20, %": np.quantile(sizes, 0.95),
        "Move on 1 day in 100, %": np.quantile(sizes, 0.99),
        "Move on 1 day in 500, %": np.quantile(sizes, 0.998),
        "Median gap, %": np.median(abs(gaps)),
        "Gap on 1 day in 20, %": np.quantile(abs(gaps), 0.95),
        "Gap on 1 day in 100, %": np.quantile(abs(gaps), 0.99),
        "Correlation of a move's size with the next": np.corrcoef(sizes[1:], sizes[:-1])[0, 1],
        "VIX, calmest tenth": np.exp(np.quantile(vix, 0.1)),
        "VIX, median": np.exp(np.median(vix)),
        "VIX, wildest tenth": np.exp(np.quantile(vix, 0.9)),
        "NIFTY's volatility over the day before's VIX": (moves / np.exp(vix[:-1])).std() * math.sqrt(DAYS_A_YEAR),
        "VIX's daily change, %": 100 * np.diff(vix).std(),
        "Correlation of VIX with a month later": np.corrcoef(vix[VIX_DAYS:], vix[:-VIX_DAYS])[0, 1],
        "Correlation of VIX's change with NIFTY's": np.corrcoef(np.diff(vix), moves)[0, 1],
    }
    return {name: float(figure) for name, figure in found.items()}


def modelled(parameters: Parameters) -> Floats:
    """A row of the figures for each of several stretches of 13 years, which is about as long as the history."""
    factors = [MarketFactor(seed, parameters, 25_000, {}, {}) for seed in SEEDS]
    halves = slice(DAYS // 2), slice(DAYS // 2, None)
    runs = (
        (each.nifty.daily[half], each.outlook.log_vix(each.stress.daily[half])) for each in factors for half in halves
    )
    return np.array([list(figures(*run).values()) for run in runs])
