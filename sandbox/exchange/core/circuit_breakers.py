"""The market-wide circuit breakers, which halt shares and equity derivatives when NIFTY 50 or SENSEX moves far."""

from datetime import time

from common.clock import SECOND_US, to_datetime
from sandbox.exchange.core.inputs import TripBreaker
from sandbox.exchange.core.state import Instrument, Stage, State

_INDICES = ("NSE:NIFTY 50", "BSE:SENSEX")
_MINUTE_US = 60 * SECOND_US
_AUCTION_MINUTES = 15
_REST_OF_DAY = None
# Moves are watched in fortieths, of which each level that halts the market is a whole number.
_PARTS = 40
# For each percentage: the minutes of halt, if it is reached before that time.
_HALTS: dict[int, tuple[tuple[time, int | None], ...]] = {
    20: ((time.max, _REST_OF_DAY),),
    15: ((time(13), 105), (time(14), 45), (time.max, _REST_OF_DAY)),
    10: ((time(13), 45), (time(14, 30), 15), (time.max, 0)),
}


def indices(state: State) -> list[Instrument]:
    return list(filter(None, map(state.find, _INDICES)))


def reach(state: State) -> int:
    """How many fortieths the indices have been from their previous closes today, down and up, added together."""
    return sum(sum(_parts_reached(state, index)) for index in indices(state))


def next_levels(state: State, index: Instrument) -> tuple[float, float]:
    """The levels below and above at which an index reaches another fortieth."""
    down, up = _parts_reached(state, index)
    return index.previous_close * (_PARTS - down - 1) / _PARTS, index.previous_close * (_PARTS + up + 1) / _PARTS


def _parts_reached(state: State, index: Instrument) -> tuple[int, int]:
    board, close = state.boards.get(index.token), index.previous_close
    if board is None or not board.open:
        return 0, 0
    return max(close - board.low, 0) * _PARTS // close, max(board.high - close, 0) * _PARTS // close


def due(state: State) -> TripBreaker | None:
    """The halt that an index calls for now. Each level halts the market once a day in each direction."""
    for index in indices(state):
        move = state.last_price(index) - index.previous_close
        percent = next((each for each in _HALTS if abs(move) * 100 >= each * index.previous_close), 0)
        way = 1 if move > 0 else -1
        is_new = percent > max((way * each for each in state.breaches), default=0) and percent > 0
        if is_new and state.venue_stage(index.venue) is Stage.OPEN:
            now = to_datetime(state.time_us).time()
            minutes = next(minutes for before, minutes in _HALTS[percent] if now < before)
            if minutes is _REST_OF_DAY:
                return TripBreaker(index.symbol, way * percent)
            if minutes:
                auction_us = state.time_us + minutes * _MINUTE_US
                return TripBreaker(index.symbol, way * percent, auction_us, auction_us + _AUCTION_MINUTES * _MINUTE_US)
    return None


def notice(trip: TripBreaker) -> str:
    """What the owner of an order that the halt cancels is told."""
    cause = f"{trip.index} {'rose' if trip.percent > 0 else 'fell'} {abs(trip.percent)}%"
    until = f"until a pre-open at {to_datetime(trip.auction_us):%H:%M}" if trip.auction_us else "for the day"
    return f"Cancelled by the exchange, because {cause} and the market is halted {until}."
