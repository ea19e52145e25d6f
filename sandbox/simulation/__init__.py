"""Deterministic simulation: the real RMS, gateway rules, exchange and end of day in one process, on a seeded clock.

Only what lies between them is faked: sockets, FIX's session layer, Postgres, Redis and crashes. A seed always plays out
the same way, so any failure can be replayed. `docs/contributing/simulation.md` describes it.
"""


class ViolationError(Exception):
    """An invariant does not hold."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise ViolationError(what)
