"""What the simulated traders do to a book. Their orders belong to no member and cause no reports."""

from common.clock import SECOND_US
from marketdata.feed.packets import Trade
from marketdata.venues import is_index
from orders.gateway.fix import Side
from sandbox.exchange.core import matching, pauses, price_protection, prices
from sandbox.exchange.core.engine import Engine
from sandbox.exchange.core.inputs import FillOrder, Mark, MovePrice, Quotation, Rebase
from sandbox.exchange.core.orders import MAX_ORDER_VALUE
from sandbox.exchange.core.state import MAKER, TAKER, TRADING, Instrument, InstrumentState, Stage

_EVERYTHING = 2**62


def quote(engine: Engine, quotation: Quotation) -> None:
    instrument = engine.state.instruments[quotation.token]
    stage = engine.state.stage(instrument)
    if stage is Stage.POST_CLOSE:
        _trade_at_the_close(engine, instrument, quotation.lots)
    if stage not in TRADING:
        return
    board = _without_simulated_orders(engine, instrument)
    board.fair_price, board.quoted_us = quotation.fair_price, engine.state.time_us
    best_bid = prices.within_band(instrument, quotation.fair_price)
    best_ask = best_bid + quotation.step
    traded: list[int] = []
    for place, lots in enumerate(quotation.lots):
        buy, away = not place % 2, place // 2 * quotation.step
        price = best_bid - away if buy else best_ask + away
        traded += _place(engine, instrument, board, stage, MAKER, buy, price, lots)
    if quotation.take_lots:
        buy = quotation.take_lots > 0
        price = best_ask if buy else best_bid
        traded += _place(engine, instrument, board, stage, TAKER, buy, price, abs(quotation.take_lots))
    matching.release_stops(engine, instrument, board, traded)


def mark(engine: Engine, given: Mark) -> None:
    state, price = engine.state, given.fair_price
    instrument = state.instruments[given.token]
    board, stage = _without_simulated_orders(engine, instrument), state.stage(instrument)
    has_moved = bool(given.prints) or given.marked_s > board.marked_s
    board.fair_price, board.marked_s, board.is_on_demand = price, given.marked_s, not given.is_usual
    if given.prints:
        board.printed_s = given.prints[-1][0]
    if is_index(given.token):
        board.anchor = price, 0
        for _, level, _ in given.prints:
            matching.record_price(board, level)
        return
    traded: list[int] = []
    _print(engine, instrument, board, given.prints[:-1])
    if has_moved and stage is Stage.OPEN:
        # An order at the price itself waits its turn in the queue. One that the price has gone through has had it.
        traded = [price, *_sweep(engine, instrument, board, price - instrument.tick, price + instrument.tick)]
    _print(engine, instrument, board, given.prints[-1:])
    board.turnover += given.turnover
    board.trades += given.trades
    board.last_quantity = given.last_lots * instrument.lot_size or board.last_quantity
    price_protection.forget(board)
    if stage in TRADING:
        board.quoted_us = state.time_us
    elif state.has_closed(instrument):
        board.auction_close = board.auction_close or state.closes[given.token]
    for limit, lots in given.orders:
        # An auction cancels the orders of one owner that cross.
        owner = TAKER if lots > 0 and stage is not Stage.OPEN else MAKER
        traded += _place(engine, instrument, board, stage, owner, lots > 0, limit, abs(lots))
    matching.release_stops(engine, instrument, board, traded)


def _print(engine: Engine, instrument: Instrument, board: InstrumentState, prints: list[tuple[int, int, int]]) -> None:
    """Publishes the traders' prices among themselves. A print may have no volume."""
    for second, price, lots in prints:
        matching.record_price(board, price)
        board.volume += lots * instrument.lot_size
        # The opening auction's print is known before the second that it belongs to.
        board.last_trade_us = max(min(second * SECOND_US, engine.state.time_us), board.last_trade_us)
        engine.trades.append(Trade(instrument.token, price, lots * instrument.lot_size, board.last_trade_us))


def _sweep(engine: Engine, instrument: Instrument, board: InstrumentState, ask: int, bid: int) -> list[int]:
    """Trades with every offer up to `ask` and every bid down to `bid`, and returns the prices."""
    traded = []
    for buy, limit in ((True, ask), (False, bid)):
        matches = board.book.place(0, TAKER, buy, limit, _EVERYTHING, 0, False)
        traded += matching.record_matches(engine, instrument, board, (0, TAKER), buy, matches)
    return traded


def _trade_at_the_close(engine: Engine, instrument: Instrument, lots: list[int]) -> None:
    """Buys and sells up to these lots at the closing price, with whoever is waiting to trade there."""
    board = engine.touch(instrument)
    for buy, size in zip((True, False), lots, strict=False):
        matches = board.book.place(0, TAKER, buy, board.auction_close, size * instrument.lot_size, 0, False)
        matching.record_matches(engine, instrument, board, (0, TAKER), buy, matches)


def _place(
    engine: Engine,
    instrument: Instrument,
    board: InstrumentState,
    stage: Stage,
    owner: str,
    buy: bool,
    price: int,
    lots: int,
) -> list[int]:
    quantity = lots * instrument.lot_size
    if not instrument.lower_band <= price <= instrument.upper_band or price * quantity > MAX_ORDER_VALUE:
        return []
    order_id = engine.next_order_id()
    board.simulated.append(order_id)
    if stage is not Stage.OPEN:
        board.book.rest(order_id, owner, buy, price, quantity)
    elif matches := board.book.place(order_id, owner, buy, price, quantity, 0, owner == MAKER):
        return matching.record_matches(engine, instrument, board, (order_id, owner), buy, matches)
    return []


def _without_simulated_orders(engine: Engine, instrument: Instrument) -> InstrumentState:
    board = engine.touch(instrument)
    for order_id in board.simulated:
        board.book.cancel(order_id)
    board.simulated, board.quoted_us = [], 0
    return board


def withdraw_all(engine: Engine) -> None:
    """Withdraw every simulated order, and free any index that a recording was holding."""
    for token, board in engine.state.boards.items():
        if board.simulated:
            _without_simulated_orders(engine, engine.state.instruments[token])
        elif board.anchor[0] and not board.anchor[1]:
            move_price(engine, MovePrice(token, board.last_price, 0))


def move_price(engine: Engine, move: MovePrice) -> None:
    state, price = engine.state, move.price
    instrument = state.instruments[move.token]
    if state.model and (is_index(move.token) or state.stage(instrument) is Stage.OPEN):
        board = engine.touch(instrument)
        board.printed_s = max(board.printed_s, state.time_us // SECOND_US)
    if is_index(move.token):
        board = engine.touch(instrument)
        board.anchor = price, 0 if move.hold else prices.basket_value(state, instrument, state.last_price)
        matching.record_price(board, price)
        if move.hold:
            # A skip sends only its last quote, so without these a recording's minutes on the way would have no candles.
            engine.trades.append(Trade(move.token, price, 0, state.time_us))
    elif state.stage(instrument) is Stage.OPEN and price * move.quantity <= MAX_ORDER_VALUE:
        board = _without_simulated_orders(engine, instrument)
        board.fair_price, board.skew = price, move.skew
        traded = [price, *_sweep(engine, instrument, board, price, price)]
        buyer, seller = (TAKER, MAKER) if price >= board.last_price else (MAKER, TAKER)
        matching.trade(engine, instrument, board, (0, buyer), (0, seller), price, move.quantity)
        price_protection.forget(board)
        if move.takes_stops:
            for buy in (True, False):
                board.simulated.append(order_id := engine.next_order_id())
                board.book.rest(order_id, MAKER, buy, price, _EVERYTHING)
        matching.release_stops(engine, instrument, board, traded)
        _without_simulated_orders(engine, instrument)


def rebase(engine: Engine, change: Rebase) -> None:
    state = engine.state
    instrument = state.instruments[change.token]
    prices.set_previous_close(instrument, change.previous_close)
    if change.lasting:
        instrument.listed_price = change.previous_close
        state.anchor(instrument)
    state.stale_closes.discard(change.token)
    if change.restarts and instrument is prices.underlying(state, prices.family(instrument)):
        pauses.forget_day(state, instrument)
    if change.token in state.boards:
        text = "Cancelled by the exchange, because the instrument's price band was reset."
        matching.clear(engine, instrument, text)
        board = state.boards[change.token]
        board.last_price = board.fair_price = change.previous_close
        board.skew, board.anchor, board.minutes = 0, (0, 0), []
        board.open = board.high = board.low = 0
        if change.restarts:
            board.volume = board.turnover = board.last_trade_us = 0
            board.printed_s = state.time_us // SECOND_US
        price_protection.forget(board)
    engine.relisted[change.token] = None


def fill_order(engine: Engine, fill: FillOrder) -> None:
    order = engine.state.today.by_id[fill.order_id]
    instrument = engine.state.instruments[order.request.token]
    board = engine.touch(instrument)
    board.book.reduce(order.id, order.leaves - fill.quantity)
    parties = [(order.id, order.owner), (0, MAKER)]
    buyer, seller = parties if order.request.side == Side.BUY else reversed(parties)
    matching.trade(engine, instrument, board, buyer, seller, fill.price, fill.quantity)
    matching.release_stops(engine, instrument, board, [fill.price])


def compute_indices(engine: Engine) -> None:
    state = engine.state
    for token in () if state.model else state.indices:  # the model gives its own levels
        index = state.instruments[token]
        level = prices.index_level(state, index, state.last_price)
        if level != state.last_price(index):
            matching.record_price(engine.touch(index), level)
