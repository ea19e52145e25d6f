"""Applies an input to the engine. The same inputs at the same times give the same state and the same outputs."""

from collections.abc import Callable
from typing import Any

from common.clock import SECOND_US
from sandbox.exchange.core import allotments, day, inputs, orders, renames, simulated
from sandbox.exchange.core.engine import Engine

# Each engine numbers its orders, trades and reports within a range of its own.
_ENGINE_RANGE = 10**13
_FIRST_ORDER_ID = 10**15


def _start(engine: Engine, start: inputs.Start) -> None:
    state = engine.state
    if not state.run:
        state.engine = start.engine
        state.last_trade_number = state.last_exec_id = start.engine * _ENGINE_RANGE
        state.last_order_id = _FIRST_ORDER_ID + start.engine * _ENGINE_RANGE
    state.run += 1
    state.still, state.has_market_rules = start.still, start.has_market_rules
    # This run may have no simulated traders, and has no replay, to maintain the last run's orders and index levels.
    simulated.withdraw_all(engine)


def _set_speed(engine: Engine, change: inputs.SetSpeed) -> None:
    engine.state.speed = change.speed


def _move_spot(engine: Engine, move: inputs.MoveSpot) -> None:
    engine.state.spots[move.name] = move.price


def _rescale(engine: Engine, change: inputs.Rescale) -> None:
    engine.state.rescale(change.name, change.factor, is_tick=change.is_tick)


def _fix_closes(engine: Engine, given: inputs.FixCloses) -> None:
    engine.state.closes.update(given.closes)


def _set_model(engine: Engine, given: inputs.SetModel) -> None:
    state = engine.state
    state.model, state.model_since_s = given.name, state.time_us // SECOND_US
    for each in state.instruments.values():
        if not each.own:
            state.anchor(each)


def _set_holding(engine: Engine, holding: inputs.SetHolding) -> None:
    engine.state.holdings.setdefault(holding.owner, {})[holding.symbol] = holding.quantity


def _set_position(engine: Engine, position: inputs.SetPosition) -> None:
    engine.state.positions.setdefault(position.owner, {})[position.token] = position.quantity


def _set_actions(engine: Engine, given: inputs.SetActions) -> None:
    engine.state.actions = list(given.actions)


def _set_calendar(engine: Engine, given: inputs.SetCalendar) -> None:
    engine.state.calendar = given.calendar
    allotments.note_early_expiries(engine.state, engine.state.day)


def _set_ban(engine: Engine, given: inputs.SetBan) -> None:
    engine.state.bans[given.name] = given.ban
    engine.state.instruments_version += 1


def _set_market_wide_limit(engine: Engine, given: inputs.SetMarketWideLimit) -> None:
    engine.state.market_wide_limits[given.name] = given.shares


_HANDLERS: dict[type, Callable[[Engine, Any], None]] = {
    inputs.NewOrder: orders.place,
    inputs.Replace: orders.amend,
    inputs.Cancel: orders.cancel,
    inputs.Start: _start,
    inputs.Tick: day.tick,
    inputs.SetSpeed: _set_speed,
    inputs.SetStage: day.set_stage,
    inputs.NewDay: day.new_day,
    inputs.Reset: day.reset,
    inputs.Halt: day.halt,
    inputs.Reopen: day.halt,
    inputs.ListInstruments: day.list_instruments,
    inputs.Quotation: simulated.quote,
    inputs.MovePrice: simulated.move_price,
    inputs.MoveSpot: _move_spot,
    inputs.Rebase: simulated.rebase,
    inputs.FillOrder: simulated.fill_order,
    inputs.SetHolding: _set_holding,
    inputs.SetPosition: _set_position,
    inputs.SetActions: _set_actions,
    inputs.SetAllotment: allotments.announce,
    inputs.SetSubscription: allotments.subscribe,
    inputs.Rename: renames.rename,
    inputs.SetCalendar: _set_calendar,
    inputs.TripBreaker: day.trip_breaker,
    inputs.CutHaltShort: day.cut_halt_short,
    inputs.SetBan: _set_ban,
    inputs.SetMarketWideLimit: _set_market_wide_limit,
    inputs.Mark: simulated.mark,
    inputs.Rescale: _rescale,
    inputs.FixCloses: _fix_closes,
    inputs.SetModel: _set_model,
}


def apply(engine: Engine, time_us: int, given: inputs.Input) -> None:
    engine.state.seq += 1
    engine.state.time_us = time_us
    _HANDLERS[type(given)](engine, given)
