"""Places fired triggers' orders in firing order, in rate-limited batches (waves), when the market can take them."""

import asyncio
import contextlib
import itertools
import time
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence

from django.conf import settings
from prometheus_client import Counter

from common.clock import SECOND_US, midnight_us
from common.db import aio
from common.errors import ApiError, InputError
from marketdata.venues import CASH_VENUES, Phase
from orders import client, services
from orders.api import forms
from orders.model.commands import Basket, Done, RmsStatus, StatusQuery
from orders.model.numbering import PARTITIONS
from orders.model.records import Actor
from rms.engine.restoring import HALT
from rms.engine.routing import Lane
from triggers import ex_dates
from triggers.models import Firing, Trigger, result, route
from triggers.notification_text import FiredTrigger
from triggers.repository import TriggerRepository

WAVE_S = 0.2
IDLE_S = 1.0
STRAGGLER_S = 0.25
KEY_LIFETIME_S = 90 * 86_400
# The day's first trade can arrive a moment before the message that its venue has opened.
CLOSED_GRACE_US = 5 * SECOND_US
LAPSES_PER_WAVE = 1000
TOO_LATE = "The market closed before this order could be placed."

_TAKING_ORDERS = (Phase.OPEN, Phase.CLOSING_AUCTION)
_TRANSIENT_CODES = ("NOT_READY", "OVERLOADED", "RATE_LIMITED")
_ENQUIRIES = [client.status_query_for(partition) for partition in range(PARTITIONS)]

_ORDERS = Counter("kite_trigger_orders", "Orders of fired triggers, by what became of them.", ["status"])


class Dispatcher:
    def __init__(self, store: TriggerRepository) -> None:
        self.has_work = asyncio.Event()
        self.orders_recorded = 0
        self._store = store
        self._sending = asyncio.Lock()

    async def run(self, is_held: Callable[[], bool]) -> None:
        """Sends waves for ever, except while a sandbox's exchange holds its clock and asks for each one."""
        while True:
            self.has_work.clear()
            if await self._store.has_pending() and not is_held():
                began = time.monotonic()
                pause_s = await self.send_next_wave()
                await asyncio.sleep(began + pause_s - time.monotonic())
            else:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.has_work.wait(), IDLE_S)

    async def send_next_wave(self) -> float:
        async with self._sending:
            return await self.send_wave(await _situations(is_patient=settings.STEPPED_CLOCK))

    async def send_wave(self, situations: Mapping[int, RmsStatus]) -> float:
        """Sends one wave of orders, and returns the seconds from its start until the next may begin."""
        if not (dates := [each.trading_date for each in situations.values() if each.trading_date]):
            return WAVE_S
        day_start_us, now_us = midnight_us(max(dates)), max(each.market_us for each in situations.values())
        waiting = Trigger.objects.filter(id__in=Firing.objects.filter(results__isnull=True).values("trigger"))
        await aio.in_thread(ex_dates.hold, waiting, max(dates))
        await self._lapse(_routes(situations, _is_closed), day_start_us, now_us)

        per_s = settings.TRIGGER_ORDERS_PER_S
        # A restored broker rejects an order for good, which is right only for one that may be at the exchange already.
        routes, halted = _routes(situations, _has_room), _routes(situations, _is_restoring)
        wave = await self._store.claim(
            routes, halted=halted, day_start_us=day_start_us, orders=round(per_s * WAVE_S) or 1
        )
        if not (count := sum(len(fired.orders) for fired in wave)):
            return WAVE_S
        refusals = dict(ChainMap(*await asyncio.gather(*map(_send_all, wave))))
        known = {key: result("failed", reason=reason) for key, reason in refusals.items() if reason}
        known |= await self._store.placed(wave)
        await self._record([fired for fired in wave if known.keys() >= set(fired.keys)], known)
        return count / per_s if len(known) == count else WAVE_S

    async def _lapse(self, closed: list[str], day_start_us: int, now_us: int) -> None:
        """Drops orders that missed the close, whose price may be long gone by morning. Re-arms if none was placed."""
        before_us = now_us - CLOSED_GRACE_US
        overdue = await self._store.overdue(
            closed, before_us=before_us, day_start_us=day_start_us, limit=LAPSES_PER_WAVE
        )
        if not overdue:
            return
        placed = await self._store.placed(overdue)
        untouched = [fired for fired in overdue if placed.keys().isdisjoint(fired.keys)]
        await self._store.rearm(untouched, now_us=now_us, from_us=day_start_us)
        begun = [fired for fired in overdue if not placed.keys().isdisjoint(fired.keys)]
        await self._record(begun, {key: result("failed", reason=TOO_LATE) for f in begun for key in f.keys} | placed)

    async def _record(self, firings: list[FiredTrigger], results: Mapping[str, dict[str, str]]) -> None:
        await self._store.record([(fired, [results[key] for key in fired.keys]) for fired in firings])
        for key in itertools.chain.from_iterable(fired.keys for fired in firings):
            _ORDERS.labels(results[key]["status"]).inc()
            self.orders_recorded += 1


def _is_closed(situation: RmsStatus, venue: str) -> bool:
    return situation.phases.get(venue) in (Phase.CLOSED, Phase.POST_CLOSE)


def _is_restoring(situation: RmsStatus, venue: str) -> bool:
    return HALT.code in situation.conditions


def _has_room(situation: RmsStatus, venue: str) -> bool:
    """Says if the RMS can take orders now. It gives up on one that queues too long, so they wait here instead."""
    is_queueing = situation.lane_depths[Lane.EXIT] or situation.lane_depths[Lane.RELEASED]
    return situation.phases.get(venue) in _TAKING_ORDERS and not is_queueing


def _routes(situations: Mapping[int, RmsStatus], test: Callable[[RmsStatus, str], bool]) -> list[str]:
    return [
        route(partition, venue)
        for partition, situation in situations.items()
        for venue in situation.reachable
        if test(situation, venue)
    ]


async def _situations(*, is_patient: bool) -> dict[int, RmsStatus]:
    """Returns the status of each RMS partition that answers. One that is down delays only its own clients."""
    asks = [asyncio.create_task(_situation(enquiry)) for enquiry in _ENQUIRIES]
    try:
        await asyncio.wait(asks, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait(asks, timeout=None if is_patient else STRAGGLER_S)
        return {partition: answer for partition, ask in enumerate(asks) if ask.done() and (answer := ask.result())}
    finally:
        for ask in asks:
            ask.cancel()


async def _situation(enquiry: StatusQuery) -> RmsStatus | None:
    try:
        return await client.ask(enquiry)
    except ApiError:
        return None


async def _send_all(fired: FiredTrigger) -> dict[str, str]:
    """Sends a firing's orders and returns any final rejections. Derivatives go as a basket, so hedges fill first."""
    keys = fired.keys
    if len(keys) == 1 or all(order["exchange"] in CASH_VENUES for order in fired.orders):
        sends = (_send(fired, key, [order]) for key, order in zip(keys, fired.orders, strict=True))
        return {key: reason for key, (reason,) in zip(keys, await asyncio.gather(*sends), strict=True)}
    reasons = await _send(fired, f"{keys[0].rpartition(':')[0]}:all", fired.orders)
    return dict(zip(keys, reasons, strict=True))


async def _send(fired: FiredTrigger, key: str, orders: Sequence[Mapping[str, object]]) -> list[str]:
    try:
        places = tuple(map(forms.order, orders))
        outcome = await services.send(
            services.request(
                fired.client_id,
                Basket(places) if len(places) > 1 else places[0],
                key=key,
                origin=services.origin(
                    Actor.TRIGGER, f"alert {fired.uuid}" if fired.uuid else f"gtt {fired.trigger_id}"
                ),
                app_id=fired.app_id,
                wants_postbacks=fired.wants_postbacks,
                algo_id=fired.algo_id,
                key_lifetime_s=KEY_LIFETIME_S,
            )
        )
    except InputError as error:
        return [error.message] * len(orders)
    except ApiError:
        return [""] * len(orders)
    if not isinstance(outcome, Done):
        return ["" if outcome.code in _TRANSIENT_CODES else outcome.message] * len(orders)
    refused = {part.number: part.message for part in outcome.parts if not part.order_id}
    return [refused.get(number, "") for number in range(len(orders))]
