"""Everything that happens in the market of its own accord as time passes: trading, halts, new strikes and faults."""

import time
from collections.abc import Callable, Collection, Iterable
from datetime import date

import msgspec

from common.clock import SECOND_US
from marketdata.lockstep.messages import LOOK_LASTS_S
from sandbox.exchange.config import Config
from sandbox.exchange.core import circuit_breakers
from sandbox.exchange.core.inputs import SetStage, Tick
from sandbox.exchange.demo.listing import Lister
from sandbox.exchange.demo.model_traders import ModelTraders
from sandbox.exchange.demo.playback import Playback
from sandbox.exchange.demo.pricer import Pricer
from sandbox.exchange.demo.traders import Ranges, Traders
from sandbox.exchange.faults import Fault, Kind
from sandbox.exchange.sequencer import Sequencer

MAX_LOOKED_AT = 3000


class MarketActivity:
    def __init__(
        self, sequencer: Sequencer, config: Config, switch_on: Callable[[Fault], None], clear: Callable[[Kind], None]
    ) -> None:
        """`switch_on` and `clear` are for the scenario's faults."""
        self._sequencer = sequencer
        self._state = sequencer.state
        self._switch_on, self._clear = switch_on, clear
        self.pricer = Pricer(sequencer, config) if config.has_model else None
        self.traders = ModelTraders(sequencer, self.pricer) if self.pricer else Traders(sequencer)
        self.lister = Lister(sequencer, config, self.pricer)
        self.playback = Playback(sequencer, self.traders, self.lister)
        self.ranges: Ranges = {}  # the prices at which the broker's triggers fire
        self._looked_at: dict[int, float] = {}  # when, by `time.monotonic`, the latest last
        self._reach = 0
        self._faults: list[tuple[int, Fault | Kind]] = []  # today's that are yet to be switched on, or off

    def begin_day(self) -> None:
        self._reach = 0
        self.lister.list_own()
        self.playback.begin_day()
        self._faults = self._faults_on(self._state.day)

    def forget(self) -> None:
        self.playback.stop()
        self.traders.forget_demand()
        # Under a running clock a process asks only now and then, and counts on its quotes being kept up meanwhile.
        if self._sequencer.clock.is_stepped:
            self._looked_at.clear()
        self.ranges = {}

    def next_stop_us(self, until_us: int) -> int:
        """The first time, up to `until_us`, at which a price reaches an order or a trigger, or a fault changes."""
        coming_us = next((at_us for at_us, _ in self._faults if at_us > self._state.time_us), until_us)
        return self.traders.next_touch_us(min(until_us, coming_us), self.ranges)

    def run_to(self, time_us: int) -> None:
        """Lets time pass, so that everything on the way happens at its own time. No stage may change before then."""
        state, playback = self._state, self.playback
        if state.still and not playback.pending:
            self._sequencer.submit(Tick(), max(time_us, state.time_us))
            return None
        while True:
            second = state.time_us // SECOND_US
            self.traders.pass_time(max(self.next_stop_us(playback.next_print_us(time_us)), state.time_us))
            playback.play()
            if state.time_us // SECOND_US != second:
                self.traders.look(self.ranges)
                self.react()
            if state.time_us >= time_us:
                return playback.bring_followers_along()

    def prepare_for(self, changes: list[SetStage]) -> None:
        self.traders.prepare_for(changes)

    def follow_stages(self) -> None:
        """Catches up with venues that have just changed their stages."""
        if isinstance(self.traders, ModelTraders):
            self.traders.mark_the_watched()
            self.traders.look(self.ranges)
        self.playback.play()
        self.react()

    def react(self) -> None:
        """Halts the market, widens the option chains or changes the scenario's faults, if it is time to."""
        state = self._state
        if trip := circuit_breakers.due(state):
            self._sequencer.submit(trip)
        if (reach := circuit_breakers.reach(state)) > self._reach:
            self._reach = reach
            self.lister.widen_chains()
        while self._faults and self._faults[0][0] <= state.time_us:
            change = self._faults.pop(0)[1]
            self._switch_on(change) if isinstance(change, Fault) else self._clear(change)

    def look(self, tokens: Collection[int]) -> bool:
        """Quotes instruments that a client is looking at, and remembers them. Returns whether any quote changed."""
        looked_at, now = self._looked_at, time.monotonic()
        tokens = [token for token in tokens if token in self._state.instruments][:MAX_LOOKED_AT]
        for token in tokens:
            looked_at.pop(token, None)
            looked_at[token] = now
        return self.traders.look(tokens)

    def step(self, needed: Collection[int], watched: Iterable[int], *, is_due: bool = False) -> None:
        """Quotes what is `needed`, and whatever else a running clock has made due. With `is_due`, all of it is."""
        since = time.monotonic() - 2 * LOOK_LASTS_S
        self._looked_at = {token: at for token, at in self._looked_at.items() if at > since}
        self.traders.step(needed, [*watched, *self._looked_at], is_due=is_due)

    def look_again(self, needed: Iterable[int]) -> None:
        """Quotes what was looked at since the last time, as a program asks for the same quotes after each step."""
        looked_at, self._looked_at = self._looked_at, {}
        self.traders.look([*needed, *looked_at])

    def _faults_on(self, day: date) -> list[tuple[int, Fault | Kind]]:
        changes: list[tuple[int, Fault | Kind]] = []
        for first_s, end_s, options in self.pricer.model.faults(day) if self.pricer else ():
            fault = msgspec.convert(options, Fault)
            changes += [(first_s * SECOND_US, fault), (end_s * SECOND_US, fault.kind)]
        return sorted(changes, key=lambda change: (change[0], isinstance(change[1], Fault)))
