"""An order's states, the legal transitions between them, and what Kite calls each."""

from enum import StrEnum


class State(StrEnum):
    RECEIVED = "RECEIVED"
    AMO_QUEUED = "AMO_QUEUED"  # margin is held, and it waits for the market to open
    PLANNED = "PLANNED"  # it holds nothing, and waits for the earlier steps of its plan
    VALIDATED = "VALIDATED"  # margin is held, and it waits for room on a line
    SENT = "SENT"  # committed before the bytes leave
    UNKNOWN = "UNKNOWN"  # sent, and unanswered for too long
    OPEN = "OPEN"
    MODIFY_PENDING = "MODIFY_PENDING"
    CANCEL_PENDING = "CANCEL_PENDING"
    COMPLETE = "COMPLETE"
    CANCELLED = "CANCELLED"
    REJECTED = "REJECTED"
    NOT_PLACED = "NOT_PLACED"  # the exchange says that it never received it


class Event(StrEnum):
    """What happened to an order. Each is one audit row and one update to the client."""

    PLACED = "PLACED"
    RELEASED = "RELEASED"  # an after-market order, or a planned one whose turn has come, was checked again
    DEFERRED = "DEFERRED"  # a planned order waits for another reason than it did
    REDUCED = "REDUCED"  # a planned order, because an earlier step did not wholly fill
    ROUTED = "ROUTED"  # a request that had to wait has gone to a line
    EXPIRED_IN_QUEUE = "EXPIRED_IN_QUEUE"
    UNANSWERED = "UNANSWERED"
    ACCEPTED = "ACCEPTED"
    TRIGGERED = "TRIGGERED"
    STOP_CHANGED = "STOP_CHANGED"  # a cover order's stop leg has another quantity or trigger to move to
    FILLED = "FILLED"
    FILL_AWAITED = "FILL_AWAITED"  # the exchange counts more filled than it has reported
    MODIFY_ASKED = "MODIFY_ASKED"
    MODIFIED = "MODIFIED"
    CANCEL_ASKED = "CANCEL_ASKED"
    REQUEST_FAILED = "REQUEST_FAILED"  # a modify or cancel had no effect
    ENDED = "ENDED"
    CORRECTED = "CORRECTED"  # reconciliation found something that the exchange's reports had not told us
    SURFACED = "SURFACED"  # found at the exchange after all
    RECOVERED = "RECOVERED"  # it was sent after the backup that has been restored


FINAL = frozenset({State.COMPLETE, State.CANCELLED, State.REJECTED, State.NOT_PLACED})
UNSENT = frozenset({State.AMO_QUEUED, State.PLANNED, State.VALIDATED})
UNACKNOWLEDGED = frozenset({State.SENT, State.UNKNOWN})
CHANGE_PENDING = frozenset({State.MODIFY_PENDING, State.CANCEL_PENDING})

# A fill may come before the acknowledgement, so an order can end from any state in which the exchange may have it.
_ENDINGS = {State.COMPLETE, State.CANCELLED, State.REJECTED}

# An event may also leave the state as it is: a part fill does, and so does a fill that arrives after the cancel.
TRANSITIONS: dict[State, set[State]] = {
    State.RECEIVED: {State.AMO_QUEUED, State.PLANNED, State.VALIDATED, State.SENT, State.REJECTED},
    State.PLANNED: {State.VALIDATED, State.SENT, State.CANCELLED, State.REJECTED},
    State.AMO_QUEUED: {State.SENT, State.CANCELLED, State.REJECTED},
    State.VALIDATED: {State.SENT, State.CANCELLED, State.REJECTED},
    State.SENT: {State.UNKNOWN, State.OPEN, State.NOT_PLACED, *_ENDINGS},
    State.UNKNOWN: {State.OPEN, State.NOT_PLACED, *_ENDINGS},
    State.OPEN: {State.MODIFY_PENDING, State.CANCEL_PENDING, *_ENDINGS},
    State.MODIFY_PENDING: {State.OPEN, State.CANCEL_PENDING, *_ENDINGS},
    State.CANCEL_PENDING: {State.OPEN, *_ENDINGS},
    State.COMPLETE: set(),
    State.CANCELLED: {State.COMPLETE},  # by fills that were missed until it had expired
    State.REJECTED: set(),
    # The exchange is the authority, even when it contradicts itself.
    State.NOT_PLACED: {State.OPEN, *_ENDINGS},
}

KITE_STATUS = {
    State.RECEIVED: "PUT ORDER REQ RECEIVED",
    State.AMO_QUEUED: "AMO REQ RECEIVED",
    State.PLANNED: "VALIDATION PENDING",
    State.VALIDATED: "VALIDATION PENDING",
    State.SENT: "OPEN PENDING",
    State.UNKNOWN: "OPEN PENDING",
    State.OPEN: "OPEN",
    State.MODIFY_PENDING: "MODIFY PENDING",
    State.CANCEL_PENDING: "CANCEL PENDING",
    State.COMPLETE: "COMPLETE",
    State.CANCELLED: "CANCELLED",
    State.REJECTED: "REJECTED",
    State.NOT_PLACED: "REJECTED",
}


class IllegalTransitionError(Exception):
    """An order was asked to make an illegal transition. This is a bug, and nothing of its command is committed."""
