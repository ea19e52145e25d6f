"""An instrument's public state, as the feed sends it."""

from common.clock import midnight_us
from marketdata.feed import packets
from sandbox.exchange.core import auction, price_protection
from sandbox.exchange.core.book import MARKET_BUY, Book
from sandbox.exchange.core.prices import to_tick
from sandbox.exchange.core.state import CALLS, Instrument, Stage, State

DEPTH = 5


def quote(state: State, instrument: Instrument) -> packets.Quote:
    close = instrument.previous_close
    made = packets.Quote(instrument.token, state.time_us, close, close, instrument.lower_band, instrument.upper_band)
    made.is_halted = state.stage(instrument) is Stage.HALTED
    if instrument.strike:
        made.lowest_sale, made.highest_purchase = price_protection.limits(state, instrument)
    board = state.boards.get(instrument.token)
    if board is None:
        if not state.calendar.is_trading_day(state.day, instrument.venue):
            made.updated_us = midnight_us(state.day) - 1  # programs tell a holiday by a quote's date
        made.open_interest = made.open_interest_high = made.open_interest_low = instrument.open_interest
        return made
    made.updated_us, made.last_price = board.updated_us, board.last_price
    # A still market has no flow of its own, so silence in it means nothing.
    made.is_flowing = not (state.still or board.is_on_demand) and state.stage(instrument) is Stage.OPEN
    made.closing_price = board.auction_close
    made.last_quantity, made.last_trade_us = board.last_quantity, board.last_trade_us
    made.volume, made.average_price = board.volume, board.volume and round(board.turnover / board.volume)
    made.open, made.high, made.low = board.open, board.high, board.low
    made.open_interest = board.open_interest
    made.open_interest_high, made.open_interest_low = board.open_interest_high, board.open_interest_low
    made.bids, made.buy_quantity = _depth(board.book, True)
    made.asks, made.sell_quantity = _depth(board.book, False)
    if board.book.entries and state.stage(instrument) in CALLS:
        found = auction.clearing(board.book, to_tick(instrument, close))
        made.indicative_price, made.indicative_quantity, made.imbalance = found or (0, 0, 0)
    return made


def _depth(book: Book, buy: bool) -> tuple[tuple[packets.Level, ...], int]:
    """One side's best levels and total quantity. An auction's market orders show as a level with no price."""
    levels = list(book.levels(buy))
    best = [(level.price % MARKET_BUY, level.shown, level.count) for level in levels[:DEPTH]]
    return tuple(best), sum([level.shown for level in levels])
