"""Matches orders, triggers stops and runs call auctions, and makes the resulting execution reports."""

from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from common.clock import SECOND_US
from marketdata.feed.packets import Trade
from orders.gateway.fix import ExecType, OrdStatus, OrdType, Side
from sandbox.exchange.core import auction, price_protection
from sandbox.exchange.core.book import MARKET_BUY, MARKET_SELL, Match
from sandbox.exchange.core.engine import Engine
from sandbox.exchange.core.prices import AVERAGE_MINUTES, to_tick
from sandbox.exchange.core.state import CALLS, Fill, Instrument, InstrumentState, Order, Stage

SELF_TRADE = "It would have traded with another of your own orders."
IOC_REMAINDER = "The quantity that could not trade at once was cancelled, as the order was immediate-or-cancel."
MARKET_REMAINDER = "The rest of the market order was cancelled, because nobody was left to trade with."

# An order's id and its owner. A simulated trader's id is in no member's records.
Party = tuple[int, str]


def trade(
    engine: Engine,
    instrument: Instrument,
    board: InstrumentState,
    buyer: Party,
    seller: Party,
    price: int,
    quantity: int,
) -> None:
    state = engine.state
    now_us = state.time_us
    value = price * quantity
    state.last_trade_number += 1
    engine.trades.append(Trade(instrument.token, price, quantity, now_us))
    record_price(board, price)
    board.last_quantity, board.last_trade_us = quantity, now_us
    board.volume += quantity
    board.turnover += value
    board.trades += 1
    if instrument.strike and state.has_market_rules:
        price_protection.count_trade(board, price)
    if not board.auction_close:
        _add_to_minute(board, now_us // (60 * SECOND_US), value, quantity)
    for (order_id, owner), change in ((buyer, quantity), (seller, -quantity)):
        if instrument.expiry is not None:
            positions = state.positions.setdefault(owner, {})
            before = positions.get(instrument.token, 0)
            positions[instrument.token] = before + change
            board.open_interest += max(before + change, 0) - max(before, 0)
        order = state.today.by_id.get(order_id)
        if order is not None:
            fill(engine, order, price, quantity)
    if instrument.expiry is not None:
        board.open_interest_high = max(board.open_interest_high, board.open_interest)
        board.open_interest_low = min(board.open_interest_low, board.open_interest)


def fill(engine: Engine, order: Order, price: int, quantity: int) -> None:
    """Records and reports a member's side of the latest trade."""
    state = engine.state
    order.filled += quantity
    order.filled_value += price * quantity
    order.status = OrdStatus.FILLED if order.filled == order.terms.quantity else OrdStatus.PARTIALLY_FILLED
    state.today.fills.append(Fill(state.last_trade_number, order.id, price, quantity, state.time_us))
    report = engine.report(order, ExecType.TRADE)
    report.fill_price, report.fill_quantity, report.trade_number = price, quantity, state.last_trade_number


def record_price(board: InstrumentState, price: int) -> None:
    board.last_price = price
    if not board.open:
        board.open = board.high = board.low = price
    elif price > board.high:
        board.high = price
    elif price < board.low:
        board.low = price


def _add_to_minute(board: InstrumentState, minute: int, value: int, quantity: int) -> None:
    minutes = board.minutes
    if not minutes or minutes[-1][0] != minute:
        minutes.append([minute, 0, 0])
        del minutes[: -AVERAGE_MINUTES - 1]
    minutes[-1][1] += value
    minutes[-1][2] += quantity


def record_matches(
    engine: Engine, instrument: Instrument, board: InstrumentState, taker: Party, buy: bool, matches: Sequence[Match]
) -> list[int]:
    """Records each match as a trade, and returns the prices."""
    for order_id, owner, price, quantity in matches:
        buyer, seller = (taker, (order_id, owner)) if buy else ((order_id, owner), taker)
        trade(engine, instrument, board, buyer, seller, price, quantity)
    return [match[2] for match in matches]


def enter(engine: Engine, instrument: Instrument, board: InstrumentState, order: Order, stage: Stage) -> None:
    """Put an accepted order where it belongs: among the stops, in the auction, or through the book."""
    terms = order.terms
    buy = order.request.side == Side.BUY
    if order.waiting:
        insort(*_stop(board, order))
        prices = [board.last_price]
    elif stage in CALLS:
        price = terms.price or (MARKET_BUY if buy else MARKET_SELL)
        board.book.rest(order.id, order.owner, buy, price, order.leaves, terms.disclosed)
        return
    else:
        prices = _execute(engine, instrument, board, order)
    release_stops(engine, instrument, board, prices)


def _execute(engine: Engine, instrument: Instrument, board: InstrumentState, order: Order) -> list[int]:
    terms, book, owner = order.terms, board.book, order.owner
    buy = order.request.side == Side.BUY
    limit = terms.price or (instrument.upper_band if buy else instrument.lower_band)
    keep = bool(terms.price) and not terms.ioc
    matches = book.place(order.id, owner, buy, limit, order.leaves, terms.disclosed, keep)
    prices = record_matches(engine, instrument, board, (order.id, owner), buy, matches) if matches else []
    if order.id not in book.entries and order.leaves:
        remainder = IOC_REMAINDER if terms.ioc else MARKET_REMAINDER
        end(engine, order, SELF_TRADE if book.crosses(buy, limit) else remainder)
    return prices


def release_stops(engine: Engine, instrument: Instrument, board: InstrumentState, prices: list[int]) -> None:
    """Trigger the stops that trades at these prices reached, oldest first, and then those that their trades reach."""
    if not (board.buy_stops or board.sell_stops) or engine.state.stage(instrument) is not Stage.OPEN:
        return
    triggered = deque(_take_stops(board, prices))
    while triggered:
        order = engine.state.today.by_id[triggered.popleft()]
        order.waiting = False
        if text := price_protection.problem(
            engine.state, instrument, order.request.side == Side.BUY, order.terms.price
        ):
            end(engine, order, f"Cancelled by the exchange as it was triggered. {text}")
            continue
        engine.report(order, ExecType.RESTATED)
        triggered += _take_stops(board, _execute(engine, instrument, board, order))


def _take_stops(board: InstrumentState, prices: list[int]) -> list[int]:
    if not prices:
        return []
    taken = []
    for stops, reach in ((board.buy_stops, max(prices)), (board.sell_stops, -min(prices))):
        count = bisect_right(stops, reach, key=lambda stop: stop[0])
        taken += [order_id for _, order_id in stops[:count]]
        del stops[:count]
    return sorted(taken)


def _stop(board: InstrumentState, order: Order) -> tuple[list[tuple[int, int]], tuple[int, int]]:
    if order.request.side == Side.BUY:
        return board.buy_stops, (order.terms.trigger, order.id)
    return board.sell_stops, (-order.terms.trigger, order.id)


def withdraw(board: InstrumentState, order: Order) -> None:
    if order.waiting:
        stops, stop = _stop(board, order)
        del stops[bisect_left(stops, stop)]
    else:
        board.book.cancel(order.id)


def end(engine: Engine, order: Order, text: str, status: str = OrdStatus.CANCELED) -> None:
    """Cancels or expires an order that is no longer in the book, on the exchange's initiative."""
    order.status, order.text = status, text
    engine.report(order, ExecType.EXPIRED if status == OrdStatus.EXPIRED else ExecType.CANCELED)


def clear(engine: Engine, instrument: Instrument, text: str, status: str = OrdStatus.CANCELED) -> None:
    """End every order in an instrument."""
    board = engine.touch(instrument)
    for order_id in sorted([*board.book.entries, *(stop[1] for stop in board.buy_stops + board.sell_stops)]):
        board.book.cancel(order_id)
        if order := engine.state.today.by_id.get(order_id):
            end(engine, order, text, status)
    board.buy_stops, board.sell_stops, board.simulated, board.quoted_us = [], [], [], 0


def hold_auction(engine: Engine, instrument: Instrument, closing: bool = False) -> None:
    """Ends a call auction. Nothing happens to a book that is not crossed and has no market orders."""
    board, orders = engine.touch(instrument), engine.state.today.by_id
    for order_id in auction.cancel_self_trades(board.book):
        if order_id in orders:
            end(engine, orders[order_id], SELF_TRADE)
    price = to_tick(instrument, instrument.previous_close)
    if found := auction.clearing(board.book, price):
        price = found.price
        if closing:
            board.auction_close = price
        for buyer, seller, quantity in auction.uncross(board.book, found.quantity):
            # The model's traders bid only if somebody has looked, so their marks alone give their own volume.
            if closing or not engine.state.model or buyer.id in orders or seller.id in orders:
                trade(engine, instrument, board, (buyer.id, buyer.owner), (seller.id, seller.owner), price, quantity)
    if closing:
        return
    for order_id in auction.price_market_orders(board.book, price):
        order = orders[order_id]
        order.terms = replace(order.terms, order_type=OrdType.LIMIT, price=price)
        engine.report(order, ExecType.RESTATED)
    release_stops(engine, instrument, board, [board.last_price])
