"""Scenarios: days whose prices are steered, or on which the broker's lines fail. Each is a small TOML file."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, time
from importlib.resources import files
from itertools import count, islice
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from common.clock import SECOND_US
from marketdata.calendar import Calendar
from marketdata.hours import moment_us
from sandbox.market_model.assets import NIFTY, VIX
from sandbox.market_model.chain import weekly_expiries
from sandbox.market_model.courses import Course
from sandbox.market_model.errors import ModelError
from sandbox.market_model.sessions import Floats, Sessions

MAX_BYTES = 64 * 1024
_EARLIEST = time(9)
_BUILT_IN = files(__package__) / "scenarios"

ClockTime = Annotated[str, Meta(pattern=r"^([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?\Z")]
DayNumber = Annotated[int, Meta(ge=1, le=1000)]


class Move(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    day: DayNumber | Literal["expiry"] = 1  # the trading day, or NIFTY's first expiry
    days: Annotated[int, Meta(ge=1, le=250)] = 1  # how many days, or expiries, in a row
    symbol: Annotated[str, Meta(min_length=1)] = NIFTY
    percent: dict[ClockTime, Annotated[float, Meta(ge=-90, le=100)]] = {}  # from the previous close
    vix: dict[ClockTime, Annotated[float, Meta(ge=5, le=150)]] = {}
    noise: Annotated[float, Meta(ge=0, le=10)] = 1.0
    pin: Annotated[float, Meta(ge=0, le=1e6)] = 0.0

    def __post_init__(self) -> None:
        _refuse_night_times(*self.percent, *self.vix)
        if not (self.percent or self.vix or self.pin or self.noise != 1):
            raise ValueError("a move needs `percent`, `vix`, `noise` or `pin`")


class LineFault(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """One of the exchange's faults, switched on for a while."""

    kind: str
    at: ClockTime
    until: ClockTime
    day: DayNumber = 1
    options: dict[str, Any] = {}

    def __post_init__(self) -> None:
        _refuse_night_times(self.at, self.until)
        if _clock(self.until) <= _clock(self.at):
            raise ValueError("`until` must be later than `at`")


class Scenario(msgspec.Struct, forbid_unknown_fields=True, frozen=True, rename={"moves": "move", "faults": "fault"}):
    description: str = ""
    moves: Annotated[list[Move], Meta(max_length=100)] = []
    faults: list[LineFault] = []

    def courses(self, calendar: Calendar, sessions_of: Callable[[str], Sessions]) -> dict[str, dict[int, Course]]:
        """By asset and row."""
        found: dict[str, dict[int, Course]] = defaultdict(dict)

        def add(name: str, course: Course) -> None:
            if found[name].setdefault(row, course) is not course:
                raise ModelError(f"The scenario moves {name} twice on day {number + 1}. Join the two moves.")

        for move in self.moves:
            sessions = sessions_of(move.symbol)
            for number in islice(_numbers(move, calendar, sessions), move.days):
                row = sessions.session(number).row
                if move.percent or move.pin or move.noise != 1:
                    offsets, percents = _points(move.percent, sessions, number)
                    add(move.symbol, Course(offsets, np.log1p(percents / 100), True, move.noise, pin=move.pin))
                if move.vix:
                    offsets, levels = _points(move.vix, sessions, number)
                    add(VIX, Course(offsets, np.log(levels)))
        return dict(found)


def names() -> list[str]:
    return sorted(each.name.removesuffix(".toml") for each in _BUILT_IN.iterdir())


def load(name_or_path: str) -> Scenario:
    """Reads a built-in scenario, or a TOML file."""
    name = name_or_path.lower().replace("_", "-").replace(" ", "-")
    source = _BUILT_IN / f"{name}.toml" if name in names() else Path(name_or_path)
    try:
        if not source.is_file():
            raise ModelError(
                f"There is no scenario {name_or_path!r}. Give a TOML file, or one of {', '.join(names())}."
            )
        with source.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ModelError(f"The scenario {name_or_path} is longer than {MAX_BYTES // 1024} KB.")
        found = msgspec.toml.decode(content.decode("utf-8-sig"), type=Scenario)
    except UnicodeError:
        raise ModelError(f"The scenario {name_or_path} is not UTF-8 text.") from None
    except (OSError, RecursionError, msgspec.DecodeError) as error:
        raise ModelError(f"The scenario {name_or_path} cannot be read: {error}.") from None
    if not (found.moves or found.faults):
        raise ModelError(f"The scenario {name_or_path} has no `[[move]]` and no `[[fault]]`.")
    return found


def second_of(day: date, clock: str) -> int:
    return moment_us(day, _clock(clock)) // SECOND_US


def _clock(text: str) -> time:
    return time.fromisoformat(f"0{text}" if text[1] == ":" else text)


def _refuse_night_times(*clocks: str) -> None:
    if early := [clock for clock in clocks if _clock(clock) < _EARLIEST]:
        raise ValueError(f"no market trades at {early[0]}: write times by the 24-hour clock")


def _numbers(move: Move, calendar: Calendar, sessions: Sessions) -> Iterator[int]:
    if isinstance(move.day, int):
        return count(move.day - 1)
    return map(sessions.number, weekly_expiries("NFO", sessions.day(0), calendar))


def _points(values: dict[str, float], sessions: Sessions, number: int) -> tuple[Floats, Floats]:
    """The offsets and values of a table by time. A time outside the session counts as its open or its close."""
    session, day = sessions.session(number), sessions.day(number)
    points = {
        min(max(second_of(day, clock) - session.open_s, 0), session.length_s): values[clock]
        for clock in sorted(values, key=_clock)
    }
    return np.array(list(points), float), np.array(list(points.values()), float)
