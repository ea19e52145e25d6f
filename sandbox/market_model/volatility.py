"""NIFTY and its volatility, which drive every share. Volatility clusters, and rises as NIFTY falls."""

import math

import numpy as np

from sandbox.market_model.assets import FIRST_VIX
from sandbox.market_model.courses import Courses, Steered
from sandbox.market_model.parameters import DAILY_CARRY, DAYS_A_YEAR, Parameters
from sandbox.market_model.sessions import DAYS, PAST_DAYS, Floats, Session, activity
from sandbox.market_model.tracks import OPEN, Track, Walk, chance, sizes

VIX_DAYS = 21
LONGEST_DAYS = 10 * DAYS_A_YEAR  # to an expiry
_STRESSES = np.linspace(-2.5, 3.5, 61)
# On this share of days NIFTY jumps once, by a normal draw with this mean and deviation, in sessions' deviations.
_JUMP_CHANCE, _JUMP_MEAN, _JUMP_DEVIATION = 0.2, -0.15, 0.45
_JUMP_SHARE = _JUMP_CHANCE * (_JUMP_MEAN**2 + _JUMP_DEVIATION**2)
_MOST_SURPRISE = 12  # the deviations of a day's move that volatility answers to


class Outlook:
    """The variance to expect, given the stress: the logarithm of volatility over its usual level."""

    def __init__(self, parameters: Parameters) -> None:
        self.usual_variance = parameters.usual_volatility**2 / DAYS_A_YEAR
        kept = parameters.persistence ** np.arange(LONGEST_DAYS)[:, None]
        doubt = parameters.volatility_of_volatility**2 * (1 - kept**2) / (1 - parameters.persistence**2)
        self._log_sums = np.log(self.usual_variance * np.cumsum(np.exp(2 * kept * _STRESSES + 2 * doubt), axis=0))
        yearly = self._log_sums[VIX_DAYS - 1] + math.log(DAYS_A_YEAR / VIX_DAYS)
        self._log_vixes = yearly / 2 + math.log(100 * parameters.vix_premium)

    def variance(self, stress: Floats, days: int) -> Floats:
        """The total over the coming days."""
        if not days:
            return np.zeros_like(stress)
        return np.asarray(np.exp(np.interp(stress, _STRESSES, self._log_sums[days - 1])))

    def log_vix(self, stress: Floats) -> Floats:
        return np.asarray(np.interp(stress, _STRESSES, self._log_vixes))

    def stress(self, log_vix: Floats) -> Floats:
        return np.asarray(np.interp(log_vix, self._log_vixes, _STRESSES))


class MarketFactor:
    """NIFTY's log price, and the stress. Each may be steered: the stress by courses of the logarithm of INDIA VIX."""

    def __init__(self, seed: int, parameters: Parameters, close: float, courses: Courses, vix_courses: Courses) -> None:
        self._parameters, self.outlook = parameters, Outlook(parameters)
        gap, gap_size, move, move_size, jump, news = chance(seed, "market").standard_normal((6, DAYS))
        is_jumping, self._jump_times = chance(seed, "jumps").random((2, DAYS))
        jumps = (is_jumping < _JUMP_CHANCE) * (_JUMP_MEAN + _JUMP_DEVIATION * jump)
        session_sizes = math.sqrt(1 - parameters.gap_share) * sizes(move_size, parameters.session_dispersion)
        session_sizes[[row for row, each in courses.items() if not each.is_relative]] = math.sqrt(
            1 - parameters.gap_share
        )
        gaps = math.sqrt(parameters.gap_share) * sizes(gap_size, parameters.gap_dispersion) * gap
        moves = session_sizes * (math.sqrt(1 - _JUMP_SHARE) * move + jumps - _JUMP_CHANCE * _JUMP_MEAN)
        stress_courses = {
            row: course._replace(values=self.outlook.stress(course.values), bounds=_each(self.outlook, course.bounds))
            for row, course in vix_courses.items()
        }
        prices, stresses, deviations = self._days(math.log(close), gaps, moves, news, courses, stress_courses)

        self._deviations = deviations
        self.session_variances = (deviations * session_sizes) ** 2
        self._jumps = deviations * session_sizes * jumps
        self._jumps[list(courses)] = 0
        smooth = prices - np.outer(self._jumps, [0, 1])
        self._smooth = Walk((seed, "market"), smooth, self.session_variances * (1 - _JUMP_SHARE))
        self._news = Walk((seed, "news"), np.outer(news, [0, 1]), np.ones(DAYS))
        self.nifty: Track = Steered(self._free_price, courses, prices)
        self.stress: Track = Steered(self._free_stress, stress_courses, stresses)

    def _days(
        self, close: float, gaps: Floats, moves: Floats, news: Floats, courses: Courses, stress_courses: Courses
    ) -> tuple[Floats, Floats, Floats]:
        """Each day's prices and stresses at the open and the close, and its deviation. Moves come in deviations."""
        persistence, usual = self._parameters.persistence, math.sqrt(self.outlook.usual_variance)
        by_price, by_news = self._sensitivities()
        start = min([PAST_DAYS, *courses, *stress_courses])
        shocks = by_price * (gaps + moves) + by_news * news
        # The past is made to end at the first day's stress, by a correction that fades as a shock would.
        first_stress = float(self.outlook.stress(np.log([FIRST_VIX]))[0])
        weights = persistence ** np.arange(start)[::-1]
        missed = first_stress - float(shocks[:start] @ weights)
        corrections = np.append(missed * weights / (weights @ weights), np.zeros(DAYS - start))
        days, price, stress, unanchored = [], 0.0, 0.0, True
        rows = zip(gaps.tolist(), moves.tolist(), (by_news * news + corrections).tolist(), strict=True)
        shifts = np.zeros(DAYS)
        for row, (gap, move, shock) in enumerate(rows):
            course = courses.get(row)
            is_first_recorded = unanchored and course is not None and not course.is_relative
            if is_first_recorded or (row == PAST_DAYS and unanchored):
                level = course.values[OPEN] if course and is_first_recorded else close
                shifts[:row] += level - price
                price, unanchored = level, not is_first_recorded
            deviation = usual * math.exp(stress)
            drift = DAILY_CARRY - deviation**2 / 2
            opening = price + drift + deviation * gap
            closing = opening + deviation * move
            surprises = gap, gap + move
            if course:
                opening, closing = course.ends(price, opening - price, closing - opening)
                early, late = np.clip(
                    (np.array([opening, closing]) - price) / deviation, -_MOST_SURPRISE, _MOST_SURPRISE
                )
                surprises = early, late
            first, last = stress + by_price * surprises[0], persistence * stress + by_price * surprises[1] + shock
            if row in stress_courses:
                first, last = stress_courses[row].ends(stress, first - stress, last - first)
            days.append((opening, closing, first, last, deviation))
            price, stress = closing, last
        table = np.array(days)
        return table[:, :2] + shifts[:, None], table[:, 2:4], table[:, 4]

    def _sensitivities(self) -> tuple[float, float]:
        """How far the stress moves for one deviation of NIFTY, and of other news."""
        size, leverage = self._parameters.volatility_of_volatility, self._parameters.leverage
        return size * leverage, size * math.sqrt(1 - leverage**2)

    def _free_price(self, session: Session, step_s: int) -> Floats:
        row = session.row
        has_jumped = activity(session.offsets(step_s), session.length_s) > self._jump_times[row]
        path: Floats = self._smooth.intraday(session, step_s) + self._jumps[row] * has_jumped
        return path

    def _free_stress(self, session: Session, step_s: int) -> Floats:
        by_price, by_news = self._sensitivities()
        row, prices = session.row, self.nifty.intraday(session, step_s)
        surprises = np.clip((prices - prices[0]) / self._deviations[row], -_MOST_SURPRISE, _MOST_SURPRISE)
        path = by_price * surprises + by_news * self._news.intraday(session, step_s)
        first, last = self.stress.daily[row]
        bent: Floats = first + path + (last - first - path[-1]) * activity(session.offsets(step_s), session.length_s)
        return bent


def _each(outlook: Outlook, bounds: Floats | None) -> Floats | None:
    return None if bounds is None else outlook.stress(bounds)
