"""Fault injection for the exchange. Faults live outside the engine, and a restart clears them."""

import random
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any, Literal, Protocol

import msgspec

Seconds = Annotated[float, msgspec.Meta(gt=0, le=3600)]


class Timer(Protocol):
    def cancel(self) -> None: ...


class Timers(Protocol):
    """The clock and timers that faults use: an event loop's, or a simulation's."""

    def time(self) -> float: ...

    def call_later(self, delay: float, callback: Callable[..., object], *args: Any) -> Timer: ...


class Kind(StrEnum):
    REJECT_ORDER = "reject_order"
    SLOW_ACK = "slow_ack"
    DROP_BEFORE_ORDER = "drop_before_order"
    DROP_AFTER_ORDER = "drop_after_order"
    FLAPPING_LINE = "flapping_line"
    LOSE_REPORT = "lose_report"
    DUPLICATE_REPORT = "duplicate_report"
    REORDER_REPORTS = "reorder_reports"
    FILL_BEFORE_ACK = "fill_before_ack"
    FILL_BEATS_CANCEL = "fill_beats_cancel"
    UNKNOWN_THEN_FILL = "unknown_then_fill"
    FILL_ONLY_IN_DROP_COPY = "fill_only_in_drop_copy"
    FILL_ONLY_IN_TRADE_FILE = "fill_only_in_trade_file"
    PACKET_LOSS = "packet_loss"
    FROZEN_FEED = "frozen_feed"


LINE_FAULTS = (Kind.DROP_BEFORE_ORDER, Kind.DROP_AFTER_ORDER, Kind.FLAPPING_LINE)

_CHANCE = ("times", "probability", "seed")
_ORDER = (*_CHANCE, "client", "session")
_OPTIONS = {
    **dict.fromkeys(Kind, _ORDER),
    **dict.fromkeys(
        (Kind.SLOW_ACK, Kind.REORDER_REPORTS, Kind.FILL_BEFORE_ACK, Kind.UNKNOWN_THEN_FILL, *LINE_FAULTS),
        (*_ORDER, "seconds"),
    ),
    Kind.REJECT_ORDER: (*_ORDER, "text"),
    Kind.FLAPPING_LINE: (*_CHANCE, "session", "seconds", "up_seconds"),
    Kind.PACKET_LOSS: (*_CHANCE, "line"),
    Kind.FROZEN_FEED: (),
}


class Fault(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    kind: Kind
    times: Annotated[int, msgspec.Meta(ge=1)] | None = None  # by default, until it is cleared
    probability: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    seed: int | None = None  # by default, the exchange's
    seconds: Seconds = 1.0  # how long a report is held back, or a line stays down
    up_seconds: Seconds = 2.0  # how long a flapping line stays up
    client: str | None = None
    session: str | None = None
    line: Literal["A", "B"] | None = None
    text: Annotated[str, msgspec.Meta(pattern=r"^[ -~]{1,200}\Z")] = "Rejected by the exchange."

    def __post_init__(self) -> None:
        for name in msgspec.to_builtins(self):
            if name not in ("kind", *_OPTIONS[self.kind]):
                raise ValueError(f"The fault {self.kind} has no option `{name}`.")


class Faults:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.active: dict[Kind, tuple[Fault, random.Random]] = {}

    def switch_on(self, fault: Fault) -> None:
        seed = self._seed if fault.seed is None else fault.seed
        self.active[fault.kind] = fault, random.Random(f"{seed}:{fault.kind}")

    def is_on(self, kind: Kind) -> bool:
        return kind in self.active

    @property
    def silences_feed(self) -> bool:
        """Whether no packet can reach a receiver until a fault is cleared."""
        loss, _ = self.active.get(Kind.PACKET_LOSS, (None, None))
        is_total = loss is not None and loss.probability == 1 and loss.line is None and loss.times is None
        return is_total or self.is_on(Kind.FROZEN_FEED)

    def drops_line(self, client: str, session: str) -> Fault | None:
        """The fault, if any, that drops the FIX session as a new order arrives on it."""
        before = self.strikes(Kind.DROP_BEFORE_ORDER, client=client, session=session)
        return before or self.strikes(Kind.DROP_AFTER_ORDER, client=client, session=session)

    def strikes(self, kind: Kind, *, client: str = "", session: str = "", line: str = "") -> Fault | None:
        """Returns the fault if it is on, applies here and passes its probability. That uses up one of its `times`."""
        armed = self.active.get(kind)
        if armed is None:
            return None
        fault, chance = armed
        scopes = (fault.client, client), (fault.session, session), (fault.line, line)
        if any(wanted and given and wanted != given for wanted, given in scopes):
            return None
        if chance.random() >= fault.probability:
            return None
        if fault.times is not None:
            fault.times -= 1
            if not fault.times:
                self.active.pop(kind, None)
        return fault
