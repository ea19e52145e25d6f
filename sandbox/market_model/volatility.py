"""NIFTY and its volatility, which drive every share. Volatility clusters, and rises as NIFTY falls."""

import math
from typing import NamedTuple

import numpy as np

from sandbox.market_model.assets import FIRST_VIX
from sandbox.market_model.courses import Course, Courses, Steered
from sandbox.market_model.parameters import DAILY_CARRY, DAYS_A_YEAR, Parameters
from sandbox.market_model.sessions import DAYS, PAST_DAYS, Floats, Session, activity
from sandbox.market_model.tracks import OPEN, Track, Walk, chance, sizes

VIX_DAYS = 21
LONGEST_DAYS = 10 * DAYS_A_YEAR  # to an expiry
_STRESSES = np.linspace(-6, 4, 101)
# On this share of days NIFTY jumps once, by a normal draw with this mean and deviation, in sessions' deviations.
_JUMP_CHANCE, _JUMP_MEAN, _JUMP_DEVIATION = 0.2, -0.15, 0.45
_JUMP_SHARE = _JUMP_CHANCE * (_JUMP_MEAN**2 + _JUMP_DEVIATION**2)
_MOST_SURPRISE = 12  # the deviations of a steered day's move that the stress answers to


class Draws(NamedTuple):
    """What chance has in store for some days. NIFTY's moves are in units of the day's deviation."""

    gaps: Floats
    session_sizes: Floats  # each session's deviation, which options know from its open
    moves: Floats  # over the session
    jumps: Floats  # a part of those
    news: Floats  # what moves the stress, besides NIFTY


def draw(draws: np.random.Generator, parameters: Parameters, count: int) -> Draws:
    gap, gap_size, move, move_size, jump, news = draws.standard_normal((6, count))
    session_sizes = math.sqrt(1 - parameters.gap_share) * sizes(move_size, parameters.session_dispersion)
    jumps = (draws.random(count) < _JUMP_CHANCE) * (_JUMP_MEAN + _JUMP_DEVIATION * jump)
    moves = math.sqrt(1 - _JUMP_SHARE) * move + jumps - _JUMP_CHANCE * _JUMP_MEAN
    gaps = math.sqrt(parameters.gap_share) * sizes(gap_size, parameters.gap_dispersion) * gap
    return Draws(gaps, session_sizes, session_sizes * moves, session_sizes * jumps, news)


class Outlook:
    """What a level of stress means: today's volatility, the variance to expect, and INDIA VIX."""

    def __init__(self, parameters: Parameters) -> None:
        size, leverage, floor = parameters.stress_deviation, parameters.leverage, parameters.floor_share
        # How far the stress moves for one deviation of NIFTY, and of other news.
        self.by_price, self.by_news = size * leverage, size * math.sqrt(1 - leverage**2)
        self._usual, self._floor = parameters.usual_volatility / math.sqrt(DAYS_A_YEAR), floor
        kept = parameters.persistence ** np.arange(LONGEST_DAYS)[:, None]
        doubt = size**2 * (1 - kept**2) / (1 - parameters.persistence**2)
        above = (1 - floor) * np.exp(kept * _STRESSES + doubt / 2)
        variances = self._usual**2 * (floor**2 + 2 * floor * above + above**2 * np.exp(doubt))
        self._log_sums = np.log(np.cumsum(variances, axis=0))
        yearly = self._log_sums[VIX_DAYS - 1] + math.log(DAYS_A_YEAR / VIX_DAYS)
        self._log_vixes = yearly / 2 + math.log(100 * parameters.vix_premium)

    def level(self, stress: Floats | float) -> Floats:
        """Volatility over its usual level."""
        level: Floats = self._floor + (1 - self._floor) * np.exp(np.minimum(stress, _STRESSES[-1]))
        return level

    def deviation(self, stress: Floats | float) -> Floats:
        """Of the next day's move."""
        return self._usual * self.level(stress)

    def variance(self, stress: Floats, days: int) -> Floats:
        """The total over the coming days."""
        if not days:
            return np.zeros_like(stress)
        return np.asarray(np.exp(np.interp(stress, _STRESSES, self._log_sums[days - 1])))

    def log_vix(self, stress: Floats) -> Floats:
        return np.asarray(np.interp(stress, _STRESSES, self._log_vixes))

    def stress(self, log_vix: Floats) -> Floats:
        return np.asarray(np.interp(log_vix, self._log_vixes, _STRESSES))

    def stress_course(self, vix: Course) -> Course:
        bounds = None if vix.bounds is None else self.stress(vix.bounds)
        return vix._replace(values=self.stress(vix.values), bounds=bounds)


class MarketFactor:
    """NIFTY's log price, and the stress. Each may be steered: the stress by courses of the logarithm of INDIA VIX."""

    def __init__(self, seed: int, parameters: Parameters, close: float, courses: Courses, vix_courses: Courses) -> None:
        self._parameters, self.outlook = parameters, Outlook(parameters)
        self._courses = courses
        self._stress_courses = {row: self.outlook.stress_course(course) for row, course in vix_courses.items()}
        drawn = draw(chance(seed, "days"), parameters, DAYS)
        drawn.jumps[list(courses)] = 0
        drawn.session_sizes[[row for row, course in courses.items() if (course.offsets > 0).any()]] = math.sqrt(
            1 - parameters.gap_share
        )
        prices, stresses, self._deviations = self._days(math.log(close), drawn)

        self.session_variances = (self._deviations * drawn.session_sizes) ** 2
        self._jumps, self._jump_times = self._deviations * drawn.jumps, chance(seed, "jumps").random(DAYS)
        smooth = prices - np.outer(self._jumps, [0, 1])
        smooth[list(courses)] = 0  # a steered day takes only its noise from the walk
        self._smooth = Walk((seed, "market"), smooth, self.session_variances * (1 - _JUMP_SHARE))
        self._news = Walk((seed, "news"), np.outer(drawn.news, [0, 1]), np.ones(DAYS))
        self.nifty: Track = Steered(self._free_price, courses, prices)
        self.stress: Track = Steered(self._free_stress, self._stress_courses, stresses)

    def session_variance(self, session: Session, step_s: int) -> Floats | float:
        """A whole session's, as options see it. On a steered day they cannot know it, and go by the stress."""
        variance: float = self.session_variances[session.row]
        if session.row not in self._courses and session.row not in self._stress_courses:
            return variance
        deviations = self.outlook.deviation(self.stress.intraday(session, step_s))
        return variance * (deviations / float(self._deviations[session.row])) ** 2

    def _days(self, close: float, drawn: Draws) -> tuple[Floats, Floats, Floats]:
        """Each day's prices and stresses at the open and the close, and its deviation."""
        outlook, persistence, courses = self.outlook, self._parameters.persistence, self._courses
        first_recorded = min((row for row, course in courses.items() if not course.is_relative), default=None)
        anchor, level = (
            (PAST_DAYS, close) if first_recorded is None else (first_recorded, courses[first_recorded].values[OPEN])
        )
        days, price, stress = [], 0.0, 0.0
        rows = zip(drawn.gaps.tolist(), drawn.moves.tolist(), self._shocks(drawn).tolist(), strict=True)
        for row, (gap, move, shock) in enumerate(rows):
            if row == anchor:
                shift, price = level - price, level
            deviation = float(outlook.deviation(stress))
            opening = price + DAILY_CARRY - deviation**2 / 2 + deviation * gap
            closing, early, late = opening + deviation * move, gap, gap + move
            if row in courses:
                opening, closing = courses[row].ends(price, opening - price, closing - opening)
                early, late = _surprises(np.array([opening, closing]) - price, deviation)
            first, last = stress + outlook.by_price * early, persistence * stress + outlook.by_price * late + shock
            if row in self._stress_courses:
                first, last = self._stress_courses[row].ends(stress, first - stress, last - first)
            days.append((opening, closing, first, last, deviation))
            price, stress = closing, last
        table = np.array(days)
        table[:anchor, :2] += shift
        return table[:, :2], table[:, 2:4], table[:, 4]

    def _shocks(self, drawn: Draws) -> Floats:
        """What news adds to each day's stress, with the least change to the past that makes it end at FIRST_VIX."""
        outlook, start = self.outlook, min([PAST_DAYS, *self._courses, *self._stress_courses])
        shocks = outlook.by_news * drawn.news
        kept = self._parameters.persistence ** np.arange(start)[::-1]
        reached = (kept * (shocks + outlook.by_price * (drawn.gaps + drawn.moves))[:start]).sum()
        shocks[:start] += (outlook.stress(np.log([FIRST_VIX])) - reached) * kept / (kept**2).sum()
        return shocks

    def _free_price(self, session: Session, step_s: int) -> Floats:
        row = session.row
        has_jumped = activity(session.offsets(step_s), session.length_s) > self._jump_times[row]
        path: Floats = self._smooth.intraday(session, step_s) + self._jumps[row] * has_jumped
        return path

    def _free_stress(self, session: Session, step_s: int) -> Floats:
        row, prices = session.row, self.nifty.intraday(session, step_s)
        path = self.outlook.by_price * _surprises(prices - prices[0], self._deviations[row])
        path += self.outlook.by_news * self._news.intraday(session, step_s)
        first, last = self.stress.daily[row]
        bent: Floats = first + path + (last - first - path[-1]) * activity(session.offsets(step_s), session.length_s)
        return bent


def _surprises(moves: Floats, deviation: float) -> Floats:
    return np.clip(moves / deviation, -_MOST_SURPRISE, _MOST_SURPRISE)
