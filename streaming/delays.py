"""Tells sockets when prices are delayed, and when they are live again."""

from collections.abc import Collection, Iterable

import msgspec

from common.clock import timestamp_text
from marketdata.health import FeedHealth
from streaming.socket_writer import SocketWriter


class DelayNotifier:
    def __init__(self) -> None:
        self._notice = ""  # while the whole feed is delayed
        self._silent: dict[int, int] = {}

    def review(self, health: FeedHealth, now_us: int, outlets: Collection[SocketWriter]) -> None:
        if health.is_delayed(now_us) != bool(self._notice):
            self._notice = "" if self._notice else _delayed(health.market_time_us, None)
            text = self._notice or _live(None)
            for outlet in outlets:
                outlet.send_text(text)
        before, self._silent = self._silent, health.silent
        if changed := before.keys() ^ self._silent.keys():
            for outlet in outlets:
                watched = outlet.subscription.watched.keys() & changed
                self.notify_instrument_delays(outlet, watched)
                if resumed := watched - self._silent.keys():
                    outlet.send_text(_live(sorted(resumed)))

    def notify_feed_delay(self, outlet: SocketWriter) -> None:
        if self._notice:
            outlet.send_text(self._notice)

    def notify_instrument_delays(self, outlet: SocketWriter, tokens: Iterable[int]) -> None:
        if silent := sorted(self._silent.keys() & tokens):
            outlet.send_text(_delayed(min(self._silent[token] for token in silent), silent))


def _delayed(since_us: int, tokens: list[int] | None) -> str:
    since = timestamp_text(since_us) if since_us else None
    text = f"{_whose(tokens)} are delayed{f' since {since[11:]}' if since else ''}. Order updates continue."
    # An `error`, because the official clients pass no other text but orders on to their programs.
    notice = {"type": "error", "code": "PRICES_DELAYED", "data": text, "since": since, "instrument_tokens": tokens}
    return msgspec.json.encode(notice).decode()


def _live(tokens: list[int] | None) -> str:
    text = f"{_whose(tokens)} are live again."
    notice = {"type": "message", "code": "PRICES_LIVE", "data": text, "instrument_tokens": tokens}
    return msgspec.json.encode(notice).decode()


def _whose(tokens: list[int] | None) -> str:
    return "Prices" if tokens is None else f"Prices of {len(tokens)} of your instruments"
