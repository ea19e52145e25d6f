"""Runs the RMS and the gateway, and injects crashes, freezes and exchange faults."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence

from rms.engine.engine_state import Batch
from sandbox.exchange.faults import LINE_FAULTS, Fault, Kind
from sandbox.simulation.broker import DecidedBatch, Gateway, Rms
from sandbox.simulation.database import Database
from sandbox.simulation.feed import Feed
from sandbox.simulation.venue import DROP_COPY, LINES, Venue

# The feed's own faults are left out, because `Feed` stands in for its handler.
ORDER_FAULTS = [kind for kind in Kind if kind not in (Kind.PACKET_LOSS, Kind.FROZEN_FEED)]
# Two faults are left out because only a person can reconcile after them, so a day with one could not be closed.
PASSING_FAULTS = [kind for kind in ORDER_FAULTS if kind not in (Kind.UNKNOWN_THEN_FILL, Kind.FILL_ONLY_IN_TRADE_FILE)]
_TIMED = (Kind.SLOW_ACK, Kind.REORDER_REPORTS, Kind.FILL_BEFORE_ACK, Kind.UNKNOWN_THEN_FILL, *LINE_FAULTS)
_RESTARTS_S = (0.05, 0.5, 2.5)


class FaultInjector:
    def __init__(
        self, venue: Venue, database: Database, feed: Feed, on_commit: Callable[[DecidedBatch], object]
    ) -> None:
        self.happened = Counter[str]()
        self._timeline, self._chance = venue.timeline, venue.timeline.chance
        self._venue, self._database, self._feed, self._on_commit = venue, database, feed, on_commit
        self._runs = itertools.count()
        self._is_down = False
        self.rms = Rms(self._timeline, database, feed, on_commit)
        self._start_gateway()

    def strike(self) -> None:
        troubles = [self.crash_rms, self._freeze_rms, self._crash_gateway, self._crash_exchange, self._drop_line]
        trouble: Callable[[], None] = self._chance.choice(troubles)
        self.happened[trouble.__name__.strip("_")] += 1
        trouble()

    def switch_on(self, kinds: Sequence[Kind]) -> None:
        kind = self._chance.choice(kinds)
        fault = Fault(kind, probability=self._chance.choice([0.1, 0.5]))
        if kind in _TIMED:
            fault.seconds = self._chance.choice([0.1, 0.8, 3.0])
        self._venue.faults.switch_on(fault)
        self.happened[kind] += 1

    def crash_rms(self, frozen_s: float = 0) -> None:
        if self.rms.is_alive:
            self.rms.stop(frozen_s=frozen_s)
            self._timeline.call_later(self._chance.choice(_RESTARTS_S), self._start_rms)

    def lose_the_site(self) -> None:
        """Crashes the RMS and the gateway, and keeps them down until `start_again`."""
        self._is_down = True
        self.crash_rms()
        self._crash_gateway()

    def start_again(self) -> None:
        self._is_down = False
        self._start_rms()
        self._start_gateway()

    def _freeze_rms(self) -> None:
        """Freezes the RMS at the worst moment: as it commits a request that it has yet to send."""

        def freeze(batch: Batch) -> None:
            if batch.instructions:
                self.crash_rms(frozen_s=self._chance.uniform(0.5, 5))

        self.rms.before_commit = freeze

    def _start_rms(self) -> None:
        self.rms.is_owner = False
        if not self._is_down:
            self.rms = Rms(self._timeline, self._database, self._feed, self._on_commit)

    def _crash_gateway(self) -> None:
        if self.gateway.is_alive:
            self.gateway.crash()
            self._timeline.call_later(self._chance.choice(_RESTARTS_S), self._start_gateway)

    def _start_gateway(self) -> None:
        if not self._is_down:
            self.gateway = Gateway(self._timeline, self._database, self._venue, lambda: self.rms, next(self._runs))

    def _crash_exchange(self) -> None:
        self._venue.crash(self._chance.uniform(0.2, 3))

    def _drop_line(self) -> None:
        self._venue.take_down(self._chance.choice([*LINES, DROP_COPY]), self._chance.uniform(0, 8))
