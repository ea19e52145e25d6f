"""Fits the parameters to NIFTY's and INDIA VIX's history, and to the premiums in the bhavcopies."""

import numpy as np
from msgspec.structs import replace
from scipy.optimize import least_squares

from benchmarks.market_model import days, premiums, smiles
from sandbox.market_model.parameters import FITTED, Parameters
from sandbox.market_model.sessions import Floats

_BOUNDS = {
    "usual_volatility": (0.05, 0.3),
    "floor_share": (0, 0.8),
    "persistence": (0.9, 0.995),
    "stress_deviation": (0.01, 0.3),
    "leverage": (-0.95, 0),
    "vix_premium": (0.8, 1.5),
    "gap_share": (0.1, 0.6),
    "gap_dispersion": (0.01, 1),
    "session_dispersion": (0.01, 1),
}
_PREMIUMS_WEIGHT = 20  # a miss of 5% in every premium counts as much as a miss of one deviation in a figure


def fit(history: days.History, chains: list[premiums.ClosingChain]) -> Parameters:
    """Starts from the present parameters. The smiles take long, so they are worked out only before and after."""
    start = replace(FITTED, smiles=smiles.implied(FITTED))
    market = np.array(list(days.figures(history.prices, history.vixes).values()))
    # A figure counts for less the more it differs between one history and another.
    luck = days.modelled(start).std(axis=0)

    def trial(values: Floats) -> Parameters:
        return replace(start, **dict(zip(_BOUNDS, values.tolist(), strict=True)))

    def errors(values: Floats) -> Floats:
        by_figure = (days.modelled(trial(values)).mean(axis=0) - market) / luck
        by_option = premiums.errors(chains, trial(values))
        return np.append(by_figure, by_option * _PREMIUMS_WEIGHT / len(by_option) ** 0.5)

    first, limits = [getattr(start, name) for name in _BOUNDS], np.array(list(_BOUNDS.values())).T
    found = least_squares(errors, first, bounds=limits, diff_step=1e-3, x_scale=np.ptp(limits, axis=0), ftol=1e-2)
    fitted = trial(found.x.round(3))
    return replace(fitted, smiles=smiles.implied(fitted))
