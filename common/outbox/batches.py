"""Sends a batch of one stream's messages, one at a time and oldest first, until one fails or the time is up."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from common.outbox.models import Message

SLOW_S = 1


class DeliveryError(Exception):
    """The receiver did not take the message."""


@dataclass
class DeliveryBatch:
    stream: str
    messages: list[Message]
    size: int  # how many were asked for
    ends: float  # a monotonic deadline; the first message is sent even if it has passed
    delivered: int = 0
    error: Exception | None = None  # raised by the first undelivered message
    is_slow: bool = False

    def send(self, handler: Callable[[Message], None]) -> "DeliveryBatch":
        try:
            for message in self._counted():
                handler(message)
        except Exception as error:
            self.error = error
        return self

    async def send_awaiting(self, handler: Callable[[Message], Awaitable[None]]) -> "DeliveryBatch":
        try:
            for message in self._counted():
                await handler(message)
        except Exception as error:
            self.error = error
        return self

    def _counted(self) -> Iterator[Message]:
        for message in self.messages:
            started = time.monotonic()
            yield message
            self.delivered += 1
            self.is_slow = time.monotonic() - started > SLOW_S
            if self.is_slow or time.monotonic() > self.ends:
                return


# Starts sending the batches of several streams. It must bound the time of each.
BatchSender = Callable[[Sequence[DeliveryBatch]], list[Future[DeliveryBatch]]]


def one_by_one(handler: Callable[[Message], None], turns: Sequence[DeliveryBatch]) -> list[Future[DeliveryBatch]]:
    futures = [Future[DeliveryBatch]() for _ in turns]
    for future, turn in zip(futures, turns, strict=True):
        future.set_result(turn.send(handler))
    return futures
