"""Call auctions: the one price at which a crossed book clears, and the trades made at it."""

from typing import NamedTuple

from sandbox.exchange.core.book import MARKET_BUY, MARKET_SELL, Book, RestingOrder


class Clearing(NamedTuple):
    price: int
    quantity: int
    imbalance: int  # positive when buyers are left


def clearing(book: Book, previous_close: int) -> Clearing | None:
    """The price that trades most, then leaves the least imbalance, then lies nearest the previous close."""
    bids = {level.price: level.shown + level.hidden for level in book.levels(True)}
    asks = {level.price: level.shown + level.hidden for level in book.levels(False)}
    demand, supply = sum(bids.values()), asks.get(MARKET_SELL, 0)
    candidates = []
    for price in sorted({*bids, *asks, previous_close} - {MARKET_BUY, MARKET_SELL}):
        supply += asks.get(price, 0)
        candidates.append(Clearing(price, min(demand, supply), demand - supply))
        demand -= bids.get(price, 0)
    best = min(candidates, key=lambda each: (-each.quantity, abs(each.imbalance), abs(each.price - previous_close)))
    return best if best.quantity else None


def cancel_self_trades(book: Book) -> list[int]:
    """Take out each order that could trade with an earlier one of its owner's, and return their ids."""
    best_bids: dict[str, int] = {}
    best_asks: dict[str, int] = {}
    cancelled = []
    for order_id, owner, buy, price, *_ in book.rows():
        bid, ask = best_bids.get(owner, MARKET_SELL - 1), best_asks.get(owner, MARKET_BUY + 1)
        if price >= ask if buy else price <= bid:
            book.cancel(order_id)
            cancelled.append(order_id)
        elif buy:
            best_bids[owner] = max(bid, price)
        else:
            best_asks[owner] = min(ask, price)
    return cancelled


def uncross(book: Book, quantity: int) -> list[tuple[RestingOrder, RestingOrder, int]]:
    """Trade `quantity` from the front of both sides: the buyer, the seller and the quantity of each trade."""
    trades = []
    while quantity:
        buyer, seller = next(book.queue(True)), next(book.queue(False))
        traded = min(quantity, buyer.shown + buyer.hidden, seller.shown + seller.hidden)
        for entry in (buyer, seller):
            book.reduce(entry.id, entry.shown + entry.hidden - traded)
        trades.append((buyer, seller, traded))
        quantity -= traded
    return trades


def price_market_orders(book: Book, price: int) -> list[int]:
    """Turn the market orders that are left into limits that keep their time priority, and return their ids."""
    priced = []
    for order_id, owner, buy, limit, shown, hidden, disclosed in book.rows():
        if limit in (MARKET_BUY, MARKET_SELL):
            priced.append(order_id)
        elif limit != price:
            continue
        book.cancel(order_id)
        book.enqueue(order_id, owner, buy, price, shown, hidden, disclosed)
    return priced
