"""Delivers one engine's packets in order, and recovers those that are missing."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from prometheus_client import Counter

from common.ipc import link
from marketdata.feed.arbiter import Arbiter
from marketdata.feed.packets import Packet, RecoveryAnswer, RecoveryRequest

logger = logging.getLogger(__name__)

GRACE_S = 0.05
RETRY_S = 0.25
RECOVERY_TIMEOUT_S = 10.0

_REPAIRS = Counter("kite_feed_gaps", "Requests to the exchange for packets that both lines lost")


class EngineFeed:
    """One engine's feed. `address` is where it serves recovery requests."""

    def __init__(self, address: str, arbiter: Arbiter, deliver: Callable[[list[Packet]], None]) -> None:
        self.arbiter = arbiter
        self.current_at = -float("inf")  # when, by `time.monotonic`, nothing was last known to be missing
        self._address = address
        self._deliver = deliver

    def receive(self, packet: Packet) -> None:
        self._take(self.arbiter.receive(packet))
        if not packet.messages and (packet.run, packet.seq) == self.arbiter.place:
            self.current_at = time.monotonic()

    async def repair(self) -> None:
        is_failing = False
        while True:
            # The pause gives the other line its chance to fill a gap.
            await asyncio.sleep(RETRY_S if is_failing else GRACE_S)
            if (request := self.arbiter.wanted()) is None:
                continue
            try:
                answer = await self._ask(request)
            except OSError as error:
                if not is_failing:
                    logger.warning("Waiting for the exchange's feed recovery at %s: %r", self._address, error)
                is_failing = True
            else:
                is_failing = False
                _REPAIRS.inc(self.arbiter.has_joined)
                self._take(self.arbiter.recover(request, answer))

    def _take(self, due: list[Packet]) -> None:
        if due:
            self.current_at = time.monotonic()
            self._deliver(due)

    async def _ask(self, request: RecoveryRequest) -> RecoveryAnswer:
        caller = link.RpcClient[RecoveryAnswer](RecoveryAnswer)
        with contextlib.closing(caller):
            async with asyncio.timeout(RECOVERY_TIMEOUT_S):
                await link.connect(self._address, caller)
                return await caller.call(request)
