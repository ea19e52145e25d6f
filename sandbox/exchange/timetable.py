"""The market's timetable: when each venue enters each stage, and the change from one day to the next."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import date, time
from random import Random

from common.clock import SECOND_US, ist_date
from marketdata.calendar import Calendar
from marketdata.hours import Auction, moment_us
from marketdata.venues import VENUES
from sandbox.exchange.config import Config
from sandbox.exchange.core.inputs import NewDay, Reset, SetCalendar, SetStage, Tick
from sandbox.exchange.core.state import Stage
from sandbox.exchange.demo.activity import MarketActivity
from sandbox.exchange.sequencer import Sequencer

# Left alone, a simulated day ends here, so that shares can be traded at any hour.
AFTERNOON = time(16, 0)
# Or, if its main session is in the evening, this long after the close.
AFTER_CLOSE_US = 30 * 60 * SECOND_US
LAST_SECOND = time(23, 59, 59)

Event = tuple[int, SetStage]


def events(day: date, seed: int, calendar: Calendar) -> list[Event]:
    every = [event for venue in calendar.venues_trading(day) for event in _venue_events(venue, day, seed, calendar)]
    return sorted(every, key=lambda event: event[0])


def _venue_events(venue: str, day: date, seed: int, calendar: Calendar) -> Iterator[Event]:
    period = calendar.hours(venue, day)

    def call(auction: Auction, stages: tuple[Stage, Stage, Stage], cutoff_us: int) -> Iterator[Event]:
        start, limit_only, earliest, latest = (moment_us(day, moment) for moment in auction)
        stop = Random(f"{seed}:{day}:{stages[0]}").randrange(earliest, latest)
        yield start, SetStage(venue, stages[0], cutoff_us)
        if limit_only < stop:
            yield limit_only, SetStage(venue, stages[1], cutoff_us)
        yield max(stop, cutoff_us), SetStage(venue, stages[2])

    if period.pre_open:
        yield from call(period.pre_open, (Stage.CALL, Stage.CALL_LIMITS, Stage.BUFFER), 0)
    expiring_close_us = moment_us(day, period.expiring_close) if period.expiring_close else 0
    yield moment_us(day, period.open), SetStage(venue, Stage.OPEN, expiring_close_us)
    close_us = moment_us(day, period.close)
    closed = Stage.BEFORE_POST_CLOSE if period.post_close else Stage.CLOSED
    if period.closing_auction:
        yield from call(period.closing_auction, (Stage.CLOSING_CALL, Stage.CLOSING_LIMITS, closed), close_us)
    else:
        yield close_us, SetStage(venue, closed)
    if period.post_close:
        for moment, stage in zip(period.post_close, (Stage.POST_CLOSE, Stage.CLOSED), strict=True):
            yield moment_us(day, moment), SetStage(venue, stage)


class Timetable:
    def __init__(
        self,
        sequencer: Sequencer,
        config: Config,
        market: MarketActivity,
        venues_closed: Callable[[list[str]], None],
    ) -> None:
        self._sequencer = sequencer
        self._state = sequencer.state
        self._clock = sequencer.clock
        self._config = config
        self._market = market
        self._venues_closed = venues_closed
        self._events: deque[Event] = deque()
        self._afternoon_us = self.last_second_us = 0

    def start(self, was_still: bool) -> None:
        state, clock = self._state, self._clock
        if state.day == date.min:
            today = ist_date(clock.now_us())
            if clock.real:
                self.begin(self._latest_session_day(today), time.min)
            else:
                day = state.calendar.latest_trading_day(self._config.first_day or today)
                self.begin(day, self.opening_bell(day))
            return
        self._market.begin_day()
        self._plan()
        self._venues_closed([venue for venue in VENUES if state.venues[venue].done])
        past = []
        while self._events and self._events[0][0] <= state.time_us:
            past.append(self._events.popleft()[1])
        if self._state.still and not was_still:
            self.skip_to(max(clock.now_us(), moment_us(state.day, self.opening_bell(state.day))))
            self.announce()
            self.set_stage(state.calendar.venues_trading(state.day), Stage.OPEN)
        elif was_still and not self._state.still:
            latest = {change.venue: change for change in past}
            self._change([change for change in latest.values() if not state.venues[change.venue].done])

    def advance(self) -> None:
        """Bring the engine up to the clock."""
        state, now_us = self._state, self._clock.now_us()
        before_us = state.time_us
        if self._clock.is_held:
            return
        if self._clock.real:
            self._run_until(now_us)
            if now_us > self.last_second_us and (day := self._latest_session_day(ist_date(now_us))) > state.day:
                self.end_day()
                self.begin(day, time.min)
        elif not self._state.still and (before_us < self._afternoon_us <= now_us or now_us >= self.last_second_us):
            day = state.calendar.next_trading_day(state.day)
            self.go_to(day, state.calendar.hours("NSE", day).start)
        else:
            self._run_until(now_us)

    def skip_to(self, time_us: int) -> None:
        """Skips to a later time today."""
        self._clock.set(time_us)
        self._run_until(time_us)

    def go_to(self, day: date, at: time) -> None:
        """Closes today and begins a later day. Each session on the way is run to its end, so closes do not vary."""
        state = self._state
        while state.day < day:
            if not state.still:
                self._run_until(self.last_second_us)
            self.end_day()
            following = state.calendar.next_session_day(state.day)
            self.begin(following, at if following == day else self.opening_bell(following))

    @property
    def is_over(self) -> bool:
        return all(venue.done for venue in self._state.venues.values())

    def next_change_us(self) -> int:
        """When a venue next changes its stage, or a halt ends. It is 0 if nothing more will today."""
        state = self._state
        breaker = (state.breaker.auction_us, state.breaker.reopens_us) if state.breaker else ()
        changes = (*breaker, *state.halts.values(), self._events[0][0] if self._events else 0)
        return min((time_us for time_us in changes if time_us > state.time_us), default=0)

    def opening_bell(self, day: date) -> time:
        calendar = self._state.calendar
        return calendar.hours(calendar.main_venue(day), day).open

    def follow(self, calendar: Calendar) -> None:
        """Adopts another calendar. Today keeps the stages that have passed, but a venue that is now shut closes."""
        state = self._state
        self._sequencer.submit(SetCalendar(calendar))
        self._plan()
        while self._events and self._events[0][0] <= state.time_us:
            self._events.popleft()
        if state.still:
            expected = set(calendar.venues_trading(state.day))
        else:
            expected = {change.venue for _, change in self._events}
        opened = (venue for venue in VENUES if state.venues[venue].stage is not Stage.CLOSED)
        self.set_stage([venue for venue in opened if venue not in expected], Stage.CLOSED)

    def reset(self) -> None:
        self._clock.set_speed(1)
        self._sequencer.submit(Reset(), moment_us(self._state.first_day, time.min))
        self._open_day(self.opening_bell(self._state.day))

    def set_stage(self, venues: Sequence[str], stage: Stage) -> None:
        state = self._state
        if stage is Stage.CLOSED:
            venues = [venue for venue in venues if not state.venues[venue].done]
        self._change([SetStage(venue, stage) for venue in venues])

    def announce(self) -> None:
        engine = self._sequencer.engine
        engine.outputs += map(engine.venue_status, VENUES)

    def _latest_session_day(self, day: date) -> date:
        return max(self._state.calendar.latest_trading_day(day, venue) for venue in VENUES)

    def end_day(self) -> None:
        self.set_stage(VENUES, Stage.CLOSED)

    def begin(self, day: date, at: time) -> None:
        self._sequencer.submit(NewDay(day), max(moment_us(day, time.min), self._state.time_us))
        self._open_day(at)

    def _open_day(self, at: time) -> None:
        """Starts a day at this time. Members are told only each venue's final stage, not those skipped."""
        self._market.begin_day()
        self._plan()
        outputs = self._sequencer.engine.outputs
        heard = len(outputs)
        self._clock.set(moment_us(self._state.day, at))
        start_us = self._clock.now_us() if self._clock.real else moment_us(self._state.day, at)
        trading = self._state.calendar.venues_trading(self._state.day)
        latest = {venue: SetStage(venue, Stage.OPEN) for venue in trading} if self._state.still else {}
        while self._events and self._events[0][0] <= start_us:
            change = self._events.popleft()[1]
            latest[change.venue] = change
        for change in latest.values():
            self._sequencer.submit(change, start_us)
        self._sequencer.submit(Tick(), start_us)
        del outputs[heard:]
        self.announce()
        self._market.follow_stages()
        self._sequencer.commit()
        self._venues_closed([venue for venue in VENUES if self._state.venues[venue].done])

    def _plan(self) -> None:
        day, calendar = self._state.day, self._state.calendar
        self._events = deque(() if self._state.still else events(day, self._config.seed, calendar))
        close_us = moment_us(day, calendar.hours(calendar.main_venue(day), day).close)
        self.last_second_us = moment_us(day, LAST_SECOND)
        self._afternoon_us = min(max(moment_us(day, AFTERNOON), close_us + AFTER_CLOSE_US), self.last_second_us)
        self._clock.stops_us = None if self._clock.real else self.last_second_us

    def _run_until(self, time_us: int) -> None:
        state, pending = self._state, self._events
        while pending and pending[0][0] <= time_us:
            due_us, changes = pending[0][0], []
            while pending and pending[0][0] == due_us:
                changes.append(pending.popleft()[1])
            self._market.run_to(due_us)
            self._change([change for change in changes if not state.venues[change.venue].done])
        self._market.run_to(time_us)

    def _change(self, changes: list[SetStage]) -> None:
        self._market.prepare_for(changes)
        for change in changes:
            self._sequencer.submit(change)
        self._market.follow_stages()
        self._sequencer.commit()
        self._venues_closed([change.venue for change in changes if change.stage is Stage.CLOSED])
