"""The price of any security at any second. Prices are rupees, and times are Unix seconds of market time.

Before a session opens, a price is that of the open, which the pre-open discovers. After the close it holds.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from common.clock import SECOND_US, ist_date, midnight_us
from marketdata.calendar import Calendar
from sandbox.market_model import candles, liquidity, options, recorded
from sandbox.market_model.assets import EQUITY, VIX, Asset, Security
from sandbox.market_model.candles import Candles, Whole
from sandbox.market_model.errors import ModelError
from sandbox.market_model.parameters import DAILY_CARRY, FITTED, Parameters
from sandbox.market_model.recorded import RecordedDay, Recording
from sandbox.market_model.scenario import Scenario, second_of
from sandbox.market_model.sessions import Floats, Session, Sessions
from sandbox.market_model.tracks import OPEN, chance
from sandbox.market_model.underlyings import OWN_GAP_SHARE, Underlying, Underlyings
from sandbox.market_model.volatility import LONGEST_DAYS

_STALE_DAYS = 5  # a contract that has expired, from an old file, is priced as if it had this long to run
_DAY = timedelta(days=1)
_LEAST_PREMIUM = 0.05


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
        days = recorded.lay_out(seed, recordings, first_day, self.sessions)
        self.recorded = list(days)
        self._recorded_days = {recorded.key_of(security): each for security, each in days.items()}
        self._markets = {each.name: each.market for each in self.recorded} | {VIX: EQUITY}
        self._markets |= {each.name: each.market for each in known}
        for move in self.scenario.moves:
            if move.symbol == VIX or move.symbol not in self._markets:
                raise ModelError(f"The scenario cannot move {move.symbol!r}: name a built-in or a recorded underlying.")
        self._scripts = self.scenario.courses(calendar, lambda name: self.sessions(self._markets[name]))
        played = recorded.courses(days, self.sessions)
        courses = {name: played.get(name, {}) | self._scripts.get(name, {}) for name in played | self._scripts}
        self._underlyings = Underlyings(seed, parameters, known, courses)
        self._factor = self._underlyings.factor
        self.session = lru_cache(maxsize=4096)(self._session_on)
        self._spots = lru_cache(maxsize=512)(self._spots_in)
        self._series = lru_cache(maxsize=64)(self._series_in)
        self._strain = lru_cache(maxsize=8)(self._strain_at)
        self._corrections = lru_cache(maxsize=256)(self._corrections_on)

    def price(self, security: Security, time_s: int) -> float:
        day = ist_date(time_s * SECOND_US)
        session = self.session(security.market, day)
        return float(self._values(security, day, 1, min(max(time_s - session.open_s, 0), session.length_s)))

    def path(self, security: Security, first_s: int, last_s: int) -> Floats:
        """The price at each second from the first to the last."""
        return np.concatenate([np.empty(0), *self._stretches(security, first_s, last_s)])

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

    def session_path(self, security: Security, day: date, step_s: int = 1) -> Floats:
        """A trading day's prices, from the open to the close."""
        return self._values(security, day, step_s, slice(None))

    def lots(self, security: Security, day: date, lot_size: int = 1, length_s: int = 60) -> Whole:
        """The volume of each of a trading day's candles."""
        session, recording = self.session(security.market, day), self._recorded_day(security, day)
        offsets = session.offsets(length_s)
        if recording and recording.volumes.any():
            traded = np.histogram(recording.offsets, offsets, weights=recording.volumes)[0]
            return np.asarray(np.round(traded / lot_size), np.int64)
        usual = self._usual_lots(security, np.array([session.row]), lot_size)
        return liquidity.volumes(self.seed, security, session, offsets, float(usual[0]))

    def sketched_days(self, security: Security, days: Sequence[date], lot_size: int = 1) -> Candles:
        """Day candles of an asset or a future, quickly. Highs and lows are drawn apart from the days' paths."""
        sessions = [self.session(security.market, day) for day in days]
        rows, underlying = np.array([each.row for each in sessions], int), self._underlying(security)
        own = underlying.own_variance * (1 - OWN_GAP_SHARE)
        variances = own + underlying.beta**2 * self._factor.session_variances
        highs, lows = candles.extremes(chance(self.seed, security.name, "days"), underlying.track.daily, variances)
        opens, closes = underlying.track.daily.T
        prices = np.exp([each[rows] for each in (opens, highs, lows, closes)])
        for place, day in enumerate(days):
            if recording := self._recorded_day(security._replace(kind="EQ", expiry=None), day):
                prices[1:3, place] = np.exp([recording.values.max(), recording.values.min()])
        carries = np.exp([DAILY_CARRY * self._days_left(security, day) for day in days])
        first, high, low, last = prices * carries * self._scale(security)
        lots = np.ceil(self._usual_lots(security, rows, lot_size)).astype(np.int64)
        return Candles(np.array([each.open_s for each in sessions], np.int64), first, high, low, last, lots)

    def depth(self, security: Security, time_s: int, price: float, tick: float, lot_size: int) -> liquidity.Depth:
        """The simulated traders' book around a price. `tick` is in rupees too."""
        strain = self._strain(security.market, time_s)
        return liquidity.depth(self.seed, security, time_s, price, strain, tick, lot_size)

    def faults(self, day: date) -> list[TimedFault]:
        """The scenario's faults on a day, in order of their start."""
        today = [each for each in self.scenario.faults if self.sessions(EQUITY).day(each.day - 1) == day]
        return [
            TimedFault(second_of(day, each.at), second_of(day, each.until), each.options | {"kind": each.kind})
            for each in sorted(today, key=lambda each: second_of(day, each.at))
        ]

    def _strain_at(self, market: str, time_s: int) -> float:
        session = self.session(market, ist_date(time_s * SECOND_US))
        offset_s = min(max(time_s - session.open_s, 0), session.length_s)
        stress = self._factor.stress.intraday(session, 1)[offset_s] if market == EQUITY else 0
        return liquidity.strain(float(self._factor.outlook.level(stress)), offset_s)

    def _stretches(self, security: Security, first_s: int, last_s: int) -> Iterator[Floats]:
        """The prices of each day's part of a path."""
        while first_s <= last_s:
            day = ist_date(first_s * SECOND_US)
            end_s, session = min(last_s + 1, midnight_us(day + _DAY) // SECOND_US), self.session(security.market, day)
            places = np.clip(np.arange(first_s, end_s) - session.open_s, 0, session.length_s)
            yield self._values(security, day, 1, slice(places[0], places[-1] + 1))[places - places[0]]
            first_s = end_s

    def _candles(self, security: Security, day: date, lot_size: int, step_s: int, length_s: int) -> Candles:
        session, step_s = self.session(security.market, day), 1 if self.is_recorded(security, day) else step_s
        path = candles.timed(session, step_s, self.session_path(security, day, step_s))
        return candles.from_path(session, length_s, *path, self.lots(security, day, lot_size, length_s))

    def _values(self, security: Security, day: date, step_s: int, at: int | slice) -> Floats:
        """The prices at some points of a session."""
        prices = self._modelled(security, day, step_s, at)
        if security.expiry and self._recorded_day(security, day):
            return np.maximum(prices + self._corrections(security._replace(spot=0), day, step_s)[at], 0)
        return prices

    def _recorded_day(self, security: Security, day: date) -> RecordedDay | None:
        if not self._recorded_days:
            return None
        row = self.session(security.market, day).row
        is_scripted = row in self._scripts.get(security.name, ())
        return None if is_scripted else self._recorded_days.get(recorded.key_of(security), {}).get(row)

    def _corrections_on(self, contract: Security, day: date, step_s: int) -> Floats:
        """How far a contract's recorded prices are from the modelled ones."""
        session, modelled = self.session(contract.market, day), self._modelled(contract, day, step_s, slice(None))
        recording = self._recorded_days[recorded.key_of(contract)][session.row]
        return np.exp(recording.around(np.log(modelled + _LEAST_PREMIUM), session.offsets(step_s))) - modelled

    def _modelled(self, security: Security, day: date, step_s: int, at: int | slice) -> Floats:
        """The prices that follow from the asset's track, which has any recording of the asset in it."""
        asset, scale = (security.name, security.market, security.is_index), self._scale(security)
        session = self.session(security.market, day)
        if security.expiry is None:
            spots: Floats = self._spots(asset, session, step_s)[at] * scale
            return spots
        series = self._series(asset, session, step_s, self._days_left(security, day))
        forward: Floats = series.forward[at] * scale
        if not security.strike:
            return forward
        moneyness = np.log(security.strike / forward)
        variance = options.smile(options.Shape(*(each[at] for each in series.shape)), series.variance[at], moneyness)
        return series.discount * options.black(forward, security.strike, variance, security.kind == "CE")

    def _underlying(self, security: Security) -> Underlying:
        return self._underlyings.get(security.name, security.market, security.is_index)

    def _scale(self, security: Security) -> float:
        return security.spot / self._underlying(security).first_close if security.spot else 1

    def _days_left(self, security: Security, day: date) -> int:
        """The sessions after a day's, up to that of the expiry."""
        if security.expiry is None:
            return 0
        sessions = self.sessions(security.market)
        days = sessions.number(min(security.expiry, day + 2 * LONGEST_DAYS * _DAY)) - sessions.number(day)
        return min(days, LONGEST_DAYS) if days >= 0 else _STALE_DAYS

    def _usual_lots(self, security: Security, rows: Whole, lot_size: int) -> Floats:
        """The volumes of some days."""
        spots = np.exp(self._underlying(security).track.daily[rows, OPEN]) * self._scale(security)
        levels = self._factor.outlook.level(self._factor.stress.daily[rows, OPEN] * (security.market == EQUITY))
        return liquidity.day_lots(security, spots, levels, lot_size)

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
