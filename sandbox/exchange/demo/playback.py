"""Plays recorded prices into the market, at the pace of market time."""

from collections import deque
from datetime import date
from itertools import takewhile
from typing import NamedTuple

from common.clock import ist_date
from marketdata.hours import moment_us
from marketdata.venues import is_index
from sandbox.exchange.core import prices
from sandbox.exchange.core.state import Instrument, Stage
from sandbox.exchange.demo.listing import Lister
from sandbox.exchange.demo.traders import Traders
from sandbox.exchange.sequencer import Sequencer

# An index has no band, so this says when a recording is too far from it for its options to follow.
_INDEX_REACH = 0.02


class Print(NamedTuple):
    time_us: int
    token: int
    price: int
    quantity: int


class LiveTick(NamedTuple):
    instrument: Instrument
    price: int
    previous_close: int
    quantity: int


class Playback:
    def __init__(self, sequencer: Sequencer, traders: Traders, lister: Lister) -> None:
        self._sequencer = sequencer
        self._state = sequencer.state
        self._traders = traders
        self._lister = lister
        self.pending: deque[Print] = deque()
        self._position_us = 0  # in the recording
        self._stepped_us = 0  # in the market
        self._stepped_day = self._state.day
        self._recorded_day = date.min  # that is being played today
        self._has_played = False  # any of it
        self._moved: dict[int, Instrument] = {}

    def start(self, prints: list[Print]) -> None:
        self.stop()
        self.pending = deque(sorted(prints, key=lambda each: each.time_us))
        first_prices = {each.token: each.price for each in reversed(self.pending)}
        self._traders.catch_up(first_prices)
        self._traders.scripted = set(first_prices)
        self._traders.played.update(first_prices)
        for token, price in first_prices.items():
            instrument = self._state.instruments[token]
            if is_index(token) and abs(price / instrument.previous_close - 1) > _INDEX_REACH:
                self._rebase(instrument, price)
        self._recorded_day = ist_date(self.pending[0].time_us)
        self._position_us = max(self.pending[0].time_us, self._recorded_open_us())
        self._stepped_us, self._stepped_day = self._state.time_us, self._state.day
        self.play()
        self.bring_followers_along()

    def begin_day(self) -> None:
        """Moves on to the next recorded day, if there is one, from its open. What is left of the last is dropped."""
        pending = self.pending
        if pending and self._has_played and ist_date(pending[-1].time_us) > self._recorded_day:
            while self._is_todays(pending[0]):
                pending.popleft()
            self._recorded_day, self._has_played = ist_date(pending[0].time_us), False
            self._position_us = self._recorded_open_us()
        first_prices = {each.token: each.price for each in reversed([*takewhile(self._is_todays, pending)])}
        for token, price in first_prices.items():
            if instrument := self._state.instruments.get(token):
                self._traders.expect_open(instrument, price)

    def follow(self, ticks: list[LiveTick]) -> None:
        """Trades at prices that have just come from outside. Each holds until the next, or until `stop`."""
        traders = self._traders
        traders.catch_up(each.instrument.token for each in ticks if each.instrument.token not in traders.scripted)
        for instrument, price, close, quantity in sorted(ticks, key=lambda each: bool(each.instrument.expiry)):
            is_new = instrument.token not in traders.scripted
            traders.scripted.add(instrument.token)
            traders.played.add(instrument.token)
            if is_new and close != instrument.previous_close:
                self._rebase(instrument, close)
            if not is_index(instrument.token) and not instrument.lower_band <= price <= instrument.upper_band:
                self._rebase(instrument, price)
            if self._state.stage(instrument) is Stage.OPEN:
                traders.move(instrument, price, quantity, hold=True)
        # A contract that has no book yet is priced from its underlying when it gets one.
        traders.bring_along([each.instrument for each in ticks], list(self._state.boards))

    def stop(self) -> None:
        state = self._state
        for token in self._traders.scripted:
            if is_index(token) and token in state.instruments:
                self._traders.move(state.instruments[token], state.last_price(state.instruments[token]))
        self.pending.clear()
        self._traders.scripted = set()

    def next_print_us(self, until_us: int) -> int:
        """The market time of the next print, if that is before `until_us` and its instrument is trading."""
        state = self._state
        if not self.pending or self._is_paused(self.pending[0]) or state.day != self._stepped_day:
            return until_us
        return min(until_us, max(self._stepped_us + self.pending[0].time_us - self._position_us, state.time_us + 1))

    def play(self) -> None:
        """Plays the prints that are due, and moves the followers in which members have orders.

        A recording pauses while its instrument is not trading, and at the end of each of its days until the next.
        """
        state, pending = self._state, self.pending
        passed_us = state.time_us - self._stepped_us if state.day == self._stepped_day else 0
        self._stepped_us, self._stepped_day = state.time_us, state.day
        if not pending:
            return
        reached_us, moved = self._position_us + passed_us, {}
        while pending and not self._is_paused(pending[0]):
            time_us, token, price, quantity = pending[0]
            if time_us > reached_us:
                self._position_us = reached_us
                break
            pending.popleft()
            self._position_us, self._has_played = max(time_us, self._position_us), True
            if instrument := state.instruments.get(token):
                if not is_index(token) and not instrument.lower_band <= price <= instrument.upper_band:
                    self._rebase(instrument, price)
                self._traders.move(instrument, price, quantity, hold=True)
                moved[token] = instrument
        if moved and (ordered := {each.request.token: None for each in state.today.by_id.values() if each.leaves}):
            self._traders.bring_along(list(moved.values()), ordered)
        self._moved |= moved
        if not pending:
            self.bring_followers_along()
            self.stop()

    def bring_followers_along(self) -> None:
        moved, self._moved = self._moved, {}
        if moved:
            self._traders.bring_along(list(moved.values()))

    def _is_todays(self, coming: Print) -> bool:
        return ist_date(coming.time_us) == self._recorded_day

    def _recorded_open_us(self) -> int:
        """The time in the recorded day that stands for today's open. Earlier prints are played at once."""
        state, first = self._state, self.pending[0]
        if (instrument := state.instruments.get(first.token)) is None:
            return first.time_us
        return moment_us(self._recorded_day, state.calendar.hours(instrument.venue, state.day).open)

    def _is_paused(self, coming: Print) -> bool:
        instrument = self._state.instruments.get(coming.token)
        is_shut = instrument is not None and self._state.stage(instrument) is not Stage.OPEN
        return is_shut or not self._is_todays(coming)

    def _rebase(self, instrument: Instrument, price: int) -> None:
        self._traders.rebase(instrument, prices.to_tick(instrument, price))
        self._lister.list_own()
        # The broker must hear that the day has begun again before it hears the first print, or their candle is one.
        self._sequencer.publish()
