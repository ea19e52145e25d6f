"""Loads the files that can show a change of symbol or series, and follows each change in the same transaction."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path

from django.db import transaction

from common.db.queries import execute
from common.tabular import FileError
from marketdata import row_counts, token_cache, venue
from marketdata.dated import announce_load
from marketdata.instruments_file import InstrumentsFile
from marketdata.isins import assign_isins
from marketdata.loading import NAMES_SHOWN
from marketdata.reference import upsert
from marketdata.renames import finding, recording
from marketdata.renames.matching import Move
from marketdata.renames.selectors import Name, successors
from marketdata.renames.symbols_file import read_symbol_changes
from marketdata.venues import CASH_VENUES
from orders import models, unposted
from orders.selectors import trading_date
from risk.actions import awaited_actions
from settlement import calendar, entitlements
from settlement.renames import accounts, rates
from triggers import renames as triggers
from triggers import upkeep


@contextmanager
def following_file(file: InstrumentsFile, remarks: list[str]) -> Iterator[None]:
    """Wraps the storing of an instruments file, and follows the changes that it shows."""
    _lock()
    day, in_file = _open_day(), {(each.exchange, each.symbol) for each in file.listings}
    before = finding.securities({exchange for exchange, _ in in_file})
    awaited = awaited_actions(day)
    yield
    remarks += _follow(finding.moves_in_file(before, file, day), day, in_file)
    accounts.follow_isins()
    entitlements.refresh_holders(awaited.keys() - awaited_actions(day).keys())
    upkeep.follow_listings()


def load_symbols(path: Path, *, accept_fall: bool = False) -> str:
    """Stores NSE's changes of symbol, and follows those whose day has come. Raises `FileError`."""
    changes = read_symbol_changes(path)
    with transaction.atomic(durable=True):
        added, updated = upsert(changes)
        row_counts.check_and_record("symbols", "", len(changes.rows), accept_fall=accept_fall)
        remarks = follow_known(with_doubts=True)
    day = _open_day()
    to_come = sum(since > day for _, since in changes.rows)
    counts = f"{len(added):,} added, {len(updated):,} updated, {to_come:,} still to come"
    return "\n".join([f"{len(changes.rows):,} changes of symbol: {counts}.", *remarks])


@transaction.atomic
def follow_known(*, with_doubts: bool = False) -> list[str]:
    """Follows the changes that stored ISINs and NSE's list show by now. Returns remarks for the staff."""
    _lock()
    moves, doubts = finding.moves_on_record(day := _open_day())
    remarks = _follow(moves, day, ()) if moves else []
    accounts.move_strays(successors(), day)
    accounts.follow_isins()
    return remarks + (doubts if with_doubts else [])


def _follow(moves: list[Move], day: date, in_file: Collection[Name]) -> list[str]:
    clients = _apply(moves, day, in_file)
    _note_reuse(day)
    contracts = finding.contract_moves(day, in_file)
    clients |= _apply(contracts, day, in_file)
    if not (moves := moves + contracts):
        return []
    _note_reuse(day)
    assign_isins()
    announce_load()
    transaction.on_commit(token_cache.invalidate_everywhere)
    transaction.on_commit(partial(venue.current().announce_renames, moves))
    named = [f"{old.exchange}:{old.symbol} to {new.symbol}" for old, new in moves[:NAMES_SHOWN]]
    more = ", ..." if moves[NAMES_SHOWN:] else ""
    return [
        f"Followed to a new symbol or series, {len(moves):,}: {', '.join(named)}{more}. Clients told: {len(clients):,}."
    ]


def _apply(moves: list[Move], day: date, in_file: Collection[Name]) -> set[str]:
    """Applies moves, and returns the clients told. One into a symbol waits for the move out of it."""
    clients = set()
    while moves:
        leaving = {move.old.id for move in moves}
        ready, moves = [m for m in moves if m.new.id not in leaving], [m for m in moves if m.new.id in leaving]
        if not ready:
            raise FileError(f"{moves[0].old.symbol} and {moves[0].new.symbol} seem to have exchanged their symbols.")
        recording.record(ready, day, in_file)
        rates.copy_rates(ready, day)
        rates.move_actions(ready)
        moved = successors(names={(move.old.exchange, move.old.symbol) for move in ready})
        clients |= accounts.move_accounts(moved, day)
        accounts.move_baskets(moved)
        triggers.follow(moved, day)
    return clients


def _note_reuse(day: date) -> None:
    """Refuses to give a symbol to another company while trades of its former owner are unbilled under it."""
    unbilled = models.Trade.objects.filter(trade_date__gt=unposted.last_settled() or date.min)
    for former in recording.note_reuse(day):
        listing = former.listing
        if listing.exchange in CASH_VENUES and unbilled.filter(exchange=listing.exchange, symbol=listing.symbol):
            raise FileError(
                f"It gives {listing} to another security, and there are unbilled trades in what is now "
                f"{former.successor.symbol} under that symbol. Load it after the end of day."
            )


def _open_day() -> date:
    """Returns the first day that has not been closed. A change made after the end of day is the next day's."""
    today = trading_date()
    return calendar.next_trading_day(today) if unposted.is_settled(today) else today


def _lock() -> None:
    execute("LOCK marketdata_instrument IN SHARE ROW EXCLUSIVE MODE")
