"""The matching core beside a plain sorted dict of deques, on the same stream of new orders, cancels and modifies."""

import argparse
import gc
import json
import random
import statistics
import time
from collections import deque
from collections.abc import Sequence
from typing import Protocol

from sortedcontainers import SortedDict

from sandbox.exchange.core.book import Book, Match, RestingOrder

RESTING = 100_000
SMALL, LARGE = 10_000, 1_000_000
MIDDLE, TICK, LEVELS_EACH_SIDE = 150_000, 10, 500
OWNERS = [f"client {number}" for number in range(1000)]

PLACE, CANCEL, REDUCE, REPRICE = range(4)
# What to do, and the order's id, owner, side (whether it buys), price and quantity.
Operation = tuple[int, int, str, bool, int, int]


class AnyBook(Protocol):
    def place(self, order_id: int, owner: str, buy: bool, price: int, quantity: int) -> Sequence[Match]: ...
    def cancel(self, order_id: int) -> object: ...
    def reduce(self, order_id: int, quantity: int) -> None: ...


class PlainOrder:
    __slots__ = ("buy", "id", "owner", "price", "quantity")

    def __init__(self, order_id: int, owner: str, buy: bool, price: int, quantity: int) -> None:
        self.id, self.owner, self.buy, self.price, self.quantity = order_id, owner, buy, price, quantity


class PlainBook:
    """The textbook design. It keeps no depth totals and has no disclosed quantities."""

    def __init__(self) -> None:
        self.orders: dict[int, PlainOrder] = {}
        self.sides: dict[bool, SortedDict[int, deque[PlainOrder]]] = {True: SortedDict(), False: SortedDict()}

    def place(self, order_id: int, owner: str, buy: bool, price: int, quantity: int) -> Sequence[Match]:
        matches: list[Match] = []
        opposite = self.sides[not buy]
        while quantity and opposite:
            best, queue = opposite.peekitem(0 if buy else -1)
            if best > price if buy else best < price:
                break
            resting = queue[0]
            if resting.owner == owner:
                return matches
            traded = min(quantity, resting.quantity)
            matches.append((resting.id, resting.owner, best, traded))
            quantity -= traded
            resting.quantity -= traded
            if not resting.quantity:
                self.cancel(resting.id)
        if quantity:
            order = self.orders[order_id] = PlainOrder(order_id, owner, buy, price, quantity)
            side = self.sides[buy]
            if price not in side:
                side[price] = deque()
            side[price].append(order)
        return matches

    def cancel(self, order_id: int) -> None:
        order = self.orders.pop(order_id)
        side = self.sides[order.buy]
        queue = side[order.price]
        queue.remove(order)
        if not queue:
            del side[order.price]

    def reduce(self, order_id: int, quantity: int) -> None:
        self.orders[order_id].quantity = quantity


def workload(resting: int, count: int) -> tuple[list[Operation], list[Operation]]:
    """Orders that fill the book, and then a mix that keeps it that full.

    Of the mix, about 45% are new orders (one in nine of which trades), 35% cancels and 20% modifies. Cancels and
    modifies pick any resting order with equal chance, which is the worst case for the processor's caches.
    """
    chance, book = random.Random(1), Book()
    ids: list[int] = []
    operations: list[Operation] = []

    def passive_price(buy: bool) -> int:
        away = TICK * (1 + int(chance.random() ** 2 * LEVELS_EACH_SIDE))
        return MIDDLE - away if buy else MIDDLE + away

    def any_resting_order() -> RestingOrder:
        while ids[place := chance.randrange(len(ids))] not in book.entries:
            ids[place] = ids[-1]
            ids.pop()
        return book.entries[ids[place]]

    while len(operations) < resting + count:
        roll = chance.random() if len(operations) >= resting else 1.0
        order_id, buy, quantity = len(operations) + 1, chance.random() < 0.5, chance.randint(2, 100)
        if roll < 0.05:
            price = next(book.levels(not buy)).price
            operation = PLACE, order_id, chance.choice(OWNERS), buy, price, quantity
        elif roll >= 0.25 and len(book.entries) <= resting:
            operation = PLACE, order_id, chance.choice(OWNERS), buy, passive_price(buy), quantity
        else:
            entry = any_resting_order()
            kind = REDUCE if roll < 0.15 else REPRICE if roll < 0.25 else CANCEL
            quantity = (entry.shown + 1) // 2 if kind == REDUCE else entry.shown
            # A new int, as a request off the wire would bring.
            operation = kind, int(str(entry.id)), entry.owner, entry.buy, passive_price(entry.buy), quantity
        if operation[0] == PLACE:
            ids.append(order_id)
        operations.append(operation)
        run(book, [operation])
    return operations[:resting], operations[resting:]


def run(book: AnyBook, operations: list[Operation]) -> list[Match]:
    matches: list[Match] = []
    place, cancel, reduce = book.place, book.cancel, book.reduce
    for kind, order_id, owner, buy, price, quantity in operations:
        if kind == PLACE:
            matches += place(order_id, owner, buy, price, quantity)
        elif kind == CANCEL:
            cancel(order_id)
        elif kind == REDUCE:
            reduce(order_id, quantity)
        else:
            cancel(order_id)
            matches += place(order_id, owner, buy, price, quantity)
    return matches


def measure(book: AnyBook, filling: list[Operation], mix: list[Operation]) -> tuple[float, list[Match]]:
    """Operations per CPU-second, and the trades made."""
    run(book, filling)
    gc.collect()
    gc.freeze()
    started = time.process_time()
    matches = run(book, mix)
    return len(mix) / (time.process_time() - started), matches


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="bench matching", description=__doc__)
    parser.add_argument("--operations", type=int, default=300_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--sizes", type=int, nargs=3, default=[SMALL, RESTING, LARGE], help="resting orders")
    arguments = parser.parse_args(argv)
    small, resting, large = arguments.sizes
    work = {size: workload(size, arguments.operations) for size in arguments.sizes}
    # The sizes take turns, so that a busy spell on the machine does not fall on one of them.
    rounds = [{size: measure(Book(), *work[size]) for size in work} for _ in range(arguments.rounds)]
    rates, baselines = {}, {}
    for size, (filling, mix) in work.items():
        plain = [measure(PlainBook(), filling, mix) for _ in range(arguments.rounds if size == resting else 1)]
        rates[size] = round(statistics.median(each[size][0] for each in rounds))
        baselines[size] = round(statistics.median(rate for rate, _ in plain))
        trades = rounds[0][size][1]
        if trades != plain[0][1]:
            print(f"With {size:,} resting orders the two books made different trades.")
            return 1
        print(
            f"{size:>9,} resting: {rates[size]:>9,} operations/s, plain book {baselines[size]:>9,}, "
            f"the same {len(trades):,} trades"
        )
    result = {
        "operations_per_s": rates[resting],
        "baseline_per_s": baselines[resting],
        "cost_growth": round(rates[small] / rates[large], 2),
        "baseline_cost_growth": round(baselines[small] / baselines[large], 2),
        "ratio": round(rates[resting] / baselines[resting], 2),
    }
    print(json.dumps(result))
    return 0
