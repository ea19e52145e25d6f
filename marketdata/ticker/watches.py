"""Who watches which instrument in which mode. A packet is encoded once, however many sockets get it."""

from collections.abc import Callable, Iterable

from common.wire.feed import Quote
from marketdata.ticker import packets
from marketdata.ticker.outlet import Outlet
from marketdata.ticker.packets import Mode

MAX_INSTRUMENTS = 3000


class TooManyInstrumentsError(Exception):
    pass


class _Watch:
    __slots__ = ("last_trade", "outlets", "packet")

    def __init__(self, packet: bytes | None) -> None:
        self.packet = packet
        self.last_trade = (0, 0)  # price and volume, as last sent
        self.outlets: set[Outlet] = set()


class Watches:
    def __init__(self, quote_of: Callable[[int], Quote | None]) -> None:
        self._quote_of = quote_of
        self._watches: dict[int, dict[Mode, _Watch]] = {}
        self._modes: dict[Outlet, dict[int, Mode]] = {}

    def subscribe(self, outlet: Outlet, tokens: Iterable[int]) -> None:
        """All or none. An instrument already subscribed keeps its mode."""
        modes = self._modes.setdefault(outlet, {})
        wanted = dict.fromkeys(tokens)
        if (total := len(modes) + sum(token not in modes for token in wanted)) > MAX_INSTRUMENTS:
            raise TooManyInstrumentsError(
                f"A socket may watch {MAX_INSTRUMENTS} instruments, and that would make {total}. None was added."
            )
        for token in wanted:
            self._watch(outlet, token, modes.get(token, "quote"))

    def set_mode(self, outlet: Outlet, mode: Mode, tokens: Iterable[int]) -> None:
        modes = self._modes.get(outlet, {})
        for token in tokens:
            if token in modes:
                if modes[token] != mode:
                    self.unsubscribe(outlet, [token])
                self._watch(outlet, token, mode)

    def unsubscribe(self, outlet: Outlet, tokens: Iterable[int]) -> None:
        modes = self._modes.get(outlet, {})
        for token in tokens:
            if mode := modes.pop(token, None):
                outlet.ticks.pop(token, None)
                watches = self._watches[token]
                watches[mode].outlets.remove(outlet)
                if not watches[mode].outlets:
                    del watches[mode]
                if not watches:
                    del self._watches[token]

    def forget(self, outlet: Outlet) -> None:
        self.unsubscribe(outlet, list(self._modes.get(outlet, ())))
        self._modes.pop(outlet, None)

    def distribute(self, changed: Iterable[int], *, trades_only: bool = False) -> set[int]:
        """Returns the tokens held back because only their books had changed."""
        deferred = set()
        for token in changed:
            if (watches := self._watches.get(token)) and (quote := self._quote_of(token)):
                last_trade = (quote.last_price, quote.volume)
                if trades_only and all(watch.last_trade == last_trade for watch in watches.values()):
                    deferred.add(token)
                    continue
                for mode, watch in watches.items():
                    watch.packet = packet = packets.encode(quote, mode)
                    watch.last_trade = last_trade
                    for outlet in watch.outlets:
                        outlet.ticks[token] = packet
        return deferred

    def _watch(self, outlet: Outlet, token: int, mode: Mode) -> None:
        watches = self._watches.setdefault(token, {})
        if mode not in watches:
            quote = self._quote_of(token)
            watches[mode] = _Watch(packets.encode(quote, mode) if quote else None)
        watch = watches[mode]
        watch.outlets.add(outlet)
        self._modes[outlet][token] = mode
        if watch.packet:
            outlet.ticks[token] = watch.packet
