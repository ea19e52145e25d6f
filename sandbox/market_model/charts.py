"""An instrument's candles as the market traded them: the model's path, with its rescalings, bands and halts."""

from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sandbox.market_model import candles
from sandbox.market_model.assets import Security
from sandbox.market_model.candles import Candles
from sandbox.market_model.model import MarketModel

DAYS, OPTION_DAYS, DAYS_WITH_MINUTES = 2000, 60, 100  # before the first day
_PAST_STEP_S = 15


class Traded(NamedTuple):
    """A security, and what has kept its prices from the model's since the first day."""

    security: Security
    lot_size: int
    scales: tuple[tuple[int, float], ...] = ()  # from each second on, the factor on its underlying's price
    pauses: tuple[tuple[int, int], ...] = ()  # the first second and the end of each halt
    band: float = 0.0  # how far it may move in a day, as a part of its previous close; 0 for any distance
    bands_today: tuple[float, float] = (0.0, np.inf)

    def at(self, time_s: int) -> Security:
        factor = next((factor for since_s, factor in reversed(self.scales) if since_s <= time_s), 1)
        return self.security._replace(spot=self.security.spot * factor)


class Charts:
    def __init__(self, model: MarketModel) -> None:
        self.model = model
        self._finished = lru_cache(maxsize=2048)(self._minutes)

    def earliest_day(self, security: Security, *, with_minutes: bool) -> date:
        days = OPTION_DAYS if security.strike else DAYS_WITH_MINUTES if with_minutes else DAYS
        return self.model.first_day - timedelta(days=days)

    def minutes(self, traded: Traded, day: date, today: date, now_s: int) -> Candles:
        """A trading day's minute candles so far. The last may still be forming."""
        if day == today:
            return self._minutes(traded._replace(band=0), day, now_s)
        return self._finished(traded._replace(bands_today=(0, np.inf)), day, None)

    def _minutes(self, traded: Traded, day: date, now_s: int | None) -> Candles:
        model = self.model
        session = model.session(traded.security.market, day)
        opening = traded.at(session.open_s)
        if day < model.first_day:
            return model.minutes(opening, day, traded.lot_size, _PAST_STEP_S)
        times_s, prices = candles.timed(session, 1, model.session_path(opening, day))
        for since_s, _ in traded.scales:
            if session.open_s < since_s <= times_s[-1]:
                prices = np.where(times_s < since_s, prices, model.session_path(traded.at(since_s), day))
        if traded.band:
            close = model.previous_close(traded.at(session.open_s - 1), day)
            prices = prices.clip(close * (1 - traded.band), close * (1 + traded.band))

        lots, is_shown = model.lots(traded.security, day, traded.lot_size), np.ones(len(prices), bool)
        if now_s is not None:
            is_shown = session.open_s + session.offsets(1) <= now_s
            lots = np.ceil(lots * np.clip((now_s - session.open_s) / 60 - np.arange(len(lots)), 0, 1)).astype(np.int64)
        for first_s, end_s in traded.pauses:
            is_shown &= (times_s <= first_s) | (times_s >= end_s)
        return candles.from_path(session, 60, times_s[is_shown], prices[is_shown].clip(*traded.bands_today), lots)
