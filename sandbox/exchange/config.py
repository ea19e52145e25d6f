"""The exchange's configuration file, which `python -m sandbox.exchange CONFIG.json` reads."""

import zlib
from datetime import date
from typing import Annotated, Literal

import msgspec

COMP_ID = "EXCHANGE"
LOOPBACK = "127.0.0.1"

Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]
Code = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]{1,32}\Z")]
Secret = Annotated[str, msgspec.Meta(min_length=1)]
Clock = Literal["simulated", "stepped", "real"]
FeedLine = Annotated[str, msgspec.Meta(pattern=r"^127(\.\d{1,3}){3}:\d{1,5}\Z")]


class Session(msgspec.Struct, forbid_unknown_fields=True):
    comp_id: Code
    password: Secret
    member: Code
    drop_copy: bool = False
    throttle_per_s: Annotated[int, msgspec.Meta(ge=1)] = 20_000
    fills_only: bool = False  # for a drop copy
    needs_origin: bool = False  # otherwise only a request that gives its origin has it and its algo id checked
    algo_ids: list[str] | None = None  # those registered; None takes any


class Config(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    folder: str
    fix_port: Port
    control_port: Port
    control_token: Secret
    recovery_port: Port
    feed_lines: Annotated[list[FeedLine], msgspec.Meta(min_length=2, max_length=2)]
    sessions: Annotated[list[Session], msgspec.Meta(min_length=1)]
    still: bool = False
    clock: Clock = "simulated"
    steady: bool = False  # the simulated traders make books, but prices move only when told
    scenario: str = ""
    data: str = ""  # a folder of recordings
    seed: int = 1
    first_day: date | None = None  # of a new folder; by default the latest trading day
    engine: Annotated[int, msgspec.Meta(ge=0)] = 0
    engines: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1
    journal_keep_mb: Annotated[int, msgspec.Meta(ge=0)] = 128
    lockstep_folder: str = ""  # for the sockets on which the broker's processes keep in step
    catch_up_url: Annotated[str, msgspec.Meta(pattern=r"^(http://127\.0\.0\.1:\d{1,5}/\S*)?\Z")] = ""  # the broker's

    @property
    def has_model(self) -> bool:
        return not (self.still or self.steady)

    def __post_init__(self) -> None:
        if self.still and self.steady:
            raise ValueError("a market is `still` or `steady`, and not both")
        if (self.scenario or self.data) and not self.has_model:
            raise ValueError("a `scenario` or `data` moves prices, so the market cannot be `still` or `steady`")
        if self.engine >= self.engines:
            raise ValueError("`engine` counts from 0, so it must be less than `engines`")
        if len({session.comp_id for session in self.sessions}) < len(self.sessions):
            raise ValueError("each session needs a `comp_id` of its own")


def engine_of(family: str, engines: int) -> int:
    """The engine that lists a share or an index, on every venue, and the derivatives on it."""
    return zlib.crc32(family.encode()) % engines
