"""Takes a client's request to the RMS that owns the account, and finds the new owner when that one goes."""

import asyncio
import contextlib
import time
from typing import Any, overload
from weakref import WeakKeyDictionary

import django.db

from common import database
from common.errors import ApiError, UnavailableError
from common.wire.link import Caller, connect
from orders import selectors
from orders.commands import Answer, Enquiry, ForAccount, Outcome, Recheck, Report, Request, Situation
from orders.numbering import partition_of

# The official clients give up after 7 s.
ANSWER_TIMEOUT_S = 5.5
RETRY_S = 0.1
PATIENCE_S = 0.5


class OutcomeUnknownError(ApiError):
    status = 504
    error_type = "NetworkException"


@overload
async def ask(request: Request) -> Outcome: ...
@overload
async def ask(request: Enquiry) -> Situation: ...
@overload
async def ask(request: Report | Recheck) -> None: ...
async def ask(request: ForAccount | Enquiry) -> Any:
    """Asking again is safe, because the request has a key. Once it may have arrived, we never say that it failed."""
    owners, partition = _owners(), partition_of(request.client_id)
    may_have_arrived = False
    try:
        async with asyncio.timeout(ANSWER_TIMEOUT_S):
            while True:
                link = owners.links.get(partition)
                if link is None or not link.is_open:
                    await owners.next_look()
                    continue
                may_have_arrived = True
                with contextlib.suppress(ConnectionError):
                    return await link.call(request)
    except TimeoutError:
        if not may_have_arrived or not isinstance(request, Request):
            raise UnavailableError(
                "RMS_UNAVAILABLE", "The order system cannot be reached. This request changed nothing."
            ) from None
        raise OutcomeUnknownError(
            "OUTCOME_UNKNOWN",
            "We do not know yet whether this took effect. "
            f"Check the order book, or send it again with `idempotency_key` {request.key}.",
            data={"idempotency_key": request.key},
        ) from None


class Owners:
    """A link to each partition's owner. Postgres is asked who that is only when a link is missing or silent."""

    def __init__(self) -> None:
        self.links: dict[int, Caller[Any]] = {}
        self._by_address: dict[str, Caller[Any]] = {}
        self._looking: asyncio.Task[None] | None = None
        self._looked_at = 0.0
        self._watching = asyncio.create_task(self._watch())

    async def next_look(self) -> None:
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._look())
        await asyncio.shield(self._looking)

    async def _look(self) -> None:
        await asyncio.sleep(self._looked_at + RETRY_S - time.monotonic())
        self._looked_at = time.monotonic()
        try:
            addresses = await database.in_thread(selectors.owners)
        except django.db.Error:
            return
        for address in self._by_address.keys() - addresses.values():
            self._by_address.pop(address).close()
        for address in set(addresses.values()):
            if address not in self._by_address or not self._by_address[address].is_open:
                with contextlib.suppress(OSError):
                    self._by_address[address] = await connect(address, Caller(Answer | None))
        self.links = {
            partition: self._by_address[address]
            for partition, address in addresses.items()
            if address in self._by_address
        }

    async def _watch(self) -> None:
        """A frozen owner keeps its socket open, so only silence shows that a standby may have taken over."""
        oldest_before: set[tuple[str, int]] = set()
        while True:
            await asyncio.sleep(PATIENCE_S)
            oldest = {(address, link.oldest_call) for address, link in self._by_address.items() if link.oldest_call}
            if oldest & oldest_before:
                await self.next_look()
            oldest_before = oldest


_by_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, Owners] = WeakKeyDictionary()


def _owners() -> Owners:
    loop = asyncio.get_running_loop()
    owners = _by_loop.get(loop)
    if owners is None:
        owners = _by_loop[loop] = Owners()
    return owners
