"""Waits for the broker to catch up with the exchange.

While the clock is held the two take turns, always in this order: prices, then reports, then the broker's own timers and
triggers, and then the requests that those caused. So nothing depends on which process was quicker.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from marketdata.lockstep.messages import Progress, Role, Step, until
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.followers import Followers

if TYPE_CHECKING:
    from sandbox.exchange.service import Exchange

PATIENCE_S = 60
# Clients may keep a broker busy for ever. What a control causes is over long before this.
MAX_ROUNDS, MAX_RUNNING_ROUNDS = 200, 4
ARRIVAL_PATIENCE_S = 0.1


class Barrier:
    def __init__(self, exchange: "Exchange", followers: Followers) -> None:
        self.needs: dict[Role, list[Progress]] = {}  # the latest answers
        self._exchange = exchange
        self._followers = followers
        self._turn = asyncio.Lock()
        self._published: object = None
        self._logged: object = None
        self._written_us = 0
        self._synced: set[str] | None = None

    def needed(self, *roles: Role) -> list[int]:
        """The tokens whose prices these roles need, or that any does."""
        return [token for role in roles or Role for need in self.needs.get(role, ()) for token in need.tokens]

    def forget(self) -> None:
        """Assumes nothing of what the broker has been told, as one of its processes is new."""
        self._published = self._logged = self._synced = None

    async def settle(self, *, sends_ticks: bool = True, is_thorough: bool = False) -> None:
        """Returns once the broker has nothing more to do at this market time.

        One that `is_thorough` also allows for postings, loads and triggers that have come since it was last asked.
        """
        async with self._taking_turn():
            for _ in range(MAX_ROUNDS if self._exchange.clock.is_held else MAX_RUNNING_ROUNDS):
                if not await self._round(is_thorough=is_thorough):
                    break
            if sends_ticks:
                sequences = {key: seq for each in self.needs[Role.RMS] for key, seq in each.sequences.items()}
                await self._ask(Role.TICKER, replace(self._step(), sequences=sequences))

    async def settle_if_changed(self) -> None:
        """Settles unless a quick question shows that no client has sent an order or set a trigger since last time."""
        exchange = self._exchange
        async with self._taking_turn():
            question = replace(self._step(), acts=False)
            answers = await asyncio.gather(self._ask(Role.RMS, question), self._ask(Role.TRIGGERS, question))
        is_current = self._published == (exchange.feed.place, question.market_us) and self._synced == self._lines()
        if any(answers) or not is_current or exchange.acceptor.inbox or exchange.delivery.waiting:
            await self.settle(sends_ticks=False, is_thorough=True)

    @contextlib.asynccontextmanager
    async def _taking_turn(self) -> AsyncIterator[None]:
        self._exchange.sequencer.commit()
        try:
            async with asyncio.timeout(PATIENCE_S), self._turn:
                yield
        except TimeoutError:
            late = self._followers.awaited
            raise ExchangeError(f"The broker's {late} process has not caught up in {PATIENCE_S} s.") from None

    async def survey(self) -> None:
        """Tells each process whether the clock is held, and learns which prices it needs."""
        async with self._turn:
            for role in (Role.RMS, Role.TRIGGERS, Role.TICKER):
                await self._ask(role, replace(self._step(), acts=False, written_us=0))

    async def publish_prices(self, *, logs_ticks: bool = False) -> int:
        """Waits until Redis has every price, and the tick log too if asked. Returns the last batch's `written_us`."""
        exchange, feed = self._exchange, self._exchange.feed
        while True:
            exchange.sequencer.publish()
            step = replace(self._step(), packet=feed.place, acts=logs_ticks)
            if exchange.faults.silences_feed:
                return self._written_us
            if self._published != (news := (step.packet, step.market_us)) or (logs_ticks and self._logged != news):
                feed.heartbeat()
                for progress in await self._followers.step(Role.FEED, step):
                    self._published, self._written_us = news, max(progress.written_us, self._written_us)
                    self._logged = news if logs_ticks else self._logged
            if not feed.has_backlog:
                return self._written_us

    async def _round(self, *, is_thorough: bool) -> bool:
        """Gives the broker its turn and then takes its requests. Returns whether another round is needed."""
        exchange = self._exchange
        has_triggers = is_thorough or bool(self.needed(Role.TRIGGERS)) or self._awaits_triggers()
        await self.publish_prices(logs_ticks=has_triggers)
        place = exchange.feed.place
        if exchange.delivery.waiting or not exchange.clock.is_held or self._synced != self._lines():
            await self._ask(Role.RMS, replace(self._step(), acts=False))
            if exchange.clock.is_held and exchange.feed.place != place:
                return True  # a control has come meanwhile, and its prices too must go ahead of its reports
            exchange.send_reports()
            await self._cross_lines()
        if await self._ask(Role.RMS, replace(self._step(), follows_postings=is_thorough)):
            await self._cross_lines()
        if exchange.acceptor.inbox:
            exchange.take_requests_in_turn()
            return True
        has_fired = has_triggers and await self._ask(Role.TRIGGERS, self._step())
        return (
            has_fired
            or exchange.market.traders.look(self.needed(Role.RMS, Role.TRIGGERS))
            or bool(exchange.delivery.waiting)
            or self._synced != self._lines()
        )

    async def _cross_lines(self) -> None:
        """Waits until the broker has committed every report sent so far, and until its requests have arrived."""
        while not await self._has_crossed():
            pass

    async def _has_crossed(self) -> bool:
        acceptor, is_stepped = self._exchange.acceptor, self._exchange.clock.is_stepped
        lines, sent = self._lines(), {name: seq for name, seq in acceptor.next_seqs().items() if acceptor.is_up(name)}
        for progress in await self._followers.step(Role.GATEWAY, replace(self._step(), reports=sent)):
            # With a running clock, a line that has dropped or is logging on cannot be waited for.
            awaited = lines if is_stepped else lines.intersection(sent, progress.reports)
            if (is_stepped and progress.reports.keys() != lines) or any(
                name not in sent or progress.reports[name] < sent[name] for name in awaited
            ):
                return False
            requests = {name: progress.requests[name] for name in awaited}
            await until(lambda: acceptor.has_received(requests), ARRIVAL_PATIENCE_S)  # noqa: B023
            if not acceptor.has_received(requests):
                return False
        self._synced = lines
        return lines == self._lines()

    def _awaits_triggers(self) -> bool:
        """Whether a trigger has fired, and its order is yet to be placed."""
        return any(need.pause_s or need.has_sent for need in self.needs.get(Role.TRIGGERS, ()))

    def _lines(self) -> set[str]:
        """The FIX sessions that no fault is keeping down."""
        return {each.comp_id for each in self._exchange.config.sessions if self._exchange.acceptor.is_up(each.comp_id)}

    def _step(self) -> Step:
        clock = self._exchange.clock
        return Step(market_us=clock.now_us(), is_held=clock.is_held, written_us=self._written_us)

    async def _ask(self, role: Role, step: Step) -> bool:
        """Gives a role a step, and returns whether it has sent any request."""
        self.needs[role] = answers = await self._followers.step(role, step)
        if role is Role.TRIGGERS:
            self._exchange.market.ranges = {token: ends for each in answers for token, ends in each.ranges.items()}
        return any(answer.has_sent for answer in answers)
