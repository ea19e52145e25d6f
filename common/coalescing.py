"""Batches concurrent requests into one round trip. A Redis call costs more than all the rest of a read."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

Question = TypeVar("Question", bound=Hashable)
Answers = TypeVar("Answers")


class RequestCoalescer(Generic[Question, Answers]):
    """Runs one fetch at a time, and collects the requests for the next.

    A request that arrives during a fetch waits for the next, so it never gets data older than itself.
    """

    def __init__(self, fetch: Callable[[set[Question]], Awaitable[Answers]]) -> None:
        self._fetch = fetch
        self._gathering: dict[asyncio.AbstractEventLoop, tuple[set[Question], list[asyncio.Future[Answers]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def ask(self, question: Question) -> asyncio.Future[Answers]:
        """Joins the next fetch. The future gets the result of the whole batch, or its exception."""
        loop = asyncio.get_running_loop()
        gathering = self._gathering.get(loop)
        if gathering is None:
            gathering = self._gathering[loop] = set(), []
            self._tasks.add(task := loop.create_task(self._run(loop), context=contextvars.Context()))
            task.add_done_callback(self._tasks.discard)
        future: asyncio.Future[Answers] = loop.create_future()
        gathering[0].add(question)
        gathering[1].append(future)
        return future

    async def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            while self._gathering[loop][1]:
                (questions, waiting), self._gathering[loop] = self._gathering[loop], (set(), [])
                try:
                    answers = await self._fetch(questions)
                except Exception as error:
                    for future in waiting:
                        if not future.done():
                            future.set_exception(error)
                else:
                    for future in waiting:
                        if not future.done():
                            future.set_result(answers)
        finally:
            del self._gathering[loop]
