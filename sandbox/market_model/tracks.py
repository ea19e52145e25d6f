"""Paths of log prices that can be read at any day without working through the days before it.

Each day's open and close are drawn first. A session is then a Brownian bridge between them, drawn when it is wanted.
"""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Protocol

import numpy as np

from sandbox.market_model.sessions import DAYS, PAST_DAYS, STEPS_S, Floats, Session, activity

OPEN, CLOSE = 0, 1
EVE = PAST_DAYS - 1  # the row of the day before the first
_BURSTS = 0.4  # how much volatility varies from one five minutes to the next


class Track(Protocol):
    """The logarithm of a price. Several prices may be stacked along a first axis."""

    @property
    def daily(self) -> Floats:
        """Each day's open and close."""

    def intraday(self, session: Session, step_s: int) -> Floats:
        """The values at `session.offsets(step_s)`. The array is shared, and must not be changed."""


def random_bytes(*labels: object) -> bytes:
    """The 16 random bytes that belong to these labels."""
    return hashlib.blake2b(repr(labels).encode(), digest_size=16).digest()


def chance(*labels: object) -> np.random.Generator:
    """The random numbers that belong to these labels, whatever else has been drawn."""
    return np.random.default_rng(int.from_bytes(random_bytes(*labels)))


def sizes(normals: Floats, dispersion: float) -> Floats:
    """Lognormal multipliers that fatten the tails of a move, and leave its variance alone."""
    return np.exp(dispersion * normals - dispersion**2)


def levels(gaps: Floats, sessions: Floats) -> Floats:
    """Adds up each day's two moves into opens and closes, which are 0 at the close before the first day."""
    closes = np.cumsum(gaps + sessions, axis=-1)
    closes -= closes[..., EVE, None].copy()
    return np.stack([closes - sessions, closes], axis=-1)


class Walk:
    """A random path between given opens and closes, with a given variance in each session."""

    def __init__(self, label: tuple[object, ...], daily: Floats, variances: Floats) -> None:
        self._label, self.daily, self._variances = label, daily, variances
        self.intraday = lru_cache(maxsize=2)(self._intraday)

    def _intraday(self, session: Session, step_s: int) -> Floats:
        draws = chance(*self._label, session.row)
        ends = self.daily[..., session.row, :]
        shares = np.diff(activity(session.offsets(STEPS_S[0]), session.length_s))
        shares = shares * sizes(draws.standard_normal((*ends.shape[:-1], len(shares))), _BURSTS) ** 2
        moves, variances = _split(draws, np.diff(ends), self._variances[..., session.row, None], shares[..., None, :])
        for coarse_s, fine_s in pairwise(STEPS_S[: STEPS_S.index(step_s) + 1]):
            starts = np.arange(0, moves.shape[-1] * coarse_s, fine_s).reshape(-1, coarse_s // fine_s)
            moves, variances = _split(draws, moves, variances, np.clip(session.length_s - starts, 0, fine_s) * 1.0)
            moves, variances = (each[..., : len(session.offsets(fine_s)) - 1] for each in (moves, variances))
        return np.cumsum(np.concatenate([ends[..., :1], moves], axis=-1), axis=-1)


def _split(draws: np.random.Generator, moves: Floats, variances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Splits each move into random parts that add up to it. The last axis of `weights` shares its variance out."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    parts = variances[..., None] * shares
    noise = draws.standard_normal(parts.shape) * np.sqrt(parts)
    noise += shares * (moves - noise.sum(axis=-1))[..., None]
    flat = (*moves.shape[:-1], -1)
    return noise.reshape(flat), parts.reshape(flat)


def independent(label: tuple[object, ...], variance: Floats, gap_share: float, gap_dispersion: float) -> Walk:
    """Walks whose prices have no drift, one for each daily variance."""
    variance = variance[..., None] * np.ones(DAYS)
    gap, gap_size, move = chance(*label).standard_normal((3, *variance.shape))
    gaps = np.sqrt(variance * gap_share) * sizes(gap_size, gap_dispersion) * gap
    in_session = variance * (1 - gap_share)
    return Walk(label, levels(gaps - variance * gap_share / 2, np.sqrt(in_session) * move - in_session / 2), in_session)


class Derived:
    """A function of other tracks at the same moment. It is given their values with time as the last axis."""

    def __init__(self, formula: Callable[..., Floats], *tracks: Track, kept_sessions: int = 2) -> None:
        self._formula, self._tracks = formula, tracks
        flat = formula(*(each.daily.reshape(*each.daily.shape[:-2], -1) for each in tracks))
        self.daily = flat.reshape(*flat.shape[:-1], DAYS, 2)
        self.intraday = lru_cache(maxsize=kept_sessions)(self._intraday)

    def _intraday(self, session: Session, step_s: int) -> Floats:
        return self._formula(*(each.intraday(session, step_s) for each in self._tracks))


class Refined:
    """A track that is costly to draw at every second. Between its coarser points it moves as a cheaper one does."""

    def __init__(self, coarse: Track, fine: Track) -> None:
        self._coarse, self._fine, self.daily = coarse, fine, coarse.daily

    def intraday(self, session: Session, step_s: int) -> Floats:
        if step_s != STEPS_S[-1]:
            return self._coarse.intraday(session, step_s)
        knots, fine = session.offsets(STEPS_S[-2]), self._fine.intraday(session, step_s)
        apart = self._coarse.intraday(session, STEPS_S[-2]) - fine[knots.astype(int)]
        return np.asarray(fine + np.interp(session.offsets(step_s), knots, apart))
