"""Finds the command that made a batch fail, so that it is set aside and everything else goes on."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from orders.model.commands import Command, Report
from orders.model.records import Trade
from rms.engine.disputes import Disputable, digest


class UnstorableError(Exception):
    """Postgres will never accept these rows. `taken` are the batch's trades that it has stored already."""

    def __init__(self, cause: str, taken: Collection[Trade] = ()) -> None:
        super().__init__(cause)
        self.taken = taken


class ReloadError(Exception):
    """Memory is ahead of Postgres, and must be reloaded. Give the next `Server` the `suspects`."""

    def __init__(self, suspects: frozenset[str]) -> None:
        super().__init__("A batch failed.")
        self.suspects = suspects


class Failure(NamedTuple):
    error: Exception
    commands: Sequence[Command]  # of the batch
    is_alone: bool  # nothing but the one command can have caused it


class Diagnosis(NamedTuple):
    culprits: list[tuple[Disputable, str]]  # each with the cause
    suspects: frozenset[str]  # the digests of the commands that are each to get a batch of their own next time


def diagnose(failure: Failure) -> Diagnosis:
    error = failure.error
    commands = [each for each in failure.commands if isinstance(each, Disputable)]
    if isinstance(error, UnstorableError):
        taken = {(each.client_id, each.order_id, each.trade_number) for each in error.taken}
        repeated: list[tuple[Disputable, str]] = [
            (each, f"Trade {each.fill.trade_number} is booked already, to another order.")
            for each in commands
            if isinstance(each, Report)
            and each.fill
            and (each.client_id, each.order_id, each.fill.trade_number) in taken
        ]
        if repeated:
            return Diagnosis(repeated, frozenset())
    if failure.is_alone:
        verb = "stored" if isinstance(error, UnstorableError) else "applied"
        return Diagnosis([(each, f"It could not be {verb}: {error!r}") for each in commands], frozenset())
    return Diagnosis([], frozenset(map(digest, commands)))
