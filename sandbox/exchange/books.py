"""Describes an order book, as it is now or as it was at any sequence number still in the journal."""

from pathlib import Path

from common.clock import timestamp_text
from marketdata.venues import price_scale
from sandbox.exchange import journal
from sandbox.exchange.control import arguments
from sandbox.exchange.core.book import MARKET_BUY, Book
from sandbox.exchange.core.quotes import quote
from sandbox.exchange.core.state import PHASES, Instrument, State
from sandbox.exchange.errors import ExchangeError


def book_as_of(folder: Path, instrument: str, seq: int | None = None) -> dict[str, object]:
    """Rebuilds an order book from the journal at `seq`, or at its end. The exchange need not be running."""
    reader = journal.Reader(folder, seq)
    reader.catch_up()
    state = reader.engine.state
    if reader.path is None:
        raise ExchangeError(f"There is no journal in {folder}.")
    if seq is not None and state.seq < seq:
        raise ExchangeError(f"The journal ends at sequence number {state.seq}.")
    return describe_book(state, arguments.instrument(state, instrument))


def describe_book(state: State, instrument: Instrument) -> dict[str, object]:
    """An order book as JSON, in rupees. A market order has no price, and a simulated trader's has no client or id."""
    board, public, scale = state.boards.get(instrument.token), quote(state, instrument), price_scale(instrument.token)

    def row(order_id: int, price: int, quantity: int, **more: object) -> dict[str, object]:
        order = state.today.by_id.get(order_id)
        return {
            "price": price % MARKET_BUY / scale or None,
            "quantity": quantity,
            "client": order and order.request.client,
            "order_id": order and order.request.cl_ord_id,
            **more,
        }

    book = board.book if board else Book()
    bids, asks = (
        [row(each.id, each.level.price, each.shown + each.hidden, shown=each.shown) for each in book.queue(buy)]
        for buy in (True, False)
    )
    stops = [
        row(order.id, order.terms.price, order.leaves, side=side, trigger=order.terms.trigger / scale)
        for side, waiting in ((("BUY", board.buy_stops), ("SELL", board.sell_stops)) if board else ())
        for order in (state.today.by_id[order_id] for _, order_id in waiting)
    ]
    priced = ("last_price", "previous_close", "lower_band", "upper_band", "indicative_price")
    return {
        "instrument": instrument.key,
        "token": instrument.token,
        "seq": state.seq,
        "market_time": timestamp_text(state.time_us),
        "phase": PHASES[state.stage(instrument)],
        **{name: getattr(public, name) / scale for name in priced},
        **{name: getattr(public, name) for name in ("indicative_quantity", "imbalance", "volume", "open_interest")},
        "bids": bids,
        "asks": asks,
        "stops": stops,
    }
