"""Sharing one round trip between the requests that want it together. A call to Redis costs more than a read's rest."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

Question = TypeVar("Question", bound=Hashable)
Answers = TypeVar("Answers")


class Rounds(Generic[Question, Answers]):
    """One round is under way at a time, and questions gather for the next.

    Nobody joins a round that has begun, so an answer is never older than its question.
    """

    def __init__(self, fetch: Callable[[set[Question]], Awaitable[Answers]]) -> None:
        self._fetch = fetch
        self._gathering: dict[asyncio.AbstractEventLoop, tuple[set[Question], list[asyncio.Future[Answers]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def ask(self, question: Question) -> asyncio.Future[Answers]:
        """Gives all that `fetch` returned for the round, or raises what it raised."""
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
