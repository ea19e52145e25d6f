"""What a process's sockets share: the market, the flush, and the subscription to account messages."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable

import msgspec
from redis import RedisError

from common.errors import UnavailableError
from marketdata.prices import PriceBoard
from marketdata.subscription import PATIENCE_S, RETRY_S, subscribed
from marketdata.ticker import account_messages
from marketdata.ticker.outlet import Close, Outlet
from marketdata.ticker.watches import Watches

logger = logging.getLogger(__name__)

FLUSH_S = 0.25

_decode_messages = msgspec.msgpack.Decoder(account_messages.AccountMessages).decode
_hubs: dict[asyncio.AbstractEventLoop, "Hub"] = {}


def running_hub() -> "Hub":
    """Started by the first socket, because Daphne has no lifespan events."""
    loop = asyncio.get_running_loop()
    if loop not in _hubs:
        _hubs[loop] = Hub()
    return _hubs[loop]


class Hub:
    def __init__(self) -> None:
        self._changed: set[int] = set()
        board = PriceBoard(self._changed.update)
        self.watches = Watches(board.get)
        self._outlets: dict[str, set[Outlet]] = {}
        self._is_relaying = asyncio.Event()
        self._tasks = [asyncio.create_task(_keep_running(job)) for job in (board.follow, self._flush, self._relay)]

    async def join(self, client_id: str, outlet: Outlet) -> None:
        """From its return, the outlet gets every message for the client, or is closed."""
        if not self._is_relaying.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._is_relaying.wait(), PATIENCE_S)
        if not self._is_relaying.is_set():
            raise UnavailableError("SERVICE_UNAVAILABLE", "Order updates are unavailable for a moment. Try again.")
        self._outlets.setdefault(client_id, set()).add(outlet)

    def leave(self, client_id: str, outlet: Outlet) -> None:
        self.watches.forget(outlet)
        outlets = self._outlets.get(client_id, set())
        outlets.discard(outlet)
        if not outlets:
            self._outlets.pop(client_id, None)

    async def _flush(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_S)
            self.watches.distribute(self._changed)
            self._changed.clear()
            now = time.monotonic()
            for outlets in self._outlets.values():
                for outlet in outlets:
                    if outlet.is_closing:
                        self.watches.forget(outlet)
                    else:
                        outlet.flush(now)

    async def _relay(self) -> None:
        try:
            async with subscribed(account_messages.channel()) as publications:
                self._is_relaying.set()
                async for publication in publications:
                    for client_id, text in _decode_messages(publication):
                        for outlet in self._outlets.get(client_id, ()):
                            outlet.send_text(text.decode())
        except RedisError as error:
            if self._is_relaying.is_set():
                logger.warning("Closing every socket, as account messages may have been missed: %s", error)
        finally:
            self._is_relaying.clear()
            for outlets in self._outlets.values():
                for outlet in outlets:
                    outlet.close(Close.UNAVAILABLE, "Order updates were cut off. Reconnect, then fetch your orders.")


async def _keep_running(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await job()
        except Exception:
            logger.exception("Restarting a part of the ticker")
        await asyncio.sleep(RETRY_S)
