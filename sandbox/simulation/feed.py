"""The feed handler and Redis, as the RMS's `PriceBoard` sees them."""

from marketdata.feed.packets import Quote
from marketdata.health import Health
from sandbox.exchange.core import quotes
from sandbox.exchange.core.state import Stage
from sandbox.simulation.venue import Venue


class Feed:
    def __init__(self, venue: Venue) -> None:
        self.is_up = True
        self.quotes: dict[int, Quote] = {}
        self.health = Health()
        self._venue = venue

    def write(self) -> list[int]:
        """One batch. Returns the tokens whose quotes have changed."""
        if not self.is_up:
            return []
        state, engine, now_us = self._venue.state, self._venue.engine, self._venue.timeline.now_us
        self.health = Health(now_us, now_us, now_us, state.venues["NFO"].stage is not Stage.CLOSED)
        if not (engine.changed or engine.relisted):
            return []
        tokens = [token for token in engine.changed | engine.relisted if token in state.instruments]
        engine.changed, engine.relisted, engine.trades = {}, {}, []
        self.quotes.update({token: quotes.quote(state, state.instruments[token]) for token in tokens})
        return tokens

    def wipe(self) -> None:
        """Redis comes back empty, and is filled once the feed is."""
        self.quotes, self.health = {}, Health()
        self._venue.engine.relisted.update(dict.fromkeys(self._venue.state.instruments))
