"""The price feed: sequenced packets on two UDP lines, with retransmission and snapshots over TCP."""

import contextlib
import socket
import time
from collections import deque
from itertools import islice

import msgspec

from common.ipc import link
from marketdata.feed.packets import HEARTBEAT_S, Packet, Quote, RecoveryRequest, Retransmit, Trade
from sandbox.exchange.clock import MarketClock
from sandbox.exchange.core.engine import Engine
from sandbox.exchange.core.quotes import quote
from sandbox.exchange.core.state import Stage
from sandbox.exchange.faults import Faults, Kind

FLUSH_S = 0.025
KEPT_PACKETS = 8192
# These keep a datagram under the 9 KB that macOS allows.
QUOTES_PER_PACKET = 30
TRADES_PER_PACKET = 200
# A large listing goes out a part at a time, so that it cannot overrun a receiver's socket buffer.
RELISTED_PER_FLUSH = 600

_encode = msgspec.msgpack.Encoder().encode


class Feed:
    def __init__(self, engine: Engine, clock: MarketClock, lines: list[str], faults: Faults) -> None:
        self._engine = engine
        self._clock = clock
        self._lines = {name: link.host_and_port(line) for name, line in zip("AB", lines, strict=True)}
        self._faults = faults
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._socket.bind((self._lines["A"][0], 0))
        self._seq = 0
        self._kept: deque[bytes] = deque(maxlen=KEPT_PACKETS)
        self._backlog: deque[int] = deque()
        self._sent_at = 0.0
        self._stages: object = None

    @property
    def place(self) -> tuple[int, int]:
        """The run and the number of the latest packet."""
        return self._engine.state.run, self._seq

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    def flush(self) -> None:
        engine, state = self._engine, self._engine.state
        trades, tokens, engine.trades, engine.changed = engine.trades, engine.changed, [], {}
        # What was relisted last goes first, as after a reset, when the user is waiting for it.
        self._backlog.extendleft(reversed(engine.relisted))
        engine.relisted = {}
        for _ in range(min(len(self._backlog), RELISTED_PER_FLUSH)):
            tokens[self._backlog.popleft()] = None
        venues = [(each.stage, state.time_us >= each.cutoff_us) for each in state.venues.values()]
        stages = set(state.halts), state.breaker and state.breaker.stage, venues
        if stages != self._stages:  # which changes `is_flowing`
            self._stages = stages
            self._backlog.extend(state.boards)
        quotes = [quote(state, state.instruments[token]) for token in tokens if token in state.instruments]
        for start in range(0, len(trades), TRADES_PER_PACKET):
            self._send([*trades[start : start + TRADES_PER_PACKET]])
        for start in range(0, len(quotes), QUOTES_PER_PACKET):
            self._send([*quotes[start : start + QUOTES_PER_PACKET]])
        self.keep_alive()

    def keep_alive(self) -> None:
        if time.monotonic() - self._sent_at >= HEARTBEAT_S - FLUSH_S:
            self.heartbeat()

    def heartbeat(self) -> None:
        self._send([])

    def _packet(self, messages: list[Quote | Trade]) -> bytes:
        state = self._engine.state
        is_open = any(venue.stage is not Stage.CLOSED for venue in state.venues.values())
        return _encode(Packet(state.engine, state.run, self._seq, self._clock.now_us(), messages, is_open))

    def _send(self, messages: list[Quote | Trade]) -> None:
        self._seq += bool(messages)
        packet = self._packet(messages)
        if messages:
            self._kept.append(packet)
        self._sent_at = time.monotonic()
        if self._faults.is_on(Kind.FROZEN_FEED):
            return
        for name, address in self._lines.items():
            if not self._faults.strikes(Kind.PACKET_LOSS, line=name):
                # A line may lose a packet for any reason; the receiver recovers it.
                with contextlib.suppress(OSError):
                    self._socket.sendto(packet, address)

    def answer(self, request: RecoveryRequest) -> list[bytes] | None:
        """The packets for a retransmission or snapshot request, or None while the feed is frozen or closed."""
        state = self._engine.state
        if self._faults.is_on(Kind.FROZEN_FEED) or self._socket.fileno() < 0:
            return None
        if isinstance(request, Retransmit):
            oldest = self._seq - len(self._kept) + 1
            if request.run != state.run or not oldest <= request.first <= request.last <= self._seq:
                return []
            return list(islice(self._kept, request.first - oldest, request.last - oldest + 1))
        self.flush()
        return [self._packet([quote(state, instrument) for instrument in state.instruments.values()])]

    def close(self) -> None:
        self._socket.close()


class RecoveryLink(link.Link[tuple[int, RecoveryRequest]]):
    def __init__(self, feed: Feed) -> None:
        super().__init__(tuple[int, RecoveryRequest])
        self._feed = feed

    def receive(self, message: tuple[int, RecoveryRequest]) -> None:
        packets = self._feed.answer(message[1])
        if packets is None:
            self.close()
        else:
            self.send((message[0], [msgspec.Raw(packet) for packet in packets]))
