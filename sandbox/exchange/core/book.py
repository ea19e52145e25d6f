"""One instrument's order book, in price-time priority.

Each price level is a doubly linked queue, so that a cancel touches only the order and its two neighbours.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence

import msgspec

# While an auction collects orders, market orders rest at these prices, ahead of every limit.
MARKET_BUY = 2**62
MARKET_SELL = 0

# The resting order's id and owner, the price, the quantity.
Match = tuple[int, str, int, int]
# Id, owner, whether it buys, price, quantity shown, quantity hidden, the size of each disclosed slice.
Row = tuple[int, str, bool, int, int, int, int]


class Level(msgspec.Struct, gc=False, eq=False):
    price: int
    shown: int = 0
    hidden: int = 0
    count: int = 0
    first: RestingOrder | None = None
    last: RestingOrder | None = None


class RestingOrder(msgspec.Struct, gc=False, eq=False):
    id: int
    owner: str
    buy: bool
    shown: int
    hidden: int
    disclosed: int
    level: Level
    ahead: RestingOrder | None
    behind: RestingOrder | None

    def row(self) -> Row:
        return self.id, self.owner, self.buy, self.level.price, self.shown, self.hidden, self.disclosed


class Book:
    """An order book. Levels are keyed by rank (a bid's price, or an ask's negated), so the best is the last."""

    __slots__ = ("_ask_ranks", "_asks", "_bid_ranks", "_bids", "entries")

    def __init__(self, rows: Sequence[Row] = ()) -> None:
        self.entries: dict[int, RestingOrder] = {}  # in the order that they joined their queues
        self._bids: dict[int, Level] = {}
        self._asks: dict[int, Level] = {}
        self._bid_ranks: list[int] = []
        self._ask_ranks: list[int] = []
        for row in rows:
            self.enqueue(*row)

    def __del__(self) -> None:
        # Entries are hidden from the garbage collector, which therefore cannot break their cycles.
        for entry in self.entries.values():
            entry.ahead = entry.behind = entry.level.first = entry.level.last = None

    def rows(self) -> list[Row]:
        """Every order, oldest first: all that is needed to build the same book again."""
        return [entry.row() for entry in self.entries.values()]

    def levels(self, buy: bool) -> Iterator[Level]:
        """One side's price levels, best first."""
        levels, ranks = (self._bids, self._bid_ranks) if buy else (self._asks, self._ask_ranks)
        return map(levels.__getitem__, reversed(ranks))

    def queue(self, buy: bool) -> Iterator[RestingOrder]:
        """One side's orders in priority."""
        for level in self.levels(buy):
            entry = level.first
            while entry is not None:
                yield entry
                entry = entry.behind

    def crosses(self, buy: bool, price: int) -> bool:
        ranks = self._ask_ranks if buy else self._bid_ranks
        return bool(ranks) and ranks[-1] >= (-price if buy else price)

    def place(
        self, order_id: int, owner: str, buy: bool, price: int, quantity: int, disclosed: int = 0, keep: bool = True
    ) -> Sequence[Match]:
        """Match an order at the resting prices, and with `keep` rest what is left.

        An order that reaches one of its owner's stops there and does not rest, so afterwards it still `crosses`.
        """
        if buy:
            levels, ranks, limit = self._asks, self._ask_ranks, -price
        else:
            levels, ranks, limit = self._bids, self._bid_ranks, price
        matches: list[Match] = []
        while ranks and ranks[-1] >= limit:
            level = levels[ranks[-1]]
            entry = level.first
            if entry is None or entry.owner == owner:
                return matches
            traded = entry.shown if entry.shown < quantity else quantity
            matches.append((entry.id, entry.owner, level.price, traded))
            if traded < entry.shown:
                entry.shown -= traded
                level.shown -= traded
            else:
                self.cancel(entry.id)
                if entry.hidden:
                    self.rest(entry.id, entry.owner, entry.buy, level.price, entry.hidden, entry.disclosed)
            quantity -= traded
            if not quantity:
                return matches
        if keep:
            if disclosed:
                self.rest(order_id, owner, buy, price, quantity, disclosed)
            else:
                self.enqueue(order_id, owner, buy, price, quantity, 0, 0)
        return matches

    def rest(self, order_id: int, owner: str, buy: bool, price: int, quantity: int, disclosed: int = 0) -> None:
        """Join the back of the queue without trading."""
        shown = min(disclosed or quantity, quantity)
        self.enqueue(order_id, owner, buy, price, shown, quantity - shown, disclosed)

    def enqueue(
        self, order_id: int, owner: str, buy: bool, price: int, shown: int, hidden: int, disclosed: int
    ) -> None:
        if buy:
            levels, rank = self._bids, price
        else:
            levels, rank = self._asks, -price
        level = levels.get(rank)
        if level is None:
            level = levels[rank] = Level(price)
            insort(self._bid_ranks if buy else self._ask_ranks, rank)
        last = level.last
        entry = RestingOrder(order_id, owner, buy, shown, hidden, disclosed, level, last, None)
        self.entries[order_id] = level.last = entry
        if last is None:
            level.first = entry
        else:
            last.behind = entry
        level.count += 1
        level.shown += shown
        if hidden:
            level.hidden += hidden

    def cancel(self, order_id: int) -> RestingOrder | None:
        entry = self.entries.pop(order_id, None)
        if entry is None:
            return None
        level, ahead, behind = entry.level, entry.ahead, entry.behind
        if ahead is None:
            level.first = behind
        else:
            ahead.behind = behind
        if behind is None:
            level.last = ahead
        else:
            behind.ahead = ahead
        level.count -= 1
        level.shown -= entry.shown
        if entry.hidden:
            level.hidden -= entry.hidden
        if not level.count:
            if entry.buy:
                levels, ranks, rank = self._bids, self._bid_ranks, level.price
            else:
                levels, ranks, rank = self._asks, self._ask_ranks, -level.price
            del levels[rank], ranks[bisect_left(ranks, rank)]
        return entry

    def reduce(self, order_id: int, quantity: int) -> None:
        """Reduce an order to `quantity`, taking from its hidden quantity first. It keeps its place in the queue."""
        entry = self.entries[order_id]
        if not quantity:
            self.cancel(order_id)
            return
        level = entry.level
        if quantity < entry.shown:
            level.shown -= entry.shown - quantity
            entry.shown = quantity
        if entry.hidden:
            level.hidden -= entry.hidden - (quantity - entry.shown)
            entry.hidden = quantity - entry.shown
