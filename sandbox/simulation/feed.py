"""A stand-in for the feed handler and Redis, as the RMS sees them."""

from marketdata.feed.packets import Quote
from marketdata.health import FeedHealth
from sandbox.exchange.core import quotes
from sandbox.exchange.core.state import Stage
from sandbox.simulation.venue import Venue


class Feed:
    def __init__(self, venue: Venue) -> None:
        self.is_up = True
        self.quotes: dict[int, Quote] = {}
        self.health = FeedHealth()
        self._venue = venue

    def write(self) -> list[int]:
        """Writes one batch of quotes, and returns the tokens that changed."""
        if not self.is_up:
            return []
        state, engine, now_us = self._venue.state, self._venue.engine, self._venue.timeline.now_us
        self.health = FeedHealth(now_us, now_us, now_us, state.venues["NFO"].stage is not Stage.CLOSED)
        if not (engine.changed or engine.relisted):
            return []
        tokens = [token for token in engine.changed | engine.relisted if token in state.instruments]
        engine.changed, engine.relisted, engine.trades = {}, {}, []
        self.quotes.update({token: quotes.quote(state, state.instruments[token]) for token in tokens})
        return tokens

    def wipe(self) -> None:
        """Empties the quotes, as a restart of Redis would. They are refilled once the feed is up."""
        self.quotes, self.health = {}, FeedHealth()
        self._venue.engine.relisted.update(dict.fromkeys(self._venue.state.instruments))
