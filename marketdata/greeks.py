"""Black's 1976 model of a European option on a forward. Floats, because these are estimates and never money."""

import math
from typing import NamedTuple

DAYS_A_YEAR = 365
MIN_VOLATILITY, MAX_VOLATILITY = 0.001, 20.0
_TOLERANCE = 1e-9
_MAX_STEPS = 60


class Greeks(NamedTuple):
    delta: float  # these two are against the forward
    gamma: float
    theta: float  # for a calendar day, with the forward unchanged
    vega: float  # for a percentage point of volatility


class Option(NamedTuple):
    is_call: bool
    forward: float
    strike: float
    years: float
    rate: float  # continuously compounded

    @property
    def discount(self) -> float:
        return math.exp(-self.rate * self.years)

    def value(self, volatility: float) -> float:
        sign, d1 = 1 if self.is_call else -1, self._d1(volatility)
        d2 = d1 - volatility * math.sqrt(self.years)
        return self.discount * sign * (self.forward * _cdf(sign * d1) - self.strike * _cdf(sign * d2))

    def greeks(self, volatility: float) -> Greeks:
        sign, vega = 1 if self.is_call else -1, self._vega(volatility)
        return Greeks(
            delta=self.discount * sign * _cdf(sign * self._d1(volatility)),
            gamma=vega / (self.forward**2 * volatility * self.years),
            theta=(self.rate * self.value(volatility) - vega * volatility / (2 * self.years)) / DAYS_A_YEAR,
            vega=vega / 100,
        )

    def implied_volatility(self, price: float) -> float | None:
        """Solves for volatility. Returns None if none gives this price, as when it is below the intrinsic value."""
        low, high = MIN_VOLATILITY, MAX_VOLATILITY
        if min(self.forward, self.strike, self.years) <= 0:
            return None
        # Within rounding of the lowest value, every small volatility would fit.
        if not self.value(low) + _TOLERANCE * self.forward < price < self.value(high):
            return None
        guess = 0.3
        for _ in range(_MAX_STEPS):
            excess, vega = self.value(guess) - price, self._vega(guess)
            if abs(excess) <= _TOLERANCE * vega:
                break
            low, high = (low, guess) if excess > 0 else (guess, high)
            # Newton's step, unless it leaves the bracket.
            step = guess - excess / vega if vega else low
            guess = step if low < step < high else (low + high) / 2
        return guess

    def _d1(self, volatility: float) -> float:
        deviation = volatility * math.sqrt(self.years)
        return math.log(self.forward / self.strike) / deviation + deviation / 2

    def _vega(self, volatility: float) -> float:
        density = math.exp(-(self._d1(volatility) ** 2) / 2) / math.sqrt(math.tau)
        return self.discount * self.forward * density * math.sqrt(self.years)


def _cdf(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2
