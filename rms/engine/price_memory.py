"""Stores the last prices of what is held on margin, so that no restart forgets a loss."""

from collections.abc import Collection, Iterable
from itertools import islice

from common.clock import SECOND_US
from orders.model.records import LastPrice
from rms.engine.books import Books

SAVE_EVERY_US = SECOND_US // 4
PRICES_AT_ONCE = 250


class PriceMemory:
    def __init__(self, books: Books) -> None:
        self.held: set[int] = set()
        self._books = books
        self._unsaved: dict[int, None] = {}  # in the order in which they moved
        self._saved_us = 0

    def hold(self, tokens: Iterable[int]) -> None:
        for token in set(tokens) - self.held:
            self.held.add(token)
            self._unsaved[token] = None
            self._books.prices[token]  # which notes it if the feed has no price

    def follow_prices(self, tokens: Collection[int]) -> None:
        prices = self._books.prices
        were_unquoted = prices.unquoted & self.held
        prices.forget(tokens)
        self._unsaved.update(dict.fromkeys(self.held.intersection(tokens)))
        for token in were_unquoted:
            prices[token]

    def tick(self) -> None:
        books = self._books
        if self._unsaved and books.now_us >= self._saved_us + SAVE_EVERY_US and not self._has_some_waiting():
            self._saved_us = books.now_us
            for token in list(islice(self._unsaved, PRICES_AT_ONCE)):
                del self._unsaved[token]
                if (quote := books.prices.quote(token)) and quote.last_price:
                    books.batch.rows.append(LastPrice(token, quote.last_price, quote.updated_us))

    def _has_some_waiting(self) -> bool:
        """Returns whether the batch has prices already. One statement cannot write a token twice."""
        return any(isinstance(row, LastPrice) for row in self._books.batch.rows)
