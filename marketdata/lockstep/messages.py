"""What the simulated exchange and the broker's processes say to each other to keep in step."""

import asyncio
import time
from collections.abc import Callable
from enum import StrEnum

import msgspec

# The socket on which the exchange is told which instruments somebody is looking at.
LOOKS = "looks"
# With a running clock the exchange goes on quoting what was looked at, for longer than this.
LOOK_LASTS_S = 10
_POLL_S = 0.001


class Role(StrEnum):
    FEED = "feed"
    RMS = "rms"
    GATEWAY = "gateway"
    TRIGGERS = "triggers"
    TICKER = "ticker"


class Step(msgspec.Struct, kw_only=True, omit_defaults=True):
    market_us: int
    is_held: bool  # market time stands still until the next step
    acts: bool = True  # otherwise it only takes in the time and the prices, and says what it needs
    packet: tuple[int, int] = (0, 0)  # the feed's latest run and sequence number
    written_us: int = 0  # when the batch of quotes that has that packet was written
    reports: dict[str, int] = {}  # by FIX session, the number of the exchange's next message
    sequences: dict[str, int] = {}  # by client, the number of the latest order update
    follows_postings: bool = False  # the ledger or the rates may have changed


class Progress(msgspec.Struct, kw_only=True, omit_defaults=True):
    written_us: int = 0
    has_sent: bool = False  # an order or a request has gone, or a trigger has changed, since it last acted
    reports: dict[str, int] = {}  # by synced FIX session, the number below which every report is committed
    requests: dict[str, int] = {}  # by synced FIX session, the number of the broker's next message
    sequences: dict[str, int] = {}
    tokens: list[int] = []  # whose prices it needs
    ranges: dict[int, tuple[int, int]] = {}  # by token: it needs a step as soon as the price reaches either end
    pause_s: int = 0  # while those tokens trade it needs a step this often, unless this is 0


def address(folder: str, name: str) -> str:
    return f"{folder}/lockstep-{name}.sock"


async def until(is_so: Callable[[], object], timeout_s: float = float("inf")) -> None:
    """Waits for a condition on this process's own state, which spares the order path from announcing each change."""
    deadline = time.monotonic() + timeout_s
    while not is_so() and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(_POLL_S)
