"""Tells when the runner has read, and acted on, everything that the program has sent."""

import asyncio
import selectors


class IdleSelector(selectors.DefaultSelector):
    """An event loop's selector. A loop has nothing left to do exactly when it would block here."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: list[asyncio.Future[None]] = []

    def idle(self) -> asyncio.Future[None]:
        self._waiting.append(future := asyncio.get_running_loop().create_future())
        return future

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout == 0 or not self._waiting:
            return super().select(timeout)
        if not (events := super().select(0)):
            waiting, self._waiting = self._waiting, []
            for future in waiting:
                if not future.done():
                    future.set_result(None)
        return events
