"""An instrument's trades and candles: the model's path, with its rescalings, bands and halts."""

from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sandbox.market_model import candles
from sandbox.market_model.assets import Security
from sandbox.market_model.candles import Candles, Whole
from sandbox.market_model.model import MarketModel
from sandbox.market_model.sessions import Floats, Session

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
        return self.scaled(next((factor for since_s, factor in reversed(self.scales) if since_s <= time_s), 1))

    def scaled(self, factor: float) -> Security:
        return self.security._replace(spot=self.security.spot * factor)


class Prints(NamedTuple):
    """A price for each second of trading. A rescaling's second has the price from before it and then the new one."""

    times_s: Whole
    prices: Floats
    lots: Whole


NO_PRINTS = Prints(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))


def prints(model: MarketModel, traded: Traded, session: Session, lots: Whole, first_s: int, last_s: int) -> Prints:
    """A session's prints from one second to another, before any band. `lots` is the volume of each of its minutes.

    Quotes and candles are both made from these, and a span has the same prints however it is cut up.
    """
    times_s = np.arange(max(first_s, session.open_s), min(last_s, session.open_s + session.length_s) + 1)
    for paused_s, resumed_s in traded.pauses:
        if paused_s < last_s and resumed_s > first_s:
            times_s = times_s[(times_s <= paused_s) | (times_s >= resumed_s)]
    if not times_s.size:
        return NO_PRINTS
    first_s, last_s = int(times_s[0]), int(times_s[-1])
    changes = [(since_s, factor) for since_s, factor in traded.scales if first_s <= since_s <= last_s]
    starts_s = [first_s, *(since_s for since_s, _ in changes)]
    securities = [traded.at(first_s - 1), *(traded.scaled(factor) for _, factor in changes)]
    pieces: list[Prints] = []
    for security, start_s, end_s in zip(securities, starts_s, [*starts_s[1:], last_s], strict=True):
        seconds = times_s[times_s.searchsorted(start_s) : times_s.searchsorted(end_s, "right")]
        shown = slice(None) if len(seconds) > end_s - start_s else seconds - start_s  # a slice copies nothing
        volumes = _lots_by_second(lots, session, start_s, end_s)[shown]
        if pieces:  # the piece before has had this second's volume
            volumes[seconds == start_s] = 0
        pieces.append(Prints(seconds, model.path(security, start_s, end_s)[shown], volumes))
    return Prints(*map(np.concatenate, zip(*pieces, strict=True))) if changes else pieces[0]


def _lots_by_second(lots: Whole, session: Session, first_s: int, last_s: int) -> Whole:
    """Spreads each minute's lots evenly over its seconds, the first of which always has some. The close has none."""
    first, end = first_s - session.open_s, min(last_s + 1 - session.open_s, session.length_s)
    so_far = (lots[first // 60 : (end + 59) // 60, None] * np.arange(61) + 59) // 60
    return np.append(np.diff(so_far).ravel()[first % 60 :][: end - first], 0)[: last_s + 1 - first_s]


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
        if day < model.first_day:
            return model.minutes(traded.at(session.open_s), day, traded.lot_size, _PAST_STEP_S)
        lots, close_s = model.lots(traded.security, day, traded.lot_size), session.open_s + session.length_s
        times_s, prices, volumes = prints(model, traded, session, lots, 0, close_s if now_s is None else now_s)
        if traded.band:
            close = model.previous_close(traded.at(session.open_s - 1), day)
            prices = prices.clip(close * (1 - traded.band), close * (1 + traded.band))
        lots = np.bincount((times_s - session.open_s) // 60, volumes).astype(np.int64)
        # The close, and the price that a rescaling replaces, end the second before their own.
        times_s = (times_s - (np.diff(times_s, append=0) == 0)).clip(session.open_s, close_s - 1)
        return candles.from_path(session, 60, times_s, prices.clip(*traded.bands_today), lots)
