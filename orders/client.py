"""Sends a request to the RMS that owns the account, and finds the new owner after a failover."""

import asyncio
import contextlib
import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Awaitable, Coroutine, Iterable
from functools import cache
from typing import Any, TypeVar, overload
from weakref import WeakKeyDictionary

import django.db
from django.conf import settings

from common.db import aio
from common.errors import ApiError, UnavailableError
from common.ipc.link import RpcClient
from orders import selectors
from orders.model.commands import (
    Answer,
    Disputed,
    ForAccount,
    FundsQuery,
    Outcome,
    Recheck,
    Recover,
    Report,
    Request,
    RmsStatus,
    StatusQuery,
    WithdrawableFunds,
)
from orders.model.numbering import partition_of
from orders.transport import Dial

Result = TypeVar("Result")

# The official clients give up after 7 s. Under a stepped clock, a slow machine must not change an answer.
ANSWER_TIMEOUT_S = 60 if settings.STEPPED_CLOCK else 5.5
RETRY_S = 0.1
PATIENCE_S = 0.25


class OutcomeUnknownError(ApiError):
    status = 504
    error_type = "NetworkException"

    def __init__(self, key: str) -> None:
        advice = f"Check the order book, or send it again with `idempotency_key` {key}."
        message = f"We do not know yet whether this took effect. {advice}"
        super().__init__("OUTCOME_UNKNOWN", message, data={"idempotency_key": key})


@overload
async def ask(request: Request | Recover) -> Outcome: ...
@overload
async def ask(request: StatusQuery) -> RmsStatus: ...
@overload
async def ask(request: FundsQuery) -> WithdrawableFunds: ...
@overload
async def ask(request: Report | Recheck | Disputed) -> None: ...
async def ask(request: ForAccount | StatusQuery) -> Any:
    """Sends a command, retrying under its key. A request that may have arrived is never reported as failed."""
    owners, partition = _owners(), partition_of(request.client_id)
    deadline, may_have_arrived = time.monotonic() + ANSWER_TIMEOUT_S, False
    try:
        if link := owners.link_to(partition):
            may_have_arrived = True
            try:
                return await link.call(request)  # `Owners` times this out
            except ConnectionError:
                pass
        async with asyncio.timeout(deadline - time.monotonic()):
            while True:
                while not (link := owners.link_to(partition)):
                    await owners.next_look()
                may_have_arrived = True
                with contextlib.suppress(ConnectionError):
                    return await link.call(request)
    except TimeoutError:
        if not may_have_arrived or not isinstance(request, Request):
            raise UnavailableError(
                "RMS_UNAVAILABLE", "The order system cannot be reached. This request changed nothing."
            ) from None
        raise OutcomeUnknownError(request.key) from None


def status_query_for(partition: int) -> StatusQuery:
    names = (f"ENQUIRY{number}" for number in itertools.count())
    return StatusQuery(next(name for name in names if partition_of(name) == partition))


async def rms_statuses() -> list[RmsStatus]:
    """Returns the status of every RMS process, or raises: none of them can speak for another's partitions."""
    owners = await aio.in_thread(selectors.owners)
    wanted = {address: partition for partition, address in owners.items()}.values() or [0]
    return [await ask(status_query_for(partition)) for partition in wanted]


class Owners:
    """A link to each partition's owner. Postgres is asked who that is only when a link is missing or silent."""

    def __init__(self) -> None:
        self._links: dict[int, RpcClient[Any]] = {}
        self._by_address: dict[str, Dial[RpcClient[Any]]] = {}
        self._looking: asyncio.Task[None] | None = None
        self._looked_at = 0.0
        self._watching = asyncio.create_task(self._watch())

    def link_to(self, partition: int) -> RpcClient[Any] | None:
        link = self._links.get(partition)
        return link if link is not None and link.is_open else None

    def next_look(self) -> asyncio.Future[None]:
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._look())
        return asyncio.shield(self._looking)

    async def _look(self) -> None:
        await asyncio.sleep(self._looked_at + RETRY_S - time.monotonic())
        self._looked_at = time.monotonic()
        try:
            addresses = await aio.in_thread(selectors.owners)
        except django.db.Error:
            return
        for address in self._by_address.keys() - addresses.values():
            self._by_address.pop(address).close()
        for address in set(addresses.values()):
            if address not in self._by_address or self._by_address[address].is_over:
                self._by_address[address] = Dial(address, RpcClient(Answer | None))
        self._links = {partition: self._by_address[address].link for partition, address in addresses.items()}
        if opening := [dial.opening for dial in self._by_address.values()]:
            await asyncio.wait(opening, timeout=RETRY_S)

    async def _watch(self) -> None:
        """Times out calls and looks for a new owner. A frozen one keeps its socket open, so only silence shows it."""
        marks: deque[dict[RpcClient[Any], int]] = deque([{}], maxlen=round(ANSWER_TIMEOUT_S / PATIENCE_S))
        while True:
            await asyncio.sleep(PATIENCE_S)
            if any(0 < link.oldest_call <= calls for link, calls in marks[-1].items()):
                self.next_look()
            if len(marks) == marks.maxlen:
                for link, calls in marks[0].items():
                    link.time_out(calls)
            marks.append({dial.link: dial.link.calls for dial in self._by_address.values()})


_by_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, Owners] = WeakKeyDictionary()


def _owners() -> Owners:
    loop = asyncio.get_running_loop()
    owners = _by_loop.get(loop)
    if owners is None:
        owners = _by_loop[loop] = Owners()
    return owners


def blocking(asking: Coroutine[Any, Any, Result]) -> Result:
    """Runs a coroutine from code with no event loop. A process's callers share one loop, and so its links."""
    return asyncio.run_coroutine_threadsafe(asking, _loop_of(os.getpid())).result()


def blocking_all(asking: Iterable[Awaitable[Result]]) -> list[Result]:
    """Runs coroutines together, as `blocking` runs one. `asking` is consumed on the loop, so it must make no query."""

    async def together() -> list[Result]:
        return await asyncio.gather(*asking)

    return blocking(together())


@cache
def _loop_of(process_id: int) -> asyncio.AbstractEventLoop:
    """Starts one loop for each process, because a forked worker has none of its parent's threads."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="rms client", daemon=True).start()
    return loop
