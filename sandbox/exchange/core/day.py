"""Handles the inputs that change stages, halt trading, start or reset a day, and list instruments."""

from copy import copy
from datetime import date, timedelta

from common.clock import SECOND_US, midnight_us
from marketdata.venue_records import AUCTION_VENUE
from marketdata.venues import VENUES, is_index
from orders.gateway.fix import OrdStatus
from sandbox.exchange.core import (
    buy_in,
    circuit_breakers,
    corporate,
    depository,
    devolvement,
    matching,
    pauses,
    price_protection,
    prices,
    renames,
    simulated,
)
from sandbox.exchange.core.engine import Engine
from sandbox.exchange.core.inputs import (
    CutHaltShort,
    Halt,
    ListInstruments,
    NewDay,
    Reopen,
    Reset,
    SetStage,
    Tick,
    TripBreaker,
)
from sandbox.exchange.core.state import (
    AFTER_THE_CLOSE,
    CLOSING_CALLS,
    EQUITY_VENUES,
    WHOLE_MARKET,
    Breaker,
    Instrument,
    Orders,
    Stage,
    State,
    Venue,
)

EXPIRED = "The order expired at the end of the trading day."
DELISTED = "Cancelled by the exchange, because the instrument is no longer listed."


def _traded(state: State, venue: str | None = None) -> list[Instrument]:
    touched = (state.instruments[token] for token in state.boards if not is_index(token))
    return [instrument for instrument in touched if venue in (None, instrument.venue)]


def _venue_of(state: State, token: int) -> str:
    return state.instruments[token].venue if token in state.instruments else ""


def set_stage(engine: Engine, change: SetStage) -> None:
    state = engine.state
    venue, instruments = state.venues[change.venue], _traded(state, change.venue)
    is_closing = change.stage is Stage.CLOSED or change.stage in AFTER_THE_CLOSE
    if change.stage is Stage.CLOSED or (is_closing and change.stage is not venue.stage):
        for instrument in instruments:
            if state.stage(instrument) in CLOSING_CALLS:
                matching.hold_auction(engine, instrument, closing=True)
            matching.clear(engine, instrument, EXPIRED, OrdStatus.EXPIRED)
    if change.stage is Stage.CLOSED and change.venue == AUCTION_VENUE:
        buy_in.conclude(engine)
    if state.closes and not is_closing:
        state.closes = {
            token: close for token, close in state.closes.items() if _venue_of(state, token) != change.venue
        }
    pauses.follow_stage(state, change)
    ended = is_closing or change.stage in CLOSING_CALLS
    venue.continuous_ended_us = (venue.continuous_ended_us or state.time_us) if ended else 0
    venue.stage, venue.cutoff_us, venue.done = change.stage, change.cutoff_us, change.stage is Stage.CLOSED
    if change.stage in AFTER_THE_CLOSE:
        _fix_closing_prices(engine, instruments)
    _end_calls(engine, instruments)
    simulated.compute_indices(engine)
    engine.outputs.append(engine.venue_status(change.venue))


def _fix_closing_prices(engine: Engine, instruments: list[Instrument]) -> None:
    """Fixes the price at which each security that traded today trades after the close."""
    closes = prices.Closes(engine.state)
    for instrument in instruments:
        if (board := engine.touch(instrument)).trades:
            board.auction_close = closes.price(instrument)


def _end_calls(engine: Engine, instruments: list[Instrument]) -> None:
    for instrument in instruments:
        if engine.state.stage(instrument) in (Stage.OPEN, Stage.BUFFER):
            engine.touch(instrument).auction_close = 0
            matching.hold_auction(engine, instrument)


def halt(engine: Engine, change: Halt | Reopen) -> None:
    state = engine.state
    if isinstance(change, Reopen):
        state.halts[change.token] = change.auction_ends_us
        pauses.reopen(state, change.token, change.auction_ends_us)
    else:
        state.halts[change.token] = 0
        pauses.halt(state, change.token)
    _announce(engine, change.token)


def _announce(engine: Engine, token: int) -> None:
    if token == WHOLE_MARKET:
        engine.outputs += map(engine.venue_status, VENUES)
    else:
        notice = engine.instrument_status(engine.state.instruments[token])
        notice.halt_lifted = token not in engine.state.halts
        engine.outputs.append(notice)


def trip_breaker(engine: Engine, trip: TripBreaker) -> None:
    state, notice = engine.state, circuit_breakers.notice(trip)
    state.breaker = Breaker(trip.auction_us, trip.reopens_us)
    state.breaches.append(trip.percent)
    end_us = trip.reopens_us or midnight_us(state.day + timedelta(days=1))
    state.pauses.append((state.time_us // SECOND_US, end_us // SECOND_US))
    # Members hear of the halt first, so that they do not send again what it cancels.
    engine.outputs += map(engine.venue_status, EQUITY_VENUES)
    for instrument in _traded(state):
        if instrument.venue in EQUITY_VENUES:
            matching.clear(engine, instrument, notice)


def cut_halt_short(engine: Engine, change: CutHaltShort) -> None:
    engine.state.breaker = Breaker(engine.state.time_us, change.reopens_us)
    engine.state.pauses[-1:] = [(first_s, change.reopens_us // SECOND_US) for first_s, _ in engine.state.pauses[-1:]]
    _follow_breaker(engine)


def _follow_breaker(engine: Engine) -> None:
    state, breaker = engine.state, engine.state.breaker
    if breaker is None or not 0 < breaker.auction_us <= state.time_us:
        return
    if breaker.reopens_us <= state.time_us:
        state.breaker = None
        _end_calls(engine, [each for each in _traded(state) if each.venue in EQUITY_VENUES])
    elif breaker.stage is Stage.HALTED:
        breaker.stage = Stage.CALL
    else:
        return
    engine.outputs += map(engine.venue_status, EQUITY_VENUES)


def tick(engine: Engine, passed: Tick) -> None:
    state = engine.state
    state.steps += passed.steps
    price_protection.revise(engine)
    _follow_breaker(engine)
    for token, auction_ends_us in list(state.halts.items()):
        if 0 < auction_ends_us <= state.time_us:
            del state.halts[token]
            _end_calls(engine, _traded(state) if token == WHOLE_MARKET else [state.instruments[token]])
            _announce(engine, token)
    if passed.steps:
        simulated.compute_indices(engine)


def new_day(engine: Engine, new: NewDay) -> None:
    """Settles the day and starts the next. Every venue must have closed."""
    state = engine.state
    if state.first_day == date.min:
        state.first_day = new.day
    closes = prices.Closes(state)
    state.holdings, state.unsettled = depository.settled(state), depository.awaited(state, closes)
    state.previous_highs = depository.gross_highs(state)
    devolvement.devolve(state, closes)
    for instrument in renames.retire(state):
        _delist(engine, instrument)
    # A venue that was shut while others traded published no prices, so its last close stands.
    is_unusual = state.has_market_rules and state.day != date.min
    shut = set(VENUES).difference(state.calendar.venues_trading(state.day)) if is_unusual else set()
    traded = {token for token, board in state.boards.items() if board.trades}
    priced = [(instrument, closes.price(instrument)) for instrument in state.instruments.values()]
    for instrument, close in priced:
        if state.expires_today(instrument) or (instrument.expiry and state.day <= instrument.expiry < new.day):
            _delist(engine, instrument)
            continue
        if instrument.venue not in shut or instrument.token in traded:
            prices.set_previous_close(instrument, close)
            if instrument.token in state.closes or instrument.token in traded:
                state.stale_closes.discard(instrument.token)
            elif state.model and not instrument.own and instrument.venue in VENUES:
                state.stale_closes.add(instrument.token)
        if board := state.boards.get(instrument.token):
            instrument.open_interest = board.open_interest
    corporate.go_ex(state, new.day)
    state.previous_day, state.day, state.yesterday = state.day, new.day, state.today
    engine.relisted.update(dict.fromkeys(state.instruments))
    _start_afresh(engine)


def reset(engine: Engine, _: Reset) -> None:
    """Returns to the first morning. Ids keep counting, and loaded instruments stay listed."""
    state = engine.state
    moved = [each for each in state.instruments.values() if each.previous_close != each.listed_price]
    for instrument in moved:
        prices.set_previous_close(instrument, instrument.listed_price)
        instrument.open_interest = 0
        engine.relisted[instrument.token] = None
    if moved or state.has_wider_chains:
        # The exchange's own contracts were listed for other days or prices. It lists the right ones next.
        for contract in [each for each in state.instruments.values() if each.own and each.expiry]:
            state.boards.pop(contract.token, None)
            _delist(engine, contract)
    _undo_actions(engine)
    state.day, state.speed, state.steps, state.yesterday = state.first_day, 1.0, 0, Orders()
    state.positions, state.holdings, state.unsettled, state.spots = {}, {}, [], dict(state.listed_spots)
    for instrument in renames.retire(state):
        _delist(engine, instrument)
    state.actions, state.lot_sizes, state.allotments, state.early_expiries = [], {}, [], {}
    state.previous_highs, state.bans, state.market_wide_limits = {}, {}, {}
    state.scales, state.has_wider_chains, state.pauses, state.model_since_s = {}, False, [], 0
    state.other_pauses, state.anchors, state.stale_closes = {}, {}, set()
    _start_afresh(engine)


def _undo_actions(engine: Engine) -> None:
    """Restores the symbols, strikes and lot sizes of loaded contracts that corporate actions changed."""
    state, originals = engine.state, list(engine.state.unadjusted.values())
    for contract in originals:
        prices.set_previous_close(contract, contract.listed_price)
        contract.open_interest = 0
        state.boards.pop(contract.token, None)
        _delist(engine, state.instruments[contract.token])
    list_instruments(engine, ListInstruments(originals, {}))


def _start_afresh(engine: Engine) -> None:
    state = engine.state
    engine.changed.update(dict.fromkeys(state.boards))
    halted, state.halts, state.breaker, state.breaches = state.halts, {}, None, []
    state.boards, state.today, state.venues = {}, Orders(), {venue: Venue() for venue in VENUES}
    state.closes = {}
    for token in sorted(halted.keys() - {WHOLE_MARKET}):
        _announce(engine, token)


def list_instruments(engine: Engine, listing: ListInstruments) -> None:
    state = engine.state
    state.has_wider_chains |= listing.widens
    for name, price in listing.spots.items():
        state.spots[name] = state.listed_spots[name] = price
    for instrument in listing.instruments:
        key = instrument.key
        listed = state.instruments.get(instrument.token)
        if listed is not None and listed.key == key:
            listed.tick, listed.lot_size = instrument.tick, instrument.lot_size
            listed.listed_multiplier = instrument.listed_multiplier
            listed.freeze_quantity = max(listed.freeze_quantity, instrument.lot_size)
            state.instruments_version += listed.own
            continue
        state.successors.pop(key, None)
        for rival in (listed, state.find(key)):
            if rival is not None:
                _delist(engine, rival)
        state.instruments[instrument.token], state.tokens[key] = copy(instrument), instrument.token
        state.instruments_version += instrument.own
        if not instrument.own:
            state.anchor(instrument)
        if instrument.members:
            state.indices.append(instrument.token)
        engine.relisted[instrument.token] = None


def _delist(engine: Engine, instrument: Instrument) -> None:
    state, token = engine.state, instrument.token
    if token in state.boards:
        matching.clear(engine, instrument, DELISTED)
        del state.boards[token]
    if instrument.members:
        state.indices.remove(token)
    if instrument.expiry is not None:
        for positions in state.positions.values():
            positions.pop(token, None)
    del state.instruments[token], state.tokens[instrument.key]
    state.halts.pop(token, None)
    state.anchors.pop(token, None)
    state.stale_closes.discard(token)
    state.unadjusted.pop(token, None)
    state.instruments_version += instrument.own
