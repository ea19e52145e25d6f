"""The market model's prices for the exchange's instruments, in points, after whatever controls have done to them."""

from datetime import date, timedelta
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from common.clock import SECOND_US, ist_date, midnight_us
from marketdata.hours import moment_us
from marketdata.venues import CASH_VENUES, price_scale
from sandbox.exchange.config import Config
from sandbox.exchange.core import pauses, prices
from sandbox.exchange.core.inputs import Rescale
from sandbox.exchange.core.state import SPOT_SCALE, Instrument, Stage
from sandbox.exchange.demo import pricing
from sandbox.exchange.sequencer import Sequencer
from sandbox.market_model import charts, liquidity
from sandbox.market_model.assets import Security
from sandbox.market_model.candles import Whole
from sandbox.market_model.charts import NO_PRINTS, Prints, Traded
from sandbox.market_model.liquidity import Depth
from sandbox.market_model.model import MarketModel

Rupees = TypeVar("Rupees", float, NDArray[np.float64])
_BLOCK_S = 600


class Pricer:
    def __init__(self, sequencer: Sequencer, config: Config) -> None:
        self._sequencer = sequencer
        self._state = sequencer.state
        self._config = config
        self._models = lru_cache(maxsize=1)(self._build)
        self._lots = lru_cache(maxsize=4096)(MarketModel.lots)
        self._blocks = lru_cache(maxsize=4096)(self._work_out_prints)
        self._previous_closes = lru_cache(maxsize=4096)(MarketModel.previous_close)

    @property
    def model(self) -> MarketModel:
        return self._models(self._state.first_day, self._state.calendar.version)

    @property
    def name(self) -> str:
        """Tells this model from one that gives other prices."""
        return f"{self._config.seed}:{self._config.scenario}:{self._config.data}"

    def unscaled(self, instrument: Instrument) -> Security:
        """An instrument as the model prices it if no control has moved it."""
        state, security = self._state, pricing.security(self._state, instrument)
        name = security.name
        if not security.spot:
            security = security._replace(spot=self.model.first_close(name) or 0)
        leader = state.anchors and (prices.underlying(state, name) or state.find(f"{security.venue}:{name}"))
        if not leader or leader.token not in state.anchors:
            return security
        day, close = state.anchors[leader.token]
        asset = Traded(Security(name, leader.venue, spot=1, is_index=security.is_index), 1, self._scales(name))
        growth = self._previous_closes(self.model, asset.at(midnight_us(day) // SECOND_US), day)
        return security._replace(spot=close / price_scale(leader.token) / growth)

    def security(self, instrument: Instrument) -> Security:
        return self._scaled(self.unscaled(instrument))

    def traded(self, instrument: Instrument) -> Traded:
        security = self.unscaled(instrument)
        return Traded(
            security, instrument.lot_size, self._scales(security.name), tuple(pauses.of(self._state, instrument))
        )

    def path(self, instrument: Instrument, first_s: int, last_s: int) -> NDArray[np.float64]:
        """The price at each second from now on, if no control intervenes. It may lie beyond the band."""
        return self._points(instrument, self.model.path(self.security(instrument), first_s, last_s))

    def prints(self, instrument: Instrument, first_s: int) -> Prints:
        """Today's trading from a second until now, at prices that may lie beyond the band."""
        state, venue, last_s = self._state, self._state.venues.get(instrument.venue), self.now_s
        if venue is None or (venue.stage is Stage.CLOSED and not venue.done):
            return NO_PRINTS
        session = self.model.session(Security("", instrument.venue).market, state.day)
        # The opening auction, which options have no part in, trades at the price of the open.
        if venue.stage is Stage.OPEN or (venue.stage is Stage.BUFFER and not instrument.strike):
            last_s = max(last_s, session.open_s)
        first_s = max(first_s, state.model_since_s + 1, midnight_us(state.day) // SECOND_US)
        if first_s > min(last_s, session.open_s + session.length_s):
            return NO_PRINTS
        made = self._prints(self.traded(instrument), state.day, first_s, last_s)
        return made._replace(prices=self._points(instrument, made.prices))

    def close(self, instrument: Instrument) -> float | None:
        """Today's closing price if it closed now, or None if it has not traded."""
        rupees = self._close(self.traded(instrument), self._state.day, self.now_s)
        return None if rupees is None else self._points(instrument, rupees)

    def last_close(self, instrument: Instrument) -> float | None:
        """The closing price of the session before today's, after any corporate action since."""
        traded, midnight_s = self.traded(instrument), midnight_us(self._state.day) // SECOND_US
        session = self.model.session(traded.security.market, self._state.day - timedelta(days=1))
        adjusted = traded.scaled(traded.at(midnight_s).spot / traded.at(session.open_s + session.length_s).spot)
        rupees = self._close(traded._replace(security=adjusted), ist_date(session.open_s * SECOND_US), midnight_s)
        return None if rupees is None else rupees * price_scale(instrument.token)

    def price(self, instrument: Instrument) -> float:
        """The price now, without any skew that a control has given this one instrument."""
        return self.model.price(self.security(instrument), self.now_s) * price_scale(instrument.token)

    def previous_close(self, instrument: Instrument) -> float:
        return self.model.previous_close(self.security(instrument), self._state.day) * price_scale(instrument.token)

    def spot(self, name: str, venue: str) -> float:
        """An underlying's price now, in rupees."""
        if listed := prices.underlying(self._state, name):
            return self.price(listed) / price_scale(listed.token)
        unlisted = Security(name, venue, spot=self._state.listed_spots[name] / SPOT_SCALE)
        return self.model.price(self._scaled(unlisted), self.now_s)

    def depth(self, instrument: Instrument, price: float) -> Depth:
        """The traders' book now, around a price."""
        security, scale = pricing.security(self._state, instrument), price_scale(instrument.token)
        return self.model.depth(security, self.now_s, price / scale, instrument.tick / scale, instrument.lot_size)

    def can_be_a_tick_wide(self, instrument: Instrument, price: int) -> bool:
        """Whether the traders' spread is ever as narrow as one tick, around this price."""
        security = pricing.security(self._state, instrument)
        return liquidity.step_ticks(security, price - instrument.tick, instrument.tick) == 1

    def session_s(self, instrument: Instrument) -> tuple[int, int]:
        """When today's prices begin and stop moving."""
        day = self._state.day
        hours = self._state.calendar.hours(Security("", instrument.venue).market, day)
        return moment_us(day, hours.open) // SECOND_US, moment_us(day, hours.close) // SECOND_US

    @property
    def now_s(self) -> int:
        return self._state.time_us // SECOND_US

    def rescale(self, leader: Instrument, price: int, *, is_tick: bool = False) -> None:
        """Makes a share or an index go on from this price, and its contracts with it."""
        security = self.unscaled(leader)
        rupees = price / price_scale(leader.token)
        self._sequencer.submit(Rescale(security.name, rupees / self.model.price(security, self.now_s), is_tick))

    def go_on_from_last_prices(self) -> None:
        """Rescales a market whose prices have come from another model, or from none, so that they do not jump."""
        for each in list(self._state.instruments.values()):
            if each.own and self.leads(each):
                self.rescale(each, self._state.last_price(each))

    def leads(self, instrument: Instrument) -> bool:
        """Whether it is a share or an index, and the listing that any others follow."""
        leader = prices.underlying(self._state, prices.family(instrument))
        return not instrument.expiry and (leader is None or leader is instrument)

    def _scales(self, name: str) -> tuple[tuple[int, float], ...]:
        return tuple(self._state.scales.get(name, ()))

    def _scaled(self, security: Security) -> Security:
        scales = self._state.scales.get(security.name)
        return security._replace(spot=security.spot * scales[-1][1]) if scales else security

    def _points(self, instrument: Instrument, rupees: Rupees) -> Rupees:
        board = self._state.boards.get(instrument.token)
        return rupees * price_scale(instrument.token) + (board.skew if board else 0)

    def _prints(self, traded: Traded, day: date, first_s: int, last_s: int) -> Prints:
        """Cuts a short span out of a block that is kept, as working out a few seconds costs nearly as much as all."""
        start_s = first_s - first_s % _BLOCK_S
        if last_s >= start_s + _BLOCK_S or (traded.scales and traded.scales[-1][0] >= start_s):
            return self._work_out_prints(self.model, traded, day, first_s, last_s)
        times_s, path, lots = self._blocks(self.model, traded, day, start_s, start_s + _BLOCK_S - 1)
        span = slice(*times_s.searchsorted((first_s, last_s + 1)).tolist())
        return Prints(times_s[span], path[span], lots[span])

    def _work_out_prints(self, model: MarketModel, traded: Traded, day: date, first_s: int, last_s: int) -> Prints:
        lots: Whole = self._lots(model, traded.security, day, traded.lot_size)
        return charts.prints(model, traded, model.session(traded.security.market, day), lots, first_s, last_s)

    def _close(self, traded: Traded, day: date, until_s: int) -> float | None:
        """In rupees: the average of the last half hour of trading for a share or an index, or else the last price."""
        session = self.model.session(traded.security.market, day)
        last_s = min(until_s, session.open_s + session.length_s)
        for paused_s, resumed_s in sorted(traded.pauses, reverse=True):
            if paused_s < last_s < resumed_s:
                last_s = paused_s
        if last_s < max(session.open_s, midnight_us(day) // SECOND_US):
            return None
        if traded.security.venue in CASH_VENUES:
            return float(self._prints(traded, day, last_s - prices.AVERAGE_MINUTES * 60, last_s).prices.mean())
        return self.model.price(traded.at(last_s), last_s)

    def _build(self, first_day: date, _calendar_version: object) -> MarketModel:
        config = self._config
        return pricing.build(config.seed, first_day, self._state.calendar, config.scenario, config.data)
