"""The running exchange: assembles its parts and drives their timers."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from common.clock import SECOND_US, real_time_us, timestamp_text
from sandbox.exchange import journal
from sandbox.exchange.clearing import files as clearing
from sandbox.exchange.clock import MarketClock, SteppedTimers
from sandbox.exchange.config import Config
from sandbox.exchange.core.inputs import SetModel, SetSpeed, Start, Tick
from sandbox.exchange.delivery import Delivery
from sandbox.exchange.demo.activity import MarketActivity
from sandbox.exchange.demo.traders import STEP_S
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.faults import LINE_FAULTS, Faults, Kind, Timers
from sandbox.exchange.feed import FLUSH_S, Feed
from sandbox.exchange.fix.acceptor import LOGGED_ON, Acceptor
from sandbox.exchange.fix.message_handler import MessageHandler, in_placing_order
from sandbox.exchange.sequencer import Sequencer
from sandbox.exchange.time_driver import TimeDriver
from sandbox.exchange.timetable import Timetable

logger = logging.getLogger(__name__)

# Requests gather for at least this long between commits, so that under load many share one fsync.
COMMIT_GAP_S = 0.003
BUSY_INBOX, BUSY_COMMIT_GAP_S = 4, 0.012
MAX_BATCH = 2000
ANNOUNCE_S = 1.0


class Exchange:
    def __init__(self, config: Config, reader: journal.Reader, stack: ExitStack) -> None:
        """`reader` has caught up with the journal, whose lock the caller holds."""
        loop = asyncio.get_running_loop()
        self._stepped_timers = SteppedTimers()
        self.config = config
        self.state = state = reader.engine.state
        self.clock = _resumed_clock(config, reader)
        self.faults = Faults(config.seed)
        timers: Timers = self._stepped_timers if self.clock.is_stepped else loop
        self._now_s = timers.time if self.clock.is_stepped else time.monotonic
        self.acceptor = Acceptor(config, self.faults, self._now_s)
        stack.callback(self.acceptor.log_out)
        self.delivery = Delivery(self.acceptor, config.sessions, self.faults, timers)
        self.feed = Feed(reader.engine, self.clock, config.feed_lines, self.faults)
        stack.callback(self.feed.close)
        writer = journal.Writer(Path(config.folder), reader, config.journal_keep_mb * 2**20)
        stack.callback(writer.close)
        self.sequencer = Sequencer(reader.engine, self.clock, writer, self.delivery, self.feed)
        self.market = market = MarketActivity(self.sequencer, config, self.faults.switch_on, self.clear_faults)
        self.timetable = Timetable(self.sequencer, config, market, self._venues_closed)
        self.desk = MessageHandler(
            config.sessions, self.acceptor, self.sequencer, self.delivery, self.faults, market.traders.provide, timers
        )
        self.time_driver = TimeDriver(self)
        self.failed: asyncio.Future[None] = loop.create_future()
        self._stopped = self._is_busy = self._skips_flush = False
        self._announced_at = self._flaps_at = 0.0

        self.delivery.resend(reader.unsent)
        was_still, is_new = state.still, not state.run
        self.sequencer.submit(Start(config.engine, config.still and not self.clock.real, has_market_rules=True))
        if state.speed != self.clock.speed:
            self.sequencer.submit(SetSpeed(self.clock.speed))
        is_remodelled = state.model != (model := market.pricer.name if market.pricer else "")
        if is_remodelled:
            self.sequencer.submit(SetModel(model))
        if is_remodelled and market.pricer and not is_new:
            market.pricer.go_on_from_last_prices()
        self.timetable.start(was_still)
        self.sequencer.commit()
        self.delivery.is_paused = self.clock.is_held
        logger.info("%s at %s", "A new market opens" if is_new else "Resuming", timestamp_text(self.clock.now_us()))

    async def run(self, fix_listener: socket.socket) -> None:
        """Runs until cancelled, or until a failure that needs a restart."""
        self._step()
        self.acceptor.call_when_received(self._received)
        tasks = [
            asyncio.create_task(self.acceptor.gate.serve(fix_listener)),
            asyncio.create_task(self.time_driver.run()),
            asyncio.create_task(self._every(STEP_S, self._step)),
            asyncio.create_task(self._every(FLUSH_S, self._flush)),
        ]
        try:
            finished, _ = await asyncio.wait([self.failed, *tasks], return_when=asyncio.FIRST_COMPLETED)
            finished.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            self._stop()

    def _stop(self) -> None:
        if not self.failed.done():
            self.take_requests_in_turn()
            self.delivery.send_waiting()
            self.delivery.release_all()
            # The journal learns that everything was sent, so the next start repeats nothing.
            self.timetable.advance()
            self.sequencer.publish()
            self.sequencer.snapshot(after_inputs=2000)
        self._stopped = True

    async def _every(self, seconds: float, action: Callable[[], None]) -> None:
        while True:
            await asyncio.sleep(seconds)
            self._guarded(action)

    def _guarded(self, action: Callable[[], None]) -> None:
        if self._stopped or self.failed.done():
            return
        try:
            if self.sequencer.failure is not None:
                raise self.sequencer.failure
            action()
        except Exception as error:
            self.failed.set_exception(error)

    def _flush(self) -> None:
        """Flushes the feed. Under load it skips every other flush, since each one requotes every busy book."""
        if self.clock.is_held:
            self.feed.keep_alive()
            return
        self._skips_flush = self._is_busy and not self._skips_flush
        self._is_busy = False
        if not self._skips_flush:
            self.feed.flush()

    def _received(self) -> None:
        if self.acceptor.inbox and self.clock.is_held:
            self._guarded(self._answer_logons)
            self.time_driver.settle_soon()
            asyncio.get_running_loop().call_later(COMMIT_GAP_S, self._received)
        elif self.acceptor.inbox:
            self._is_busy = len(self.acceptor.inbox) > BUSY_INBOX
            gap_s = BUSY_COMMIT_GAP_S if self._is_busy else COMMIT_GAP_S
            self._guarded(self.take_requests)
            asyncio.get_running_loop().call_later(0 if len(self.acceptor.inbox) > MAX_BATCH else gap_s, self._received)
        else:
            self.acceptor.call_when_received(self._received)

    def _answer_logons(self) -> None:
        """Answers the sessions that have logged on, which cannot wait for the barrier because it waits for them."""
        for message in [message for message in list(self.acceptor.inbox) if message[1] == LOGGED_ON]:
            self.acceptor.inbox.remove(message)
            self.desk.handle(*message)

    def take_requests(self) -> None:
        """Takes the requests that have arrived, unless the clock is held and they must wait for their turn."""
        if not self.clock.is_held:
            self._take_requests()

    def take_requests_in_turn(self) -> None:
        inbox = self.acceptor.inbox
        if self.clock.is_held and (requests := in_placing_order(list(inbox))):
            for request in requests:
                inbox.popleft()
                self.desk.handle(*request)
            self.sequencer.commit()
        else:
            self._take_requests()

    def _take_requests(self) -> None:
        self.timetable.advance()
        inbox = self.acceptor.inbox
        for _ in range(min(len(inbox), MAX_BATCH)):
            self.desk.handle(*inbox.popleft())
        with self.acceptor.gate.corked():
            self.sequencer.commit()

    def send_reports(self) -> None:
        with self.acceptor.gate.corked():
            self.delivery.send_waiting()

    def hold_clock(self) -> None:
        self.timetable.advance()
        self.clock.set(self.state.time_us)
        self.clock.is_held = self.delivery.is_paused = True

    def release_clock(self) -> None:
        self.clock.set(self.state.time_us)
        self.clock.is_held = self.delivery.is_paused = False
        self.send_reports()
        self.timetable.announce()

    def move_towards(self, time_us: int) -> None:
        """Moves the held clock on to a time of this trading day."""
        before_us = self.state.time_us
        self.timetable.skip_to(time_us)
        self._stepped_timers.pass_time(self.state.time_us - before_us)
        self._follow_up()

    def clear_faults(self, kind: Kind | None) -> None:
        """Switches a fault off, or all of them, and releases what it held."""
        if kind is None:
            self.faults.active.clear()
        else:
            self.faults.active.pop(kind, None)
        if kind in (None, *LINE_FAULTS):
            self.acceptor.restore_lines()
        if kind in (None, Kind.UNKNOWN_THEN_FILL):
            self.delivery.unacknowledged.clear()
        self.delivery.release_all(kind)

    def _step(self) -> None:
        if not self.clock.is_held:
            self.timetable.advance()
            self.time_driver.quote_running()
            self._follow_up()
            self.sequencer.commit()
        if (now := time.monotonic()) >= self._announced_at + ANNOUNCE_S and not self.clock.runs_as_real_time:
            self._announced_at = now
            self.timetable.announce()
            self.sequencer.commit()
            if self.clock.is_stepped:
                self.time_driver.settle_soon()

    def _follow_up(self) -> None:
        self.market.traders.trade_after_the_close()
        self.sequencer.submit(Tick(steps=1))
        self.market.react()
        self.desk.fill_denied_orders()
        if (now := self._now_s()) >= self._flaps_at and (fault := self.faults.strikes(Kind.FLAPPING_LINE)):
            self._flaps_at = now + fault.seconds + fault.up_seconds
            for session in self.config.sessions:
                if session.comp_id == fault.session or not (fault.session or session.drop_copy):
                    self.acceptor.take_down(session.comp_id, fault.seconds)

    def _venues_closed(self, venues: list[str]) -> None:
        if venues:
            # No report of the day may trail behind the start of the next.
            self.delivery.release_all()
            members = {session.member for session in self.config.sessions}
            clearing.write(Path(self.config.folder), self.state, venues, sorted(members))


def _resumed_clock(config: Config, reader: journal.Reader) -> MarketClock:
    state, real = reader.engine.state, config.clock == "real"
    if state.run and state.engine != config.engine:
        raise ExchangeError(f"{config.folder} belongs to engine {state.engine}, not {config.engine}.")
    if real and state.time_us > real_time_us():
        raise ExchangeError(
            f"The market in {config.folder} has reached {timestamp_text(state.time_us)}, so it cannot follow the real "
            "clock. Use the simulated clock, or another folder."
        )
    if config.clock == "stepped":
        return MarketClock(real=False, time_us=state.time_us if state.run else real_time_us(), speed=1, is_stepped=True)
    speed = 1.0 if real else state.speed
    # The feed may have told a time up to a step later than the journal's, and market time must not go back.
    resumes_us = state.time_us + int(2 * STEP_S * speed * SECOND_US) if state.run else real_time_us()
    return MarketClock(real=real, time_us=resumes_us, speed=speed)
