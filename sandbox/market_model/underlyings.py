"""Builds each asset's track from NIFTY's and its own random walk, so that the members of an index add up to it."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sandbox.market_model import assets
from sandbox.market_model.assets import EQUITY, NIFTY, VIX, Asset
from sandbox.market_model.courses import Courses, steered
from sandbox.market_model.parameters import DAILY_CARRY, DAYS_A_YEAR, Parameters
from sandbox.market_model.sessions import DAYS, Floats
from sandbox.market_model.tracks import CLOSE, EVE, Derived, Refined, Track, Walk, independent
from sandbox.market_model.volatility import MarketFactor

OWN_GAP_SHARE = 0.2
_OWN_GAP_DISPERSION = 0.7  # results and news come overnight
_KEPT_SESSIONS = 80  # of all the members' prices: as many as a chart asks the minutes of
_LEAST_REMAINDER = 0.05  # of NIFTY, that scripted members leave to the others


class Underlying(NamedTuple):
    track: Track
    beta: float
    own_variance: float  # a day

    @property
    def first_close(self) -> float:
        return math.exp(self.track.daily[EVE, CLOSE])


class Underlyings:
    def __init__(
        self, seed: int, parameters: Parameters, known: Iterable[Asset], courses: Mapping[str, Courses]
    ) -> None:
        self._seed, self._courses = seed, courses
        self.assets = {each.name: each for each in known}
        nifty = self.assets[NIFTY]
        self.factor = MarketFactor(seed, parameters, nifty.close, courses.get(NIFTY, {}), courses.get(VIX, {}))
        origin = self.factor.nifty.daily[EVE, CLOSE]
        self._growth = Derived(lambda level: level - origin, self.factor.nifty)
        self._members = [self.assets[name] for name in nifty.members or ()]
        self._member_prices = lru_cache(maxsize=1)(self._build_members)
        self.get = lru_cache(maxsize=512)(self._build)

    def _build(self, name: str, market: str = EQUITY, is_index: bool = False) -> Underlying:
        if name == NIFTY:
            return Underlying(self.factor.nifty, 1, 0)
        if name == VIX:
            return Underlying(Derived(self.factor.outlook.log_vix, self.factor.stress), 0, 0)
        asset = self.assets.get(name)
        if asset is None or asset.market != market:
            asset = assets.made_up(name, market=market, is_index=is_index)
        is_free_member = asset in self._members and name not in self._courses
        units = asset.members or ({name: 1} if is_free_member else None)
        underlying = self._basket(asset, units) if units else self._alone(asset)
        return underlying._replace(track=steered(underlying.track, self._courses.get(name, {})))

    def _alone(self, asset: Asset) -> Underlying:
        variance = asset.own_volatility**2 / DAYS_A_YEAR
        own = independent((self._seed, asset.name), np.array(variance), OWN_GAP_SHARE, _OWN_GAP_DISPERSION)
        # NIFTY brings `beta` times the carry, and the rest is added overnight.
        drift = DAILY_CARRY * (asset.has_drift - asset.beta) * (np.arange(DAYS) - EVE)
        own.daily += math.log(asset.close) + drift[:, None]
        if not asset.beta:
            return Underlying(own, 0, variance)
        return Underlying(
            Derived(lambda growth, rest: asset.beta * growth + rest, self._growth, own), asset.beta, variance
        )

    def _basket(self, asset: Asset, units: Mapping[str, float]) -> Underlying:
        """An index of NIFTY's members, or one member alone."""
        weights = self._weights(units)
        (held,) = weights.nonzero()
        track = Derived(
            lambda growths: np.log(asset.close * _total(weights[held], growths[held])), self._member_prices()
        )
        excess = weights - self._weights(self.assets[NIFTY].members or {})
        betas, variances = self._traits()
        beta, variance = 1 + float((excess * betas).sum()), float((excess**2 * variances).sum())
        alike = self._alone(asset._replace(beta=beta, own_volatility=math.sqrt(variance * DAYS_A_YEAR)))
        return Underlying(Refined(track, alike.track), beta, variance)

    def _build_members(self) -> Track:
        """Each member's price over its first close. This track alone is not a logarithm."""
        weights, (betas, variances) = self._weights(self.assets[NIFTY].members or {}), self._traits()
        own: Walk = independent((self._seed, "members"), variances, OWN_GAP_SHARE, _OWN_GAP_DISPERSION)
        # A scripted member goes its own way, and the others make up the difference. A recorded one has no part in this.
        scripted = {
            place: self.get(member.name)
            for place, member in enumerate(self._members)
            if any(course.is_relative for course in self._courses.get(member.name, {}).values())
        }
        free = weights * [place not in scripted for place in range(len(weights))]

        def prices(growth: Floats, moves: Floats, *scripts: Floats) -> Floats:
            growths, nifty = np.exp(betas[:, None] * growth + moves), np.exp(growth)
            given = [np.exp(script) / each.first_close for script, each in zip(scripts, scripted.values(), strict=True)]
            remainder = nifty - sum(weights[place] * each for place, each in zip(scripted, given, strict=True))
            if free.any():
                growths *= np.maximum(remainder, nifty * _LEAST_REMAINDER) / _total(free, growths)
            for place, each in zip(scripted, given, strict=True):
                growths[place] = each
            return growths

        return Derived(
            prices, self._growth, own, *(each.track for each in scripted.values()), kept_sessions=_KEPT_SESSIONS
        )

    def _weights(self, units: Mapping[str, float]) -> Floats:
        values = np.array([units.get(each.name, 0) * each.close for each in self._members])
        weights: Floats = values / values.sum()
        return weights

    def _traits(self) -> tuple[Floats, Floats]:
        """The members' betas and daily variances."""
        betas, volatilities = np.array([(each.beta, each.own_volatility) for each in self._members]).T
        return betas, volatilities**2 / DAYS_A_YEAR


def _total(weights: Floats, rows: Floats) -> Floats:
    # A matrix product would use BLAS, whose threads take the other cores and round in their own order.
    return np.asarray(np.einsum("i,ij->j", weights, rows))
