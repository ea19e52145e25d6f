"""Moves market time for a control, stopping wherever the broker may have something to do, and waiting for it there."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from datetime import date, time
from http import HTTPStatus
from typing import TYPE_CHECKING

import aiohttp

from common.clock import SECOND_US, midnight_us
from marketdata.hours import moment_us
from marketdata.lockstep.messages import Role
from sandbox.exchange.barrier import Barrier
from sandbox.exchange.core.state import TRADING
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.followers import Followers

if TYPE_CHECKING:
    from sandbox.exchange.service import Exchange

logger = logging.getLogger(__name__)

SURVEY_S = 5


class TimeDriver:
    def __init__(self, exchange: "Exchange") -> None:
        self._exchange = exchange
        self._state, self._clock, self._timetable = exchange.state, exchange.clock, exchange.timetable
        self._followers = Followers(exchange.config.lockstep_folder, are_needed=exchange.clock.is_stepped)
        self.barrier = Barrier(exchange, self._followers)
        self.moving = asyncio.Lock()
        self._is_wanted = asyncio.Event()

    async def run(self) -> None:
        """Keeps a stepped broker in step between controls. Of any other it only asks which prices it needs."""
        async with self._followers.listening(self._on_follower_joined, self._look):
            while True:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._is_wanted.wait(), None if self._state.still else SURVEY_S)
                self._is_wanted.clear()
                if self._clock.is_held:
                    await self._settle_unasked()
                else:
                    await self.barrier.survey()

    def quote_running(self, *, is_due: bool = False) -> None:
        """Quotes one step of a running clock. What the RMS and the triggers need never waits its turn."""
        needed = self.barrier.needed(Role.RMS, Role.TRIGGERS)
        self._exchange.market.step(needed, self.barrier.needed(Role.TICKER), is_due=is_due)

    def settle_soon(self) -> None:
        self._is_wanted.set()

    async def _settle_unasked(self) -> None:
        # A control that is moving time settles at each stop, and sends its ticks only at the last.
        try:
            await self.barrier.settle(sends_ticks=not self.moving.locked(), is_thorough=True)
        except ExchangeError as error:
            logger.warning("%s", error)

    def _on_follower_joined(self) -> None:
        self.barrier.forget()
        self.settle_soon()

    async def _look(self, tokens: list[int]) -> int:
        return await self.barrier.publish_prices() if self._exchange.market.look(tokens) or self._clock.is_held else 0

    @contextlib.asynccontextmanager
    async def holding(self) -> AsyncIterator[None]:
        """Holds the clock for the controls below, and ends once the broker has caught up. Take `moving` first."""
        self._exchange.hold_clock()
        try:
            await self.barrier.settle_if_changed()
            yield
            if self._clock.is_stepped:
                self._exchange.market.look_again(self.barrier.needed())
            else:
                self.quote_running(is_due=True)
            await self.barrier.settle()
        finally:
            if not self._clock.is_stepped:
                self._exchange.release_clock()
                await self.barrier.settle(is_thorough=True)

    async def run_until(self, time_us: int) -> None:
        """Lives through every hour up to a time, which may be at night or on a holiday."""
        state, timetable = self._state, self._timetable
        while time_us >= timetable.last_second_us:
            await self._end_day()
            following = state.calendar.next_session_day(state.day)
            if time_us < midnight_us(following):
                break
            await self._begin(following, time.min)
        await self._walk(time_us)

    async def go_to(self, day: date, at: time) -> None:
        """Goes on to a time of a day. Each later day begins at its open, or at that time if it is earlier."""
        state, timetable = self._state, self._timetable
        while state.day < day:
            if state.still:  # it has no close of its own to wait for
                timetable.end_day()
            await self._end_day()
            following = state.calendar.next_session_day(state.day)
            await self._begin(following, min(timetable.opening_bell(following), at if following == day else time.max))
        await self._walk(moment_us(day, at))

    async def _end_day(self) -> None:
        if self._state.time_us < self._timetable.last_second_us or not self._timetable.is_over:
            await self._walk(self._timetable.last_second_us)
            self._timetable.end_day()
            await self._run_back_office()

    async def _begin(self, day: date, at: time) -> None:
        self._timetable.begin(day, at)
        await self._run_back_office()

    async def _walk(self, until_us: int) -> None:
        """Moves to a time of this trading day. The caller settles there."""
        exchange, state = self._exchange, self._state
        while state.time_us < until_us:
            version = state.instruments_version
            exchange.move_towards(exchange.market.next_stop_us(self._next_stop_us(until_us)))
            exchange.market.traders.look(self.barrier.needed(Role.RMS))
            if state.instruments_version != version:
                await self._run_back_office()
            elif state.time_us < until_us:
                await self.barrier.settle(sends_ticks=False)

    def _next_stop_us(self, until_us: int) -> int:
        """The next change of stage, or the next time that a process has asked for, on a grid that no control shifts."""
        state, stops = self._state, [until_us, self._timetable.next_change_us()]
        for need in (need for needs in self.barrier.needs.values() for need in needs if need.pause_s):
            instruments = filter(None, map(state.instruments.get, need.tokens))
            if any(state.stage(instrument) in TRADING for instrument in instruments):
                pause_us = need.pause_s * SECOND_US
                stops.append((state.time_us // pause_us + 1) * pause_us)
        return min(stop for stop in stops if stop > state.time_us)

    async def _run_back_office(self) -> None:
        """Has the broker take the day's listings and files, and run its end of day if that is due."""
        config = self._exchange.config
        self._exchange.market.traders.look(self.barrier.needed(Role.RMS))
        await self.barrier.settle(sends_ticks=False, is_thorough=True)
        if not config.catch_up_url:
            return
        headers, unlimited = {"Authorization": f"Bearer {config.control_token}"}, aiohttp.ClientTimeout()
        try:
            async with aiohttp.request("POST", config.catch_up_url, headers=headers, timeout=unlimited) as reply:
                if reply.status != HTTPStatus.OK:
                    raise ExchangeError((await reply.json())["message"])
        except aiohttp.ClientError:
            raise ExchangeError(f"The broker at {config.catch_up_url} is not answering.") from None
        await self.barrier.settle(sends_ticks=False, is_thorough=True)
