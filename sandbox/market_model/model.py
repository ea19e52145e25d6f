"""The price of any security at any second. Prices are rupees, and times are Unix seconds of market time.

Before a session opens, a price is that of the open, which the pre-open discovers. After the close it holds.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from common.clock import SECOND_US, ist_date, midnight_us
from marketdata.calendar import Calendar
from sandbox.market_model import liquidity, options, recorded
from sandbox.market_model.assets import EQUITY, VIX, Asset, Security
from sandbox.market_model.parameters import DAILY_CARRY, FITTED, Parameters
from sandbox.market_model.recorded import RecordedDay, Recording
from sandbox.market_model.scenario import Scenario, second_of
from sandbox.market_model.sessions import Floats, Session, Sessions
from sandbox.market_model.underlyings import OWN_GAP_SHARE, Underlying, Underlyings
from sandbox.market_model.volatility import LONGEST_DAYS

_STALE_DAYS = 5  # a contract that has expired, from an old file, is priced as if it had this long to run
_DAY = timedelta(days=1)
_LEAST_PREMIUM = 0.05


class Candles(NamedTuple):
    """A session's candles, as columns."""

    start_s: NDArray[np.int64]
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    lots: NDArray[np.int64]


class TimedFault(NamedTuple):
    first_s: int
    end_s: int
    fault: dict[str, Any]  # `kind`, and its options


class _Series(NamedTuple):
    """What all the contracts on one asset with one expiry share, through a session."""

    forward: Floats
    variance: Floats  # still to come
    shape: options.Shape
    discount: float


class MarketModel:
    def __init__(
        self,
        seed: int,
        first_day: date,
        calendar: Calendar,
        assets: Iterable[Asset],
        scenario: Scenario | None = None,
        recordings: Sequence[Recording] = (),
        parameters: Parameters = FITTED,
    ) -> None:
        """`assets` must have NIFTY. Any other that it lacks is made up when it is first priced."""
        self.seed, self.first_day, self.scenario = seed, first_day, scenario or Scenario()
        self._parameters = parameters
        self.sessions = lru_cache(maxsize=None)(lambda market: Sessions(calendar, market, first_day))
        known = list(assets)
        days = recorded.lay_out(recordings, first_day, self.sessions)
        self.recorded = list(days)
        self._recorded_days = {recorded.key_of(security): each for security, each in days.items()}
        self._markets = {each.name: each.market for each in self.recorded} | {VIX: EQUITY}
        self._markets |= {each.name: each.market for each in known}
        self._scripts = self.scenario.courses(calendar, lambda name: self.sessions(self._markets.get(name, EQUITY)))
        played = recorded.courses(days, self.sessions)
        courses = {name: played.get(name, {}) | self._scripts.get(name, {}) for name in played | self._scripts}
        self._underlyings = Underlyings(seed, parameters, known, courses)
        self._factor = self._underlyings.factor
        self._session = lru_cache(maxsize=4096)(self._session_on)
        self._spots = lru_cache(maxsize=512)(self._spots_in)
        self._series = lru_cache(maxsize=64)(self._series_in)
        self._corrections = lru_cache(maxsize=256)(self._corrections_on)

    def price(self, security: Security, time_s: int) -> float:
        day = ist_date(time_s * SECOND_US)
        session = self._session(security.market, day)
        return float(self._values(security, day, 1, min(max(time_s - session.open_s, 0), session.length_s)))

    def path(self, security: Security, first_s: int, last_s: int) -> Floats:
        """The price at each second from the first to the last."""
        return np.concatenate([np.empty(0), *(prices for _, prices in self._stretches(security, first_s, last_s))])

    def first_touch(
        self, security: Security, first_s: int, last_s: int, low: float = -math.inf, high: float = math.inf
    ) -> int | None:
        """The first second at which the price is at or below `low`, or at or above `high`."""
        for start_s, prices in self._stretches(security, first_s, last_s):
            (touches,) = ((prices <= low) | (prices >= high)).nonzero()
            if touches.size:
                return start_s + int(touches[0])
        return None

    def previous_close(self, security: Security, day: date) -> float:
        return self.price(security, midnight_us(day) // SECOND_US - 1)

    def first_close(self, name: str) -> float | None:
        """An asset's close on the eve of the first day. None if the model has no level of its own for it."""
        market = self._markets.get(name)
        return None if market is None else self._underlyings.get(name, market, False).first_close

    def is_recorded(self, security: Security, day: date) -> bool:
        """Whether a security's prices on a day come from a recording of it."""
        return self._recorded_day(security, day) is not None

    def minutes(self, security: Security, day: date, lot_size: int = 1, step_s: int = 1) -> Candles:
        """A trading day's minute candles, from every second's price. A `step_s` of 15 is quicker, and misses wicks."""
        return self._candles(security, day, lot_size, step_s, 60)

    def five_minutes(self, security: Security, day: date, lot_size: int = 1) -> Candles:
        """Candles without wicks, which are the quickest way to a day's."""
        return self._candles(security, day, lot_size, 300, 300)

    def depth(self, security: Security, time_s: int, tick: float, lot_size: int) -> liquidity.Depth:
        """The simulated traders' book around the price. `tick` is in rupees."""
        session = self._session(security.market, ist_date(time_s * SECOND_US))
        offset_s = min(max(time_s - session.open_s, 0), session.length_s)
        strain = liquidity.strain(self._level(security, session, offset_s, 1), offset_s)
        return liquidity.depth(self.seed, security, time_s, self.price(security, time_s), strain, tick, lot_size)

    def faults(self, day: date) -> list[TimedFault]:
        """The scenario's faults on a day, in order of their start."""
        today = [each for each in self.scenario.faults if self.sessions(EQUITY).day(each.day - 1) == day]
        return [
            TimedFault(second_of(day, each.at), second_of(day, each.until), each.options | {"kind": each.kind})
            for each in sorted(today, key=lambda each: each.at)
        ]

    def _stretches(self, security: Security, first_s: int, last_s: int) -> Iterator[tuple[int, Floats]]:
        """The start and the prices of each day's part of a path."""
        while first_s <= last_s:
            day = ist_date(first_s * SECOND_US)
            end_s, session = min(last_s + 1, midnight_us(day + _DAY) // SECOND_US), self._session(security.market, day)
            places = np.clip(np.arange(first_s, end_s) - session.open_s, 0, session.length_s)
            yield first_s, self._values(security, day, 1, slice(places[0], places[-1] + 1))[places - places[0]]
            first_s = end_s

    def _candles(self, security: Security, day: date, lot_size: int, step_s: int, length_s: int) -> Candles:
        session, recording = self._session(security.market, day), self._recorded_day(security, day)
        step_s = 1 if recording else step_s
        prices = self._values(security, day, step_s, slice(None))
        starts = np.arange(0, len(prices) - 1, length_s // step_s)
        # Between coarse points lie prices that were not drawn, so a candle runs on to the next one's open.
        closes = prices[np.append(starts[1:] - (step_s == 1), -1)]
        highs, lows = (extreme(extreme.reduceat(prices, starts), closes) for extreme in (np.maximum, np.minimum))
        offsets = session.offsets(length_s)
        if recording and recording.volumes.any():
            traded = np.histogram(recording.offsets, offsets, weights=recording.volumes)[0]
            lots = np.round(traded / lot_size).astype(np.int64)
        else:
            spot = float(self._modelled(security._replace(expiry=None), day, step_s, 0))
            level = self._level(security, session, 0, step_s)
            lots = liquidity.volumes(self.seed, security, session, offsets, spot, level, lot_size)
        return Candles(session.open_s + starts * step_s, prices[starts], highs, lows, closes, lots)

    def _values(self, security: Security, day: date, step_s: int, at: int | slice) -> Floats:
        """The prices at some points of a session."""
        prices = self._modelled(security, day, step_s, at)
        if security.expiry and self._recorded_day(security, day):
            return np.maximum(prices + self._corrections(security._replace(spot=0), day, step_s)[at], 0)
        return prices

    def _recorded_day(self, security: Security, day: date) -> RecordedDay | None:
        if not self._recorded_days:
            return None
        row = self._session(security.market, day).row
        is_scripted = row in self._scripts.get(security.name, ())
        return None if is_scripted else self._recorded_days.get(recorded.key_of(security), {}).get(row)

    def _corrections_on(self, contract: Security, day: date, step_s: int) -> Floats:
        """How far a contract's recorded prices are from the modelled ones."""
        session, modelled = self._session(contract.market, day), self._modelled(contract, day, step_s, slice(None))
        recording = self._recorded_days[recorded.key_of(contract)][session.row]
        return np.exp(recording.around(np.log(modelled + _LEAST_PREMIUM), session.offsets(step_s))) - modelled

    def _modelled(self, security: Security, day: date, step_s: int, at: int | slice) -> Floats:
        """The prices that follow from the asset's track, which has any recording of the asset in it."""
        asset = security.name, security.market, security.is_index
        scale = security.spot / self._underlyings.get(*asset).first_close if security.spot else 1
        session = self._session(security.market, day)
        if security.expiry is None:
            spots: Floats = self._spots(asset, session, step_s)[at] * scale
            return spots
        sessions = self.sessions(security.market)
        days = sessions.number(min(security.expiry, day + 2 * LONGEST_DAYS * _DAY)) - sessions.number(day)
        series = self._series(asset, session, step_s, min(days, LONGEST_DAYS) if days >= 0 else _STALE_DAYS)
        forward: Floats = series.forward[at] * scale
        if not security.strike:
            return forward
        moneyness = np.log(security.strike / forward)
        variance = options.smile(options.Shape(*(each[at] for each in series.shape)), series.variance[at], moneyness)
        return series.discount * options.black(forward, security.strike, variance, security.kind == "CE")

    def _session_on(self, market: str, day: date) -> Session:
        sessions = self.sessions(market)
        return sessions.session(sessions.number(day))

    def _spots_in(self, asset: tuple[str, str, bool], session: Session, step_s: int) -> Floats:
        return np.exp(self._underlyings.get(*asset).track.intraday(session, step_s))

    def _series_in(self, asset: tuple[str, str, bool], session: Session, step_s: int, days: int) -> _Series:
        """`days` counts the sessions after this one, to that of the expiry."""
        window_s = options.SETTLEMENT_WINDOW_S if asset[1] == EQUITY else 0
        underlying, offsets = self._underlyings.get(*asset), session.offsets(step_s)
        spots, growth = self._spots(asset, session, step_s), math.exp(DAILY_CARRY * days)
        forward = options.expected_average(spots, offsets, window_s) if window_s and not days else spots

        today = options.variance_left(offsets, session.length_s, 0 if days else window_s)
        # The part of the last session that the settlement's average smooths away.
        smoothed = 1 - options.variance_left(offsets[:1], session.length_s, window_s)[0] if days else 0
        own = underlying.own_variance * (days + (today - smoothed) * (1 - OWN_GAP_SHARE))
        in_session, stress = 1 - self._parameters.gap_share, self._factor.stress.intraday(session, step_s)
        later = self._factor.outlook.variance(stress, days) * (1 - smoothed * in_session / max(days, 1))
        shared = underlying.beta**2 * (later + today * self._factor.session_variance(session, step_s))

        shape = options.shape(self._parameters.smiles, days + today * in_session, stress)
        share = shared / np.maximum(shared + own, np.finfo(float).tiny)
        return _Series(forward * growth, shared + own, shape.diluted(share), 1 / growth)

    def _level(self, security: Security, session: Session, offset_s: int, step_s: int) -> float:
        """Volatility over its usual level. Only shares and indices feel NIFTY's."""
        if security.market != EQUITY:
            return 1
        return float(self._factor.outlook.level(self._factor.stress.intraday(session, step_s)[offset_s // step_s]))
