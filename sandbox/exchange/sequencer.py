"""Numbers every input, and makes it durable before any of its results leaves."""

import time

from sandbox.exchange import journal
from sandbox.exchange.clock import MarketClock
from sandbox.exchange.core.apply import apply
from sandbox.exchange.core.engine import Engine
from sandbox.exchange.core.inputs import Cancel, Input, NewOrder, Replace
from sandbox.exchange.delivery import Delivery
from sandbox.exchange.feed import Feed

SNAPSHOT_INPUTS = 20_000
QUIET_S = 10


class Sequencer:
    """Applies and journals inputs. Commit before yielding to the event loop, so that only durable state is seen."""

    def __init__(
        self, engine: Engine, clock: MarketClock, writer: journal.Writer, delivery: Delivery, feed: Feed
    ) -> None:
        self.engine = engine
        self.state = engine.state
        self.clock = clock
        self._writer = writer
        self._delivery = delivery
        self._feed = feed
        self._inputs: list[tuple[int, Input]] = []
        self._snapshot_seq = writer.snapshot_seq
        self._asked_at = 0.0
        self.failure: BaseException | None = None

    def submit(self, given: Input, time_us: int | None = None) -> None:
        """Applies an input at once, at the previous input's market time unless `time_us` is given."""
        if self.failure is not None:
            raise self.failure
        time_us = self.state.time_us if time_us is None else time_us
        try:
            apply(self.engine, time_us, given)
        except Exception as error:
            # The state is now in doubt, so nothing more may be written or sent. A restart begins from the journal.
            self._fail(error)
            raise
        self._inputs.append((time_us, given))

    def commit(self) -> None:
        if self.failure is not None:
            raise self.failure
        try:
            self._commit()
        except Exception as error:
            self._fail(error)
            raise

    def _commit(self) -> None:
        engine, state = self.engine, self.state
        if self._inputs:
            first_seq = state.seq - len(self._inputs) + 1
            sent_seq = min([first_seq, *(output.seq for output in self._delivery.held())]) - 1
            self._writer.append(journal.Batch(first_seq, sent_seq, self._inputs))
            if any(isinstance(given, NewOrder | Replace | Cancel) for _, given in self._inputs):
                self._asked_at = time.monotonic()
            self._inputs = []
        outputs, engine.outputs = engine.outputs, []
        self._delivery.deliver(outputs)
        # A snapshot costs as much as the state is large, so a larger state waits longer for one.
        orders = len(state.today.by_id) + len(state.yesterday.by_id)
        # Matching stops during a snapshot, so a large one also waits until the members are quiet.
        if orders < SNAPSHOT_INPUTS or time.monotonic() > self._asked_at + QUIET_S:
            self.snapshot(max(SNAPSHOT_INPUTS, orders + len(state.instruments)))

    def snapshot(self, after_inputs: int) -> None:
        if self.state.seq - self._snapshot_seq >= after_inputs:
            self._writer.begin_file(journal.Snapshot(self.state, self._delivery.held()))
            self._snapshot_seq = self.state.seq

    def publish(self) -> None:
        """Commit, and send the feed what has changed without waiting for its next turn."""
        self.commit()
        self._feed.flush()

    def _fail(self, error: BaseException) -> None:
        self.failure = error
        self._feed.close()
