"""Queries every RMS process concurrently, and notes the partitions that did not answer."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Generic, NamedTuple, TypeVar

from common.errors import ApiError
from console.blocks import Notice
from orders import client, selectors
from orders.model.commands import Enquiry, Exposure, Marks, Scope, Stocktake, Survey

PATIENCE_S = 2

Answer = TypeVar("Answer")


class Heard(NamedTuple, Generic[Answer]):
    answers: list[Answer]
    silent: list[int]  # partitions

    @property
    def warnings(self) -> list[Notice]:
        if not self.answers:
            return [Notice("No RMS is answering.", "bad")]
        text = f"The RMS of partitions {', '.join(map(str, self.silent))} is not answering. Its clients are left out."
        return [Notice(text, "bad")] if self.silent else []


def marks() -> Heard[Marks]:
    return _of_each(lambda asker: _ask(Survey(asker)))


def exposures(scope: Scope, only: list[str]) -> Heard[list[Exposure]]:
    async def count(asker: str) -> list[Exposure]:
        stock = await _ask(Stocktake(asker, scope, only))
        found: list[Exposure] = stock.exposures
        while stock.next_start:
            stock = await _ask(Stocktake(asker, scope, only, stock.next_start))
            found += stock.exposures
        return found

    return _of_each(count)


async def _ask(question: Enquiry) -> Any:
    async with asyncio.timeout(PATIENCE_S):
        return await client.ask(question)


def _of_each(ask: Callable[[str], Awaitable[Answer]]) -> Heard[Answer]:
    """Calls `ask` once for each RMS process, with a client id that routes to that process."""
    heard, partitions = Heard[Answer]([], []), dict[str, list[int]]()
    for partition, address in sorted(selectors.owners().items()):
        partitions.setdefault(address, []).append(partition)

    async def hear(owned: list[int]) -> None:
        try:
            heard.answers.append(await ask(client.enquiry_for(owned[0]).client_id))
        except (ApiError, TimeoutError):
            heard.silent.extend(owned)

    async def hear_all() -> None:
        await asyncio.gather(*map(hear, partitions.values()))

    client.blocking(hear_all())
    return heard
