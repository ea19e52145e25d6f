"""Stores the last prices of what is held on margin, so that no restart forgets a loss."""

from collections.abc import Collection, Iterable
from itertools import islice

from common.clock import SECOND_US
from orders.model.records import LastPrice
from rms.engine.engine_state import EngineState

SAVE_EVERY_US = SECOND_US // 4
PRICES_AT_ONCE = 250


class LastPriceRecorder:
    def __init__(self, state: EngineState) -> None:
        self.held: set[int] = set()
        self._state = state
        self._unsaved: dict[int, None] = {}  # in the order in which they moved
        self._saved_us = 0

    def hold(self, tokens: Iterable[int]) -> None:
        for token in set(tokens) - self.held:
            self.held.add(token)
            self._unsaved[token] = None
            self._state.prices[token]  # which notes it if the feed has no price

    def follow_prices(self, tokens: Collection[int]) -> None:
        prices = self._state.prices
        were_unquoted = prices.unquoted & self.held
        prices.forget(tokens)
        self._unsaved.update(dict.fromkeys(self.held.intersection(tokens)))
        for token in were_unquoted:
            prices[token]

    def tick(self) -> None:
        state = self._state
        if self._unsaved and state.now_us >= self._saved_us + SAVE_EVERY_US and not self._has_some_waiting():
            self._saved_us = state.now_us
            for token in list(islice(self._unsaved, PRICES_AT_ONCE)):
                del self._unsaved[token]
                if (quote := state.prices.quote(token)) and quote.last_price:
                    state.batch.rows.append(LastPrice(token, quote.last_price, quote.updated_us))

    def _has_some_waiting(self) -> bool:
        """Returns whether the batch has prices already. One statement cannot write a token twice."""
        return any(isinstance(row, LastPrice) for row in self._state.batch.rows)
