"""Runs the RMS by the simulated exchange's steps, in a sandbox."""

import asyncio
from typing import TYPE_CHECKING

from django.conf import settings
from msgspec.structs import replace

from common.clock import real_time_us
from common.db import aio
from common.db.queries import fetch_value
from marketdata.health import FeedHealth
from marketdata.lockstep.follower import RUNNING_PATIENCE_S, Follower, look
from marketdata.lockstep.messages import Progress, Role, Step, until
from marketdata.prices import PriceBoard
from orders.model.records import Day
from rms.engine.order_engine import OrderEngine
from rms.loader import LoadRequest, LoadResult, from_postgres

if TYPE_CHECKING:
    from rms.server import Server

ECHO_CHANNEL = "rms_echo"


class Lockstep:
    """Takes the exchange's steps. While it holds its clock, the engine's timeouts and rate limits count market time."""

    def __init__(self, engine: OrderEngine, prices: PriceBoard, moved: set[int]) -> None:
        self.follower = Follower(Role.RMS)
        self.echoed = asyncio.Event()
        self._engine = engine
        self._state = engine.state
        self._prices = prices
        self._moved = moved
        self._held_now_us = 0
        self._requests_sent = 0
        if settings.QUOTES_ON_DEMAND or settings.STEPPED_CLOCK:
            # The last owner's clock was ahead by the time that had been skipped, and its timers must still fall due.
            orders = (order for account in self._state.accounts.values() for order in account.orders.values())
            self._state.ahead_us = max(max((order.requested_us for order in orders), default=0) - real_time_us(), 0)

    def now_us(self) -> int:
        return self._held_now_us or real_time_us() + self._state.ahead_us

    def health(self) -> FeedHealth:
        """The feed's health, by the engine's clock."""
        health = self._prices.health
        return replace(health, heard_us=health.heard_us + self.now_us() - real_time_us())

    async def fetch(self, wanted: LoadRequest, day: Day | None) -> LoadResult:
        """Reads for the loader, and waits for the prices of the instruments that are new to the engine."""
        found = await from_postgres(wanted, day)
        if written_us := await look([each.contract.token for each in found.params.values()]):
            patience_s = float("inf") if self.follower.is_held else RUNNING_PATIENCE_S
            await until(lambda: self._prices.health.written_us >= written_us, patience_s)
            if self.follower.is_held:
                self._follow_prices()
        return found

    async def take(self, server: "Server", step: Step) -> Progress:
        engine, state = self._engine, self._state
        if step.follows_postings:
            # Postgres delivers notifications in the order of their commits, so this one comes after all the rest.
            self.echoed.clear()
            await aio.in_thread(fetch_value, f"SELECT pg_notify('{ECHO_CHANNEL}', '')")
            await self.echoed.wait()
        await until(lambda: self._prices.health.written_us >= step.written_us)
        self._set_clock(server, step)
        if step.acts or step.is_held:
            self._follow_prices()
        if step.acts:
            await self._tick(server, step)
        progress = Progress(tokens=[each.contract.token for each in state.params.values()])
        progress.has_sent = server.requests_sent != self._requests_sent
        if step.acts:
            self._requests_sent = server.requests_sent
        if step.is_held:
            progress.sequences = self._sequences()
            progress.pause_s = engine.pause_s()
        return progress

    async def _tick(self, server: "Server", step: Step) -> None:
        """Ticks once, or with a held clock until a tick changes no order, as one change can lead to another."""
        while True:
            await until(lambda: not step.is_held or server.loader.is_idle)
            before = self._sequences() if step.is_held else None
            self._engine.monitor.mark_soon()
            await server.tick_and_commit()
            if before is None or before == self._sequences():
                return

    def _sequences(self) -> dict[str, int]:
        return {client_id: account.seq for client_id, account in self._state.accounts.items()}

    def _set_clock(self, server: "Server", step: Step) -> None:
        state, now_us = self._state, self.now_us()
        if step.is_held:
            server.keep_time_by(self.now_us)
            self._held_now_us = now_us + max(step.market_us - (state.held_us or step.market_us), 0)
            state.held_us = step.market_us
        elif state.held_us:
            state.ahead_us = max(now_us - real_time_us(), 0)
            state.held_us = self._held_now_us = 0

    def _follow_prices(self) -> None:
        self._engine.follow_prices(self._moved, self.health(), self.now_us())
        self._moved.clear()
