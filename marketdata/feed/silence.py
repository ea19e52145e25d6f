"""Finds the instruments that are normally busy and have fallen silent. No I/O."""

from collections import OrderedDict

from marketdata.feed.packets import Packet, Quote

# An instrument is busy once it has had a quote in each of this many consecutive seconds.
BUSY_S = 20
SILENT_S = 3.5


class SilenceDetector:
    """Tracks which busy instruments have gone silent. Times are seconds on any monotonic clock."""

    def __init__(self) -> None:
        self.silent: dict[int, int] = {}  # the market time of each one's last quote
        self._streaks: dict[int, tuple[int, int]] = {}  # the first second and the last
        self._busy: OrderedDict[int, tuple[float, int]] = OrderedDict()  # when last heard, and market time then

    def hear(self, packets: list[Packet], now: float) -> None:
        second = int(now)
        for packet in packets:
            for quote in packet.messages:
                if isinstance(quote, Quote):
                    self._hear(quote, now, second)

    def check(self, heard_at: float) -> None:
        """Marks silent instruments as of `heard_at`, when the feed was last current, so an outage is not counted."""
        while self._busy:
            token, (quoted_at, quoted_us) = next(iter(self._busy.items()))
            if heard_at - quoted_at < SILENT_S:
                return
            del self._busy[token]
            self.silent[token] = quoted_us

    def start_afresh(self) -> None:
        """Resets the streaks, after a silence of the whole feed."""
        self._busy.clear()

    def _hear(self, quote: Quote, now: float, second: int) -> None:
        token = quote.token
        self.silent.pop(token, None)
        self._busy.pop(token, None)
        first, last = self._streaks.pop(token, (second, second))
        if quote.is_flowing:
            first = first if second - last <= 1 else second
            self._streaks[token] = first, second
            if second - first >= BUSY_S:
                self._busy[token] = now, quote.updated_us
