"""Sends the clients' requests as the API does: with an idempotency key, and retrying after a timeout."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from orders.model.commands import (
    Action,
    Cancel,
    CancelAll,
    Done,
    ExitAll,
    KillSwitch,
    Outcome,
    Refused,
    Request,
    Withdraw,
)
from orders.model.refusal import IN_TRANSIT
from orders.services import CLIENT_KEY_LIFETIME_S
from sandbox.simulation.broker import Rms
from sandbox.simulation.invariants import Invariants
from sandbox.simulation.market import Market
from sandbox.simulation.request_generator import places_of
from sandbox.simulation.virtual_loop import VirtualLoop

RETRIES = 4
_LACKS = ("INSUFFICIENT_FUNDS", "INSUFFICIENT_HOLDINGS")


class Clients:
    def __init__(self, timeline: VirtualLoop, market: Market, owner: Callable[[], Rms], invariants: Invariants) -> None:
        self.busy = 0  # requests that have yet to be answered or given up
        self.answers = Counter[str]()
        self._timeline, self._market, self._owner, self._invariants = timeline, market, owner, invariants
        self._numbers = itertools.count(1)

    def tap(self, client_id: str, action: Action) -> None:
        self.busy += 1
        self._timeline.spawn(self._insist(client_id, action))

    async def ask(self, command: object) -> Any:
        """Sends a command to the RMS. Returns its reply, or None after a timeout."""
        future = self._owner().api.call(command)
        future.add_done_callback(lambda done: done.exception())
        await asyncio.wait([future], timeout=1)
        return future.result() if future.done() and not future.exception() else None

    async def _insist(self, client_id: str, action: Action) -> None:
        """Sends a request, and retries with less if funds are short, so that clients end up near their limits."""
        if isinstance(action, ExitAll):
            await self._send(client_id, CancelAll(action.scope, True))
        for _ in range(3):
            outcome = await self._send(client_id, action)
            if isinstance(action, KillSwitch):
                await asyncio.sleep(self._timeline.chance.uniform(0, 1))
                await self._send(client_id, KillSwitch(is_on=False))
            if (
                isinstance(action, Withdraw)
                and isinstance(outcome, Refused)
                and outcome.code in _LACKS
                and outcome.numbers
            ):
                paise = round(outcome.numbers["available"] * 100) // self._timeline.chance.choice([1, 1, 3])
                if paise:
                    await self._send(client_id, Withdraw(paise, action.bank_account_id))
                break
            if not (isinstance(outcome, Done) and any(part.code in _LACKS for part in outcome.parts)):
                break
            if not self._halve(action := deepcopy(action)):
                break
        self.busy -= 1

    def _halve(self, action: Action) -> bool:
        for place in places_of(action):
            lot = self._market.known[place.exchange, place.symbol].lot_size
            place.quantity, place.disclosed = place.quantity // lot // 2 * lot, 0
        return bool(places_of(action)) and all(place.quantity for place in places_of(action))

    async def _send(self, client_id: str, action: Action) -> Outcome | None:
        key = f"k{next(self._numbers)}:all"  # a basket's orders are keyed by what comes before the colon
        request = Request(client_id, 1, False, key, CLIENT_KEY_LIFETIME_S, self._timeline.now_us, action)
        if self._timeline.chance.random() < 0.2:
            self._timeline.call_later(0.01, lambda: self._timeline.spawn(self._submit(request)))  # a double tap
        for _ in range(RETRIES):
            outcome = await self._submit(request)
            if outcome is not None and not (isinstance(outcome, Refused) and outcome.code == IN_TRANSIT):
                self.answers[outcome.code if isinstance(outcome, Refused) else type(action).__name__] += 1
                return outcome
            await asyncio.sleep(0.25)
        return None

    async def _submit(self, request: Request) -> Outcome | None:
        outcome: Outcome | None = await self.ask(request)
        if isinstance(outcome, Done) and outcome.order_id and not isinstance(request.action, Withdraw):
            self._invariants.replied(request.client_id, request.key, outcome.order_id)
            if isinstance(request.action, Cancel):
                self._invariants.cancelled.add(outcome.order_id)
        return outcome
