"""The book and its auctions, against a reference that is too simple to be wrong."""

from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import matching
from sandbox.exchange.core import auction
from sandbox.exchange.core.book import MARKET_BUY, MARKET_SELL, Book


@dataclass
class Resting:
    id: int
    owner: str
    buy: bool
    price: int
    shown: int
    hidden: int
    disclosed: int


class NaiveBook:
    """One list in order of arrival, searched from the start for every trade."""

    def __init__(self):
        self.orders = []

    def place(self, order_id, owner, buy, price, quantity, disclosed, keep):
        matches = []
        while quantity:
            sign = 1 if buy else -1
            reachable = [each for each in self.orders if each.buy != buy and sign * each.price <= sign * price]
            if not reachable:
                break
            best = min(reachable, key=lambda each: sign * each.price)
            if best.owner == owner:
                return matches
            traded = min(quantity, best.shown)
            matches.append((best.id, best.owner, best.price, traded))
            quantity -= traded
            best.shown -= traded
            if not best.shown:
                self.orders.remove(best)
                self.rest(best.id, best.owner, best.buy, best.price, best.hidden, best.disclosed)
        if keep:
            self.rest(order_id, owner, buy, price, quantity, disclosed)
        return matches

    def rest(self, order_id, owner, buy, price, quantity, disclosed):
        shown = min(disclosed, quantity) if disclosed else quantity
        if quantity:
            self.orders.append(Resting(order_id, owner, buy, price, shown, quantity - shown, disclosed))

    def reduce(self, order, quantity):
        order.shown = min(order.shown, quantity)
        order.hidden = quantity - order.shown
        if not quantity:
            self.orders.remove(order)


placements = st.tuples(
    st.sampled_from("abcdef"),
    st.booleans(),
    st.integers(98, 102),
    st.integers(1, 20),
    st.sampled_from([0, 0, 3]),
    st.sampled_from([True, True, True, False]),
)
reductions = st.tuples(st.integers(0, 99), st.integers(0, 20))


@settings(max_examples=300)
@given(st.lists(st.one_of(placements, placements, reductions), min_size=15, max_size=80))
def test_the_book_equals_a_naive_one_and_is_never_crossed(stream):
    book, naive = Book(), NaiveBook()
    for order_id, step in enumerate(stream):
        if len(step) > 2:
            assert book.place(order_id, *step) == naive.place(order_id, *step)
        elif naive.orders:
            order = naive.orders[step[0] % len(naive.orders)]
            quantity = min(step[1], order.shown + order.hidden)
            book.reduce(order.id, quantity)
            naive.reduce(order, quantity)
        assert [Resting(*row) for row in book.rows()] == naive.orders
        bids, asks = list(book.levels(True)), list(book.levels(False))
        assert not bids or not asks or bids[0].price < asks[0].price
        assert sum(level.count for level in bids + asks) == len(naive.orders)
        for level in bids + asks:
            there = [each for each in naive.orders if each.price == level.price]
            assert (level.shown, level.hidden) == (sum(o.shown for o in there), sum(o.hidden for o in there))
    assert Book(book.rows()).rows() == book.rows()


def call(buys, sells):
    book = Book()
    for buy, orders in ((True, buys), (False, sells)):
        for quantity, price in orders:
            order_id = len(book.entries)
            book.rest(order_id, f"client {order_id}", buy, price, quantity)
    return book


def test_the_worked_example_opens_at_105_with_27500_traded():
    book = call(
        zip((13_500, 9_500, 12_000, 6_500, 5_000, 4_000), range(103, 109), strict=True),
        zip((11_500, 9_800, 15_000, 12_000, 12_500, 8_500), range(103, 109), strict=True),
    )
    assert auction.clearing(book, 100) == (105, 27_500, -8_800)


def test_ties_go_to_the_least_imbalance_and_then_to_the_previous_close():
    assert auction.clearing(call([(10, 105), (5, 101)], [(10, 101)]), 90).price == 105
    assert auction.clearing(call([(10, 105)], [(10, 101)]), 90).price == 101
    assert auction.clearing(call([(10, 105)], [(10, 101)]), 110).price == 105
    assert auction.clearing(call([(10, 105)], [(10, 101)]), 103).price == 103
    assert auction.clearing(call([(10, MARKET_BUY)], [(7, MARKET_SELL)]), 103) == (103, 7, 3)
    assert auction.clearing(call([(10, 100)], [(10, 101)]), 100) is None


def side(market):
    return st.lists(st.tuples(st.integers(1, 30), st.sampled_from([market, *range(95, 106)])), max_size=12)


@given(side(MARKET_BUY), side(MARKET_SELL), st.integers(90, 110))
def test_no_price_trades_more_than_the_auctions_and_it_leaves_the_book_uncrossed(buys, sells, previous_close):
    def tradable(price):
        return min(sum(q for q, limit in buys if limit >= price), sum(q for q, limit in sells if limit <= price))

    book = call(buys, sells)
    price, quantity, _ = auction.clearing(book, previous_close) or (previous_close, 0, 0)
    assert quantity == tradable(price) == max(map(tradable, range(90, 111)))
    trades = auction.uncross(book, quantity)
    assert all(buyer.level.price >= price >= seller.level.price for buyer, seller, _ in trades)
    auction.price_market_orders(book, price)
    assert sum(row[4] for row in book.rows()) + 2 * quantity == sum(q for q, _ in buys + sells)
    assert not any(book.crosses(True, level.price) for level in book.levels(True))


def test_the_benchmark_checks_its_books_against_each_other_and_gives_a_ratio(capsys):
    assert matching.main(["--operations", "20000", "--rounds", "1", "--sizes", "500", "1000", "2000"]) == 0
    assert '"ratio": ' in capsys.readouterr().out.splitlines()[-1]
