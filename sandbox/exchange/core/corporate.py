"""Corporate actions, applied between the last close before the ex-date and its morning."""

from collections.abc import Collection
from copy import copy
from datetime import date

from marketdata.corporate_actions import Rebase
from marketdata.venues import CASH_VENUES
from sandbox.exchange.core import allotments, prices
from sandbox.exchange.core.state import Instrument, State


def go_ex(state: State, day: date) -> None:
    allotting = [each for each in state.allotments if state.day < each.ex_date <= day]
    for allotment in allotting:
        allotments.fix_entitlements(state, allotment)
        if shares := _listings(state, allotment.symbol):
            _rebase_prices(state, shares, allotments.price_change(allotment, shares[0].previous_close))
    due = sorted((action for action in state.actions if action.ex_date <= day), key=lambda action: action.ex_date)
    state.actions = [action for action in state.actions if action.ex_date > day]
    for action in due:
        _rebase_prices(state, _listings(state, action.symbol), action.rebase)
        bonus = allotments.find(state, action.symbol, action.ex_date)
        _rebase_holdings(state, action.symbol, action.rebase, bonus.owed if bonus else ())
    allotments.credit(state, day)
    allotments.note_early_expiries(state, day)


def _listings(state: State, symbol: str) -> list[Instrument]:
    return [share for venue in CASH_VENUES if (share := state.find(f"{venue}:{symbol}"))]


def _rebase_prices(state: State, shares: list[Instrument], rebase: Rebase) -> None:
    if shares and rebase.moves_contracts(shares[0].previous_close):
        _rebase_contracts(state, shares[0].symbol, rebase)
        symbol, before = shares[0].symbol, shares[0].previous_close
        if state.model:
            factor = state.scales[symbol][-1][1] if symbol in state.scales else 1
            state.rescale(symbol, factor * rebase.price(before, shares[0].tick) / before)
        for share in shares:
            prices.set_previous_close(share, rebase.price(share.previous_close, share.tick))
    state.instruments_version += 1


def _rebase_contracts(state: State, name: str, rebase: Rebase) -> None:
    contracts = [each for each in state.instruments.values() if each.venue in ("NFO", "BFO") and each.name == name]
    # One option may take the name that another is giving up.
    for contract in contracts:
        del state.tokens[contract.key]
        if not contract.own:
            state.unadjusted.setdefault(contract.token, copy(contract))
    for contract in contracts:
        lot, tick = contract.lot_size, contract.tick
        for positions in state.positions.values():
            if contract.token in positions:
                positions[contract.token] = rebase.position(positions[contract.token], lot)
        # A dividend comes off an option's strike, and so not off its premium.
        of_price = rebase._replace(dividend=0) if contract.strike else rebase
        close = of_price.price(contract.previous_close, tick)
        contract.symbol = rebase.symbol(contract.symbol, contract.strike, tick)
        contract.strike = contract.strike and rebase.price(contract.strike, tick)
        contract.open_interest = rebase.position(contract.open_interest, lot)
        contract.freeze_quantity = rebase.position(contract.freeze_quantity, lot)
        contract.lot_size = state.lot_sizes[name] = rebase.lot(lot)
        prices.set_previous_close(contract, close)
        state.tokens[contract.key] = contract.token


def _rebase_holdings(state: State, symbol: str, rebase: Rebase, awaiting: Collection[str]) -> None:
    """Adjusts holdings and pending deliveries together, so they are rounded once. A short seller owes no fraction.

    Owners who are `awaiting` a bonus keep what they have until it is credited.
    """
    for owner in set(state.holdings).union(*state.unsettled).difference(awaiting):
        if held := state.holdings.get(owner, {}).get(symbol, 0):
            state.holdings[owner][symbol] = rebase.shares(held)
        for deliveries in state.unsettled:
            if due := deliveries.get(owner, {}).get(symbol, 0):
                whole = rebase.shares(held + due) if held + due > 0 else -rebase.shares(-held - due)
                deliveries[owner][symbol] = whole - rebase.shares(held)
                held = max(0, held + due)
