"""The market model's prices for the exchange's instruments, in points, after whatever controls have done to them."""

import math
from datetime import date
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from common.clock import SECOND_US, midnight_us
from marketdata.hours import moment_us
from marketdata.venues import price_scale
from sandbox.exchange.config import Config
from sandbox.exchange.core import prices
from sandbox.exchange.core.inputs import Rescale
from sandbox.exchange.core.state import SPOT_SCALE, Instrument
from sandbox.exchange.demo import pricing
from sandbox.exchange.sequencer import Sequencer
from sandbox.market_model.assets import Security
from sandbox.market_model.liquidity import Depth
from sandbox.market_model.model import MarketModel


class Pricer:
    def __init__(self, sequencer: Sequencer, config: Config) -> None:
        self._sequencer = sequencer
        self._state = sequencer.state
        self._config = config
        self._models = lru_cache(maxsize=1)(self._build)
        self._volumes = lru_cache(maxsize=4096)(self._volumes_on)

    @property
    def model(self) -> MarketModel:
        return self._models(self._state.first_day, self._state.calendar.version)

    @property
    def name(self) -> str:
        """Tells this model from one that gives other prices."""
        return f"{self._config.seed}:{self._config.scenario}:{self._config.data}"

    def unscaled(self, instrument: Instrument) -> Security:
        security = pricing.security(self._state, instrument)
        return security if security.spot else security._replace(spot=self.model.first_close(security.name) or 0)

    def security(self, instrument: Instrument) -> Security:
        return self._scaled(self.unscaled(instrument))

    def scales(self, instrument: Instrument) -> list[tuple[int, float]]:
        """From each second on, the factor by which its underlying's price differs from the model's."""
        unscaled, midnight_s = self.unscaled(instrument), midnight_us(self._state.day) // SECOND_US
        scales, now = self._state.scales.get(unscaled.name, []), self._scaled(unscaled).spot / unscaled.spot
        return scales if math.isclose(now, scales[-1][1] if scales else 1) else [*scales, (midnight_s, now)]

    def path(self, instrument: Instrument, first_s: int, last_s: int) -> NDArray[np.float64]:
        """The price at each second, which may lie beyond the band."""
        rupees = self.model.path(self.security(instrument), first_s, last_s)
        board = self._state.boards.get(instrument.token)
        return rupees * price_scale(instrument.token) + (board.skew if board else 0)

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

    def depth(self, instrument: Instrument, time_s: int) -> Depth:
        tick = instrument.tick / price_scale(instrument.token)
        return self.model.depth(self.security(instrument), time_s, tick, instrument.lot_size)

    def lots_traded(self, instrument: Instrument, time_s: int) -> int:
        """Today's volume until a time."""
        times_s, lots = self._volumes(self.unscaled(instrument), self._state.day, instrument.lot_size)
        return math.ceil(np.interp(time_s, times_s, lots))

    def session_s(self, instrument: Instrument) -> tuple[int, int]:
        """When today's prices begin and stop moving."""
        day = self._state.day
        hours = self._state.calendar.hours(Security("", instrument.venue).market, day)
        return moment_us(day, hours.open) // SECOND_US, moment_us(day, hours.close) // SECOND_US

    @property
    def now_s(self) -> int:
        return self._state.time_us // SECOND_US

    def rescale(self, leader: Instrument, price: int) -> None:
        """Makes a share or an index go on from this price, and its contracts with it."""
        security = self.unscaled(leader)
        rupees = price / price_scale(leader.token)
        self._sequencer.submit(Rescale(security.name, rupees / self.model.price(security, self.now_s)))

    def go_on_from_last_prices(self) -> None:
        """Rescales a market whose prices have come from another model, or from none, so that they do not jump."""
        for each in list(self._state.instruments.values()):
            if each.own and self.leads(each):
                self.rescale(each, self._state.last_price(each))

    def leads(self, instrument: Instrument) -> bool:
        """Whether it is a share or an index, and the listing that any others follow."""
        leader = prices.underlying(self._state, prices.family(instrument))
        return not instrument.expiry and (leader is None or leader is instrument)

    def _scaled(self, security: Security) -> Security:
        state, name = self._state, security.name
        since_s, factor = state.scales[name][-1] if name in state.scales else (0, 1.0)
        leader = prices.underlying(state, name) or state.find(f"{security.venue}:{name}")
        is_stranger = leader and (not leader.own or leader.key in state.successors.values())
        if leader and is_stranger and since_s < midnight_us(state.day) // SECOND_US:
            # The model has no level for a loaded or a renamed one, so it begins each day from its previous close.
            model_close = self.model.previous_close(self.unscaled(leader), state.day)
            factor = leader.previous_close / price_scale(leader.token) / model_close
        return security._replace(spot=security.spot * factor)

    def _build(self, first_day: date, _calendar_version: object) -> MarketModel:
        config = self._config
        return pricing.build(config.seed, first_day, self._state.calendar, config.scenario, config.data)

    def _volumes_on(self, security: Security, day: date, lot_size: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        minutes = self.model.minutes(security, day, lot_size, step_s=15)
        return np.append(minutes.start_s, minutes.start_s[-1] + 60), np.append(0, minutes.lots.cumsum())
