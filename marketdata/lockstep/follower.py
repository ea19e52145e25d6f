"""A process's end of the lockstep: it answers the exchange's steps, and says which instruments it is looking at."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Collection

from django.conf import settings
from redis import RedisError

from common.ipc import link
from common.process import until_one_ends
from marketdata.lockstep.messages import LOOK_LASTS_S, LOOKS, Progress, Role, Step, address

RETRY_S = 0.1
# A running clock's prices will come anyway, so a reader does not wait long for them.
RUNNING_PATIENCE_S, STEPPED_PATIENCE_S = 0.5, 30


class _Steps(link.Link[tuple[int, Step]]):
    def __init__(self) -> None:
        super().__init__(tuple[int, Step])
        self.received: asyncio.Queue[tuple[int, Step]] = asyncio.Queue()
        self.has_closed = asyncio.Event()

    def receive(self, message: tuple[int, Step]) -> None:
        self.received.put_nowait(message)

    def closed(self) -> None:
        self.has_closed.set()


class Follower:
    def __init__(self, role: Role) -> None:
        self.is_held = False
        self._role = role

    async def follow(self, take: Callable[[Step], Awaitable[Progress]]) -> None:
        """Answers each step with what `take` returns, for ever."""
        if not settings.LOCKSTEP_DIR:
            await asyncio.Event().wait()
        while True:
            with contextlib.closing(_Steps()) as steps, contextlib.suppress(OSError, RedisError):
                await link.connect(address(settings.LOCKSTEP_DIR, self._role), steps)
                await until_one_ends(self._answer(steps, take), steps.has_closed.wait())
            self.is_held = False
            await asyncio.sleep(RETRY_S)

    async def _answer(self, steps: _Steps, take: Callable[[Step], Awaitable[Progress]]) -> None:
        while True:
            number, step = await steps.received.get()
            self.is_held = step.is_held
            steps.send((number, await take(step)))
            steps.flush()


class _Looks:
    """Asks the exchange for current quotes, which it works out only for the instruments that somebody wants."""

    def __init__(self) -> None:
        self._recent: set[int] = set()
        self._lapse_at = 0.0

    async def look(self, tokens: Collection[int]) -> int:
        """Returns once Redis has their quotes, with the `written_us` of that batch, or 0 if there was none."""
        return await self._ask(wanted) if (wanted := self._wanted(tokens)) else 0

    def look_blocking(self, tokens: Collection[int]) -> None:
        if wanted := self._wanted(tokens):
            asyncio.run(self._ask(wanted))

    def _wanted(self, tokens: Collection[int]) -> Collection[int]:
        if not settings.QUOTES_ON_DEMAND:
            return ()
        if settings.STEPPED_CLOCK:
            return tokens
        if (now := time.monotonic()) > self._lapse_at:
            self._recent, self._lapse_at = set(), now + LOOK_LASTS_S
        wanted = set(tokens) - self._recent
        self._recent |= wanted
        return wanted

    async def _ask(self, tokens: Collection[int]) -> int:
        with contextlib.closing(link.RpcClient[int](int)) as exchange, contextlib.suppress(OSError):
            async with asyncio.timeout(STEPPED_PATIENCE_S if settings.STEPPED_CLOCK else RUNNING_PATIENCE_S):
                await link.connect(address(settings.LOCKSTEP_DIR, LOOKS), exchange)
                return await exchange.call(list(tokens))
        return 0


_looks = _Looks()
look, look_blocking = _looks.look, _looks.look_blocking
