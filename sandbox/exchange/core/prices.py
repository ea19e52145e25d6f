"""Computed prices: derivative models, index levels, price bands and closing prices."""

import math
from collections.abc import Callable
from datetime import date, time
from functools import lru_cache, partial

from common.clock import SECOND_US
from marketdata.hours import moment_us
from marketdata.venues import is_index, price_scale
from sandbox.exchange.core.state import SPOT_SCALE, Instrument, State

AVERAGE_MINUTES = 30
INTEREST_RATE = 0.065
_HIGHEST_LEVEL = 2**62  # of an index, which has no band
WIDE_OPEN_RUPEES = 10_000_000
YEAR_US = 365 * 86_400 * SECOND_US

# The indices behind the names that derivatives use.
INDEX_KEYS = {
    "NIFTY": "NSE:NIFTY 50",
    "BANKNIFTY": "NSE:NIFTY BANK",
    "FINNIFTY": "NSE:NIFTY FIN SERVICE",
    "MIDCPNIFTY": "NSE:NIFTY MID SELECT",
    "NIFTYNXT50": "NSE:NIFTY NEXT 50",
    "NIFTYFPI": "NSE:Nifty FPI 150",
    "SENSEX": "BSE:SENSEX",
    "BANKEX": "BSE:BANKEX",
    "SENSEX50": "BSE:SNSX50",
    "FOCIT": "BSE:FOCIT",
}
_INDEX_NAMES = {key: name for name, key in INDEX_KEYS.items()}

PriceOf = Callable[[Instrument], int]


def family(instrument: Instrument) -> str:
    """The name that a share or an index has in common with its derivatives."""
    return instrument.name if instrument.expiry else _INDEX_NAMES.get(instrument.key, instrument.symbol)


def underlying(state: State, name: str) -> Instrument | None:
    listed = state.find(INDEX_KEYS.get(name) or f"NSE:{name}")
    if listed is None and state.has_market_rules and is_index(token := state.tokens.get(f"BSE:{name}", 0)):
        return state.instruments[token]
    return listed


def is_on_index(state: State, contract: Instrument) -> bool:
    """Whether a contract's underlying is an index: one of the well-known ones, or anything that is listed as one."""
    if contract.name in INDEX_KEYS:
        return True
    listed = underlying(state, contract.name)
    return state.has_market_rules and listed is not None and is_index(listed.token)


def spot(state: State, name: str, price_of: PriceOf) -> float:
    """An underlying's price in rupees."""
    listed = underlying(state, name)
    return state.spots[name] / SPOT_SCALE if listed is None else price_of(listed) / price_scale(listed.token)


def volatility(instrument: Instrument) -> float:
    return 0.05 if instrument.venue == "CDS" else 0.14 if instrument.name in INDEX_KEYS else 0.26


def years_left(expiry: date | None, time_us: int) -> float:
    """Years to expiry. An already expired contract, loaded from an old file, is priced as if it had a week to run."""
    left_us = 0 if expiry is None else _expiry_us(expiry) - time_us
    return 7 / 365 if left_us < -YEAR_US / 365 else max(left_us, 60 * SECOND_US) / YEAR_US


@lru_cache(maxsize=1024)
def _expiry_us(expiry: date) -> int:
    return moment_us(expiry, time(15, 30))


def model_value(instrument: Instrument, spot_rupees: float, years: float, sigma: float) -> float:
    """The model value in rupees: cost of carry for a future, and Black's formula on that for an option."""
    growth = math.exp(INTEREST_RATE * min(years, 10))
    forward = spot_rupees * growth
    if not instrument.strike:
        return forward
    strike, spread = instrument.strike / price_scale(instrument.token), sigma * math.sqrt(years)
    d1 = math.log(forward / strike) / spread + spread / 2
    call = (forward * _normal(d1) - strike * _normal(d1 - spread)) / growth
    return call if instrument.kind == "CE" else call - (forward - strike) / growth


def delta(contract: Instrument, spot_rupees: float, years: float) -> float:
    """The shares that one unit of a contract is equivalent to."""
    if not contract.strike:
        return 1
    now, higher = (model_value(contract, spot_rupees * move, years, volatility(contract)) for move in (1, 1.001))
    return (higher - now) / (spot_rupees * 0.001)


def _normal(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2


def model_price(instrument: Instrument, spot_rupees: float, time_us: int) -> int:
    value = model_value(instrument, spot_rupees, years_left(instrument.expiry, time_us), volatility(instrument))
    return to_tick(instrument, value * price_scale(instrument.token))


def to_tick(instrument: Instrument, points: float) -> int:
    return max(round(points / instrument.tick), 1) * instrument.tick


def price_range(instrument: Instrument) -> tuple[int, int]:
    """The lowest and the highest price at which an instrument can trade today."""
    tick = instrument.tick
    if is_index(instrument.token):
        return tick, _HIGHEST_LEVEL
    return max(-(-instrument.lower_band // tick), 1) * tick, instrument.upper_band // tick * tick


def within_band(instrument: Instrument, points: float) -> int:
    lowest, highest = price_range(instrument)
    return max(min(to_tick(instrument, points), highest), lowest)


def set_previous_close(instrument: Instrument, price: int) -> None:
    """Sets the previous close, and the price band around it, rounded inward to a tick."""
    instrument.previous_close, tick = price, instrument.tick
    if is_index(instrument.token):
        return
    if instrument.band_percent:
        # An option can move as far as its underlying, for which the strike stands in.
        width = max((price + instrument.strike) * instrument.band_percent // 100, tick)
        lower, upper = max(price - width, tick), price + width
    else:
        lower, upper = tick, max(WIDE_OPEN_RUPEES * price_scale(instrument.token), price + tick)
    instrument.lower_band, instrument.upper_band = -(-lower // tick) * tick, upper // tick * tick


def previous_close(instrument: Instrument) -> int:
    return instrument.previous_close


def basket_value(state: State, index: Instrument, price_of: PriceOf) -> int:
    shares = ((state.find(key), units) for key, units in (index.members or {}).items())
    return sum(price_of(share) * units for share, units in shares if share is not None)


def index_level(state: State, index: Instrument, price_of: PriceOf) -> int:
    board = state.boards.get(index.token)
    if board is not None and board.anchor[0]:
        level, value = board.anchor
    else:
        level, value = index.previous_close, basket_value(state, index, previous_close)
    return max(level * basket_value(state, index, price_of) // value, 1) if value else level


def _late_average(state: State, instrument: Instrument) -> int:
    """The average price of the last half hour of continuous trading, or 0 if nothing traded then."""
    board, venue = state.boards.get(instrument.token), state.venues.get(instrument.venue)
    if board is None or venue is None:
        return 0
    since = (venue.continuous_ended_us or state.time_us) // (60 * SECOND_US) - AVERAGE_MINUTES
    late = [minute for minute in board.minutes if minute[0] >= since]
    return to_tick(instrument, sum(each[1] for each in late) / sum(each[2] for each in late)) if late else 0


def final_price(state: State, instrument: Instrument) -> int:
    """What expiring contracts on a share or an index settle at. The closing auction has no part in it."""
    if instrument.token in state.closes:
        return state.closes[instrument.token]
    if is_index(instrument.token):
        return index_level(state, instrument, partial(final_price, state))
    return _late_average(state, instrument) or state.last_price(instrument)


class Closes:
    """The day's closing prices, which for derivatives are their settlement prices."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._spots: dict[str, float] = {}
        self._finals: dict[str, float] = {}
        self._futures: dict[tuple[str, date], Instrument | None] = {}

    def price(self, instrument: Instrument) -> int:
        state = self._state
        if is_index(instrument.token):
            return state.closes.get(instrument.token) or index_level(state, instrument, self.price)
        if instrument.expiry is None:
            board = state.boards.get(instrument.token)
            return (board and board.auction_close) or final_price(state, instrument)
        if state.expires_today(instrument):
            final = self.final(instrument)
            if not instrument.strike:
                return final
            return max(final - instrument.strike if instrument.kind == "CE" else instrument.strike - final, 0)
        if instrument.token in state.closes:
            return state.closes[instrument.token]
        ended_us = state.venues[instrument.venue].continuous_ended_us if instrument.venue in state.venues else 0
        return _late_average(state, instrument) or model_price(
            instrument, self.spot(instrument.name), ended_us or state.time_us
        )

    def future_under(self, option: Instrument) -> Instrument | None:
        """The future that an MCX option is on: the first of its commodity to expire with it or after it."""
        state = self._state
        if option.venue != "MCX" or not (option.strike and option.expiry and state.has_market_rules):
            return None
        if (key := (option.name, option.expiry)) not in self._futures:
            family = (each for each in state.instruments.values() if each.name == option.name and not each.strike)
            later = (each for each in family if each.venue == "MCX" and each.expiry and each.expiry >= option.expiry)
            self._futures[key] = min(later, key=lambda each: each.expiry or date.max, default=None)
        return self._futures[key]

    def spot(self, name: str) -> float:
        if name not in self._spots:
            self._spots[name] = spot(self._state, name, self.price)
        return self._spots[name]

    def final(self, contract: Instrument) -> int:
        """The final price of a contract's underlying, in the contract's points."""
        if future := self.future_under(contract):
            return self.price(future)
        if contract.name not in self._finals:
            self._finals[contract.name] = spot(self._state, contract.name, partial(final_price, self._state))
        return round(self._finals[contract.name] * price_scale(contract.token))


def delivered_share(state: State, contract: Instrument, position: int, closes: Closes) -> tuple[str, int]:
    """The share that a position delivers today, and how many its holder receives. Only stock contracts deliver."""
    if not state.expires_today(contract) or contract.venue not in ("NFO", "BFO") or is_on_index(state, contract):
        return contract.name, 0
    if contract.strike and not closes.price(contract):
        return contract.name, 0
    return contract.name, -position if contract.kind == "PE" else position
