"""Records the drill's faults, samples and check results."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

PRICES_RETURN_S = 10


class Check(NamedTuple):
    what: str
    measured: str
    holds: bool


class Sample(NamedTuple):
    at: float
    queued: int
    in_flight: int
    unknown: int


@dataclass
class DrillLog:
    judges_speed: bool = True
    started_at: float = field(default_factory=time.monotonic)
    checks: list[Check] = field(default_factory=list)
    faults: list[tuple[float, str]] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    sampled_since: float = 0
    silences: list[tuple[float, float]] = field(default_factory=list)  # when the RMS may rightly lack prices

    def say(self, text: str) -> None:
        print(f"{time.monotonic() - self.started_at:4.0f} s  {text}", flush=True)

    def fault(self, name: str) -> None:
        self.faults.append((time.monotonic(), name))
        self.say(f"fault {len(self.faults)}: {name}")

    @contextlib.contextmanager
    def silencing_prices(self, *, does: bool = True) -> Iterator[None]:
        began_at = time.monotonic()
        yield
        if does:
            self.silences.append((began_at, time.monotonic() + PRICES_RETURN_S))

    def check(self, what: str, measured: object, holds: object) -> None:
        self.checks.append(Check(what, str(measured), bool(holds)))
        self.say(f"{'ok    ' if holds else 'FAILED'} {what}: {measured}")

    def check_speed(self, what: str, measured: object, holds: object) -> None:
        if self.judges_speed:
            self.check(what, measured, holds)
        else:
            self.say(f"noted  {what}: {measured}")


def percentile(values: Iterable[float], percent: float) -> float:
    """A percentile, or infinity if there are no values, so that no check passes without evidence."""
    ordered = sorted(values) or [float("inf")]
    return ordered[min(len(ordered) - 1, int(len(ordered) * percent / 100))]
