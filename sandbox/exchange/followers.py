"""The links to the broker's processes that keep in step with the exchange. `marketdata.lockstep` is their end."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from common.ipc import link
from marketdata.lockstep.messages import LOOKS, Progress, Role, Step, address, until

UNNEEDED_PATIENCE_S = 10

Look = Callable[[list[int]], Awaitable[int]]


class _Follower(link.RpcClient[Progress]):
    def __init__(self, connected: list["_Follower"], on_join: Callable[[], None]) -> None:
        super().__init__(Progress)
        self._connected, self._on_join = connected, on_join

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._connected.append(self)
        self._on_join()

    def closed(self) -> None:
        self._connected.remove(self)
        super().closed()

    async def take(self, step: Step, patience_s: float | None) -> Progress | None:
        """Returns its progress, or None if it has gone or is too slow."""
        answer = self.call(step)
        self.flush()
        try:
            async with asyncio.timeout(patience_s):
                return await answer
        except OSError:
            return None
        finally:
            if answer.cancelled():
                self.close()  # so that it gives the step up, and joins again


class _Looker(link.Link[tuple[int, list[int]]]):
    def __init__(self, look: Look, tasks: set[asyncio.Task[None]]) -> None:
        super().__init__(tuple[int, list[int]])
        self._look, self._tasks = look, tasks

    def receive(self, message: tuple[int, list[int]]) -> None:
        self._tasks.add(task := asyncio.create_task(self._answer(*message)))
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, number: int, tokens: list[int]) -> None:
        with contextlib.closing(self):
            self.send((number, await self._look(tokens)))
            self.flush()


class Followers:
    def __init__(self, folder: str, *, are_needed: bool) -> None:
        """If they `are_needed`, a step waits for a process that is missing. Otherwise it goes on without it."""
        self.awaited = Role.FEED  # the latest to be given a step
        self._folder = folder
        self._are_needed = are_needed and bool(folder)
        self._connected: dict[Role, list[_Follower]] = {role: [] for role in Role}
        self._looks: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def listening(self, on_join: Callable[[], None], look: Look) -> AsyncIterator[None]:
        with contextlib.ExitStack() as stack:
            if self._folder:
                for role, connected in self._connected.items():
                    server = await link.listen(address(self._folder, role), partial(_Follower, connected, on_join))
                    stack.callback(server.close)
                server = await link.listen(address(self._folder, LOOKS), partial(_Looker, look, self._looks))
                stack.callback(server.close)
            yield

    async def step(self, role: Role, step: Step) -> list[Progress]:
        """Gives a step to every process in a role, and returns their answers. Only a ticker may be missing."""
        connected, is_needed = self._connected[role], self._are_needed and role is not Role.TICKER
        patience_s = None if self._are_needed else UNNEEDED_PATIENCE_S
        while True:
            self.awaited = role
            # A link that is closing fails at once, and leaves the list only when the loop gets a turn.
            await until(lambda: any(each.is_open for each in connected) or not is_needed)
            answers = [answer for follower in list(connected) if (answer := await follower.take(step, patience_s))]
            if answers or not is_needed:
                return answers
