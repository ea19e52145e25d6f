"""The prices that accounts are valued at, and whether they can be trusted."""

from collections.abc import Callable, Collection, Mapping

from common.clock import SECOND_US
from marketdata.feed.packets import Quote
from marketdata.health import FeedHealth

# The feed's silence, not an instrument's: a live feed sends four heartbeats a second.
STALE_AFTER_S = 10


class LastPrices(dict[int, int]):
    """Prices by token: the feed's last price, failing that the last one stored, and failing that 0."""

    __slots__ = ("is_stale", "live_quote", "remembered", "unquoted")

    def __init__(
        self,
        live_quote: Callable[[int], Quote | None],
        remembered: Mapping[int, Quote] | None = None,
        *,
        is_stale: bool = False,
    ) -> None:
        self.live_quote = live_quote
        self.remembered = remembered or {}
        self.is_stale = is_stale
        self.unquoted: set[int] = set()  # of the tokens looked up, those that the feed gives no price for

    def __missing__(self, token: int) -> int:
        live, latest = self.live_quote(token), self.quote(token)
        if live is None or not live.last_price:
            self.unquoted.add(token)
        price = self[token] = latest.last_price if latest else 0
        return price

    def quote(self, token: int) -> Quote | None:
        """Returns the later of the feed's quote and the stored one. Redis may have restarted with older prices."""
        live, remembered = self.live_quote(token), self.remembered.get(token)
        if remembered is None or (live is not None and live.last_price and live.updated_us >= remembered.updated_us):
            return live
        return remembered

    def forget(self, tokens: Collection[int]) -> None:
        """Drops the memoised prices of those tokens. Call it when their quotes change."""
        for token in tokens:
            self.pop(token, None)
        self.unquoted.difference_update(tokens)


def is_stale(health: FeedHealth, now_us: int, market_us: int) -> bool:
    """Returns whether the feed has been silent for too long, at a time when the market may be moving."""
    silence_us = now_us - health.heard_us
    # The FIX sessions may know of a later market time than the feed last sent.
    passed_us = max(silence_us, market_us - health.market_time_us)
    return silence_us >= STALE_AFTER_S * SECOND_US and health.is_delayed(health.heard_us + passed_us)
