"""Records when trading was stopped, so that the model's prices and volume for those seconds are left out.

A pause is the last second of trading and the second at which it resumed. Its scope is a token, a venue, a venue's
shares that have a closing auction, or an underlying with its contracts.
"""

from datetime import timedelta

from common.clock import SECOND_US, midnight_us
from marketdata.hours import moment_us
from marketdata.venues import CASH_VENUES
from sandbox.exchange.core import prices
from sandbox.exchange.core.inputs import SetStage
from sandbox.exchange.core.state import (
    CLOSING_CALLS,
    EQUITY_VENUES,
    OPENING_CALLS,
    WHOLE_MARKET,
    Instrument,
    Stage,
    State,
)

_DAY_S = 86_400


def of(state: State, instrument: Instrument) -> list[tuple[int, int]]:
    """Every pause of an instrument since the first day."""
    venue = instrument.venue
    found = list(state.pauses) if venue in EQUITY_VENUES else []
    if state.other_pauses:
        listing = _auctioned(venue) if venue in CASH_VENUES and instrument.symbol in state.spots else venue
        for scope in (str(WHOLE_MARKET), str(instrument.token), listing, _family(instrument)):
            found += state.other_pauses.get(scope, ())
    if (last_day := state.last_day(instrument)) and last_day <= state.day and state.stops_early(instrument):
        cutoff = state.calendar.hours(venue, last_day).expiring_close
        if cutoff:
            found.append((moment_us(last_day, cutoff) // SECOND_US, midnight_us(last_day) // SECOND_US + _DAY_S))
    return found


def halt(state: State, token: int) -> None:
    _begin(state, str(token), state.time_us)


def reopen(state: State, token: int, time_us: int) -> None:
    _end(state, str(token), time_us)


def follow_stage(state: State, change: SetStage) -> None:
    """Notes a change of stage that is about to happen, if it stops or restarts trading before the venue's close."""
    venue, stage = change.venue, change.stage
    if stage is Stage.OPEN:
        _end(state, venue, state.time_us)
        _end(state, _auctioned(venue), state.time_us)
    elif state.model and (state.venues[venue].stage is Stage.OPEN or stage not in {*OPENING_CALLS, Stage.BUFFER}):
        close_us = moment_us(state.day, state.calendar.hours(venue, state.day).close)
        others_us = max(change.cutoff_us if stage in CLOSING_CALLS else 0, state.time_us)
        for scope, first_us in ((_auctioned(venue), state.time_us), (venue, others_us)):
            if first_us < close_us:
                _begin(state, scope, first_us)


def forget_day(state: State, leader: Instrument) -> None:
    """Leaves out the day so far, this second included, for an underlying and its contracts."""
    if state.model:
        so_far = midnight_us(state.day) // SECOND_US, state.time_us // SECOND_US + 1
        state.other_pauses.setdefault(_family(leader), []).append(so_far)


def _auctioned(venue: str) -> str:
    return f"{venue} auction"


def _family(instrument: Instrument) -> str:
    return f"{prices.family(instrument)} family"


def _begin(state: State, scope: str, time_us: int) -> None:
    """Begins a pause for the rest of the day, or makes the one that is running last so long."""
    if state.model:
        pauses, first_s = state.other_pauses.setdefault(scope, []), time_us // SECOND_US
        if pauses and pauses[-1][1] > first_s:
            first_s = min(pauses.pop()[0], first_s)
        pauses.append((first_s, midnight_us(state.day + timedelta(days=1)) // SECOND_US))


def _end(state: State, scope: str, time_us: int) -> None:
    pauses = state.other_pauses.get(scope)
    if pauses and pauses[-1][1] > state.time_us // SECOND_US:
        pauses[-1] = pauses[-1][0], time_us // SECOND_US
