"""Deterministic simulation: the real RMS core, gateway rules and exchange in one process, on a seeded clock.

Only what lies between them is pretended: sockets, FIX's session layer, Postgres, and crashes. A seed always plays
out the same way, so any failure can be replayed.
"""


class ViolationError(Exception):
    """An invariant does not hold."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise ViolationError(what)
