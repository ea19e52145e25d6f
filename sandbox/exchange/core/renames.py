"""Changes of symbol and of series."""

from copy import copy
from typing import TypeVar

from sandbox.exchange.core import matching, prices
from sandbox.exchange.core.engine import Engine
from sandbox.exchange.core.inputs import Rename
from sandbox.exchange.core.state import Instrument, State

Value = TypeVar("Value")

MOVED = "Cancelled by the exchange, because the security has moved to another symbol."


def rename(engine: Engine, change: Rename) -> None:
    """A listing that keeps its token keeps its book. One that does not is halted until its day has been cleared."""
    state, new_key = engine.state, f"{change.venue}:{change.symbol}"
    old = state.instruments.get(state.tokens.get(f"{change.venue}:{change.old_symbol}", 0))
    taken = state.instruments.get(change.token)
    is_in_place = old is not None and taken is old and new_key not in state.tokens
    is_free = taken is None and new_key not in state.tokens
    if old is None or not (is_in_place or is_free or (taken and taken.key == new_key)):
        return
    old_key, old_name, security = old.key, old.name, state.security_of(old.symbol)
    if is_in_place:
        del state.tokens[old_key]
        new = old
    else:
        new = taken or copy(old)
        if not taken:
            prices.set_previous_close(new, state.last_price(old))
        if state.retiring.pop(change.token, None):
            del state.halts[change.token]
        new.own, old.own = new.own or old.own, False
        matching.clear(engine, old, MOVED)
        state.halts[old.token], state.retiring[old.token] = 0, change.token
    new.token, new.symbol, new.name = change.token, change.symbol, change.name
    state.instruments[new.token], state.tokens[new_key] = new, new.token
    state.successors = _redirected(state.successors, old_key, new_key)
    if new.expiry:
        _rename_underlying(state, old_name, new.name)
    elif change.venue == "NSE" or state.find(f"NSE:{security}") is None:
        _rename_security(state, security, new.symbol)
    state.instruments_version += 1
    state.anchor(new)
    engine.relisted[new.token] = None


def retire(state: State) -> list[Instrument]:
    """Moves the positions in each listing that was replaced today to its successor, and returns those listings."""
    retiring, state.retiring = state.retiring, {}
    for old, new in retiring.items():
        for positions in state.positions.values():
            if old in positions:
                positions[new] = positions.get(new, 0) + positions.pop(old)
    return [state.instruments[token] for token in retiring if token in state.instruments]


def _redirected(successors: dict[str, str], old: str, new: str) -> dict[str, str]:
    found = {former: new if present == old else present for former, present in successors.items()} | {old: new}
    return {former: present for former, present in found.items() if former != new}


def _rename_underlying(state: State, old: str, new: str) -> None:
    if old != new:
        state.underlyings = _redirected(state.underlyings, old, new)
        for by_name in (state.spots, state.listed_spots, state.lot_sizes, state.market_wide_limits):
            _copy_entry(by_name, old, new)
        _copy_entry(state.bans, old, new)


def _copy_entry(by_name: dict[str, Value], old: str, new: str) -> None:
    if old in by_name:
        by_name[new] = by_name[old]


def _rename_security(state: State, old: str, new: str) -> None:
    for book in (state.holdings, *state.unsettled):
        for held in book.values():
            if old in held:
                quantity = held.pop(old)
                held[new] = held.get(new, 0) + quantity
    for action in state.actions:
        action.symbol = new if action.symbol == old else action.symbol
    for allotment in state.allotments:
        allotment.symbol = new if allotment.symbol == old else allotment.symbol
        if allotment.terms.symbol == old:
            allotment.terms = allotment.terms._replace(symbol=new)
