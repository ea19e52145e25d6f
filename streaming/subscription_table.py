"""Tracks which sockets subscribe to which instruments and modes. A packet is encoded once for all of them.

Each instrument and mode has a slot in one list, which holds its packet in a flush where it changed. A socket picks
its slots from that list in a single call, so no Python runs for each packet.
"""

from collections.abc import Callable, Collection, Iterable
from operator import itemgetter
from typing import Any

from marketdata.feed.packets import Quote
from streaming import packets
from streaming.packets import Mode

MAX_INSTRUMENTS = 3000
_EMPTY_SLOT = 0


class TooManyInstrumentsError(Exception):
    pass


class _Watch:
    __slots__ = ("changed_in", "last_trade", "mode", "packet", "slot", "sockets")

    def __init__(self, mode: Mode, slot: int, packet: bytes | None) -> None:
        self.mode = mode
        self.slot = slot
        self.packet = packet
        self.changed_in = 0  # the number of a flush
        self.last_trade = (0, 0)  # price and volume, as last sent
        self.sockets = 0


class SubscriptionTable:
    def __init__(self, quote_of: Callable[[int], Quote | None]) -> None:
        self.flush = 0
        self.changes: list[bytes | None] = [None]
        self._quote_of = quote_of
        self._watches: dict[int, dict[Mode, _Watch]] = {}
        self._free_slots: list[int] = []

    def begin_flush(self, changed: Iterable[int], *, trades_only: bool = False) -> set[int]:
        """Encodes the changed quotes. Returns the tokens held back because only their depth had changed."""
        self.flush += 1
        self.changes = [None] * len(self.changes)
        deferred = set()
        for token in changed:
            if (watches := self._watches.get(token)) and (quote := self._quote_of(token)):
                last_trade = (quote.last_price, quote.volume)
                if trades_only and all(watch.last_trade == last_trade for watch in watches.values()):
                    deferred.add(token)
                    continue
                for mode, watch in watches.items():
                    watch.last_trade = last_trade
                    if (packet := packets.encode(quote, mode)) != watch.packet:
                        self.changes[watch.slot] = watch.packet = packet
                        watch.changed_in = self.flush
        return deferred

    def tokens(self) -> list[int]:
        return list(self._watches)

    def hold(self, token: int, mode: Mode) -> _Watch:
        watches = self._watches.setdefault(token, {})
        if mode not in watches:
            if not self._free_slots:
                self._free_slots.append(len(self.changes))
                self.changes.append(None)
            quote = self._quote_of(token)
            watches[mode] = _Watch(mode, self._free_slots.pop(), packets.encode(quote, mode) if quote else None)
        watches[mode].sockets += 1
        return watches[mode]

    def release(self, token: int, watch: _Watch) -> None:
        watch.sockets -= 1
        if not watch.sockets:
            self._free_slots.append(watch.slot)
            del self._watches[token][watch.mode]
            if not self._watches[token]:
                del self._watches[token]


class Subscription:
    """One socket's instruments."""

    __slots__ = ("_owed", "_pick", "_taken_in", "_watches", "watched")

    def __init__(self, watches: SubscriptionTable) -> None:
        self.watched: dict[int, _Watch] = {}
        self._watches = watches
        self._owed: set[int] | None = None  # tokens that are due a snapshot
        self._pick: Callable[[list[bytes | None]], Any] | None = None
        self._taken_in = watches.flush

    def subscribe(self, tokens: Collection[int]) -> None:
        """Subscribes to all the tokens or none. An instrument already subscribed keeps its mode."""
        wanted = set(tokens)
        if (total := len(self.watched) + sum(token not in self.watched for token in wanted)) > MAX_INSTRUMENTS:
            raise TooManyInstrumentsError(
                f"A socket may watch {MAX_INSTRUMENTS} instruments, and that would make {total}. None was added."
            )
        for token in tokens:
            self._watch(token, self.watched[token].mode if token in self.watched else "quote")

    def set_mode(self, mode: Mode, tokens: Iterable[int]) -> None:
        for token in tokens:
            if token in self.watched:
                self._watch(token, mode)

    def unsubscribe(self, tokens: Iterable[int]) -> None:
        for token in tokens:
            if watch := self.watched.pop(token, None):
                self._watches.release(token, watch)
                self._pick = None
                if self._owed:
                    self._owed.discard(token)

    def take(self) -> list[bytes]:
        """Returns the newest packet of each instrument that has changed since the last call, or is due a snapshot."""
        watches = self._watches
        taken_in, self._taken_in = self._taken_in, watches.flush
        if self._pick is not None and taken_in == watches.flush - 1:
            return [*filter(None, self._pick(watches.changes))]
        owed, self._owed = self._owed or (), None
        # With fewer than two slots, `itemgetter` would not return a tuple.
        self._pick = itemgetter(_EMPTY_SLOT, _EMPTY_SLOT, *(watch.slot for watch in self.watched.values()))
        return [
            watch.packet
            for token, watch in self.watched.items()
            if watch.packet and (watch.changed_in > taken_in or token in owed)
        ]

    def _watch(self, token: int, mode: Mode) -> None:
        before, self.watched[token] = self.watched.get(token), self._watches.hold(token, mode)
        if before is not None:
            self._watches.release(token, before)
        self._pick = None
        self._owed = self._owed or set()
        self._owed.add(token)
