"""An event loop heartbeat, by which another thread can tell that the loop is stuck."""

import asyncio
import time

STUCK_AFTER_S = 30

_beat_at: float | None = None


async def beat() -> None:
    """Records a heartbeat. A loop that has called this once must keep calling it, or it counts as stuck."""
    global _beat_at  # noqa: PLW0603
    _beat_at = time.monotonic()


async def keep_beating() -> None:
    while True:
        await beat()
        await asyncio.sleep(1)


def is_stuck() -> bool:
    return _beat_at is not None and time.monotonic() > _beat_at + STUCK_AFTER_S
