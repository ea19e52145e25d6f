"""Delivering streams in order. All state is in Postgres, so a lost task or a killed worker only delays a message."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import connection
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from common.outbox.models import Message, State

logger = logging.getLogger(__name__)

BATCH = 100
TURN_S = 0.5
MAX_STREAMS_PER_SWEEP = 2000
# A stream that fails, or takes longer than SLOW_S over a message, needs one of the slow lanes for its next turn.
# That leaves the rest of a worker's threads to healthy streams.
SLOW_S = 1
SLOW_LANES = 4
MAX_BACKOFF_S = 60
GIVE_UP_AFTER = timedelta(hours=6)
MIN_ATTEMPTS = 10
KEEP_DELIVERED = timedelta(days=1)
PRUNE_BATCH = 10_000

# Hops from each stream's first message to the next one's, so that a dead receiver's backlog costs nothing.
_HEADS = """
    WITH RECURSIVE heads AS (
        (SELECT topic, stream, due_at, in_slow_lane FROM outbox_message WHERE state = 'PENDING'
         ORDER BY topic, stream, id LIMIT 1)
        UNION ALL
        SELECT next.* FROM heads, LATERAL (
            SELECT topic, stream, due_at, in_slow_lane FROM outbox_message
            WHERE state = 'PENDING' AND (topic, stream) > (heads.topic, heads.stream)
            ORDER BY topic, stream, id LIMIT 1
        ) AS next
    )
"""

Handler = Callable[[Message], None]
_handlers: dict[str, Handler] = {}


class DeliveryError(Exception):
    """The receiver did not take the message."""


def register(topic: str, handler: Handler) -> None:
    """A message is delivered once its handler returns. The handler must bound its own time."""
    _handlers[topic] = handler


def backoff(failures: int) -> timedelta:
    return timedelta(seconds=min(2 ** (failures - 1), MAX_BACKOFF_S))


def due_streams() -> list[tuple[str, str]]:
    """The (topic, stream) pairs whose first message is due: healthy ones first, then the longest waiting."""
    query = "SELECT topic, stream FROM heads WHERE due_at <= now() ORDER BY in_slow_lane, due_at LIMIT %s"
    with connection.cursor() as cursor:
        cursor.execute(_HEADS + query, [MAX_STREAMS_PER_SWEEP])
        return list(cursor.fetchall())


def lag_s() -> float:
    """How long the next message of a healthy stream has waited, at worst. A receiver's own faults do not count."""
    query = "SELECT extract(epoch FROM now() - min(due_at)) FROM heads WHERE NOT in_slow_lane"
    with connection.cursor() as cursor:
        cursor.execute(_HEADS + query)
        return max(0.0, float(cursor.fetchone()[0] or 0))


def take_turn(topic: str, stream: str) -> None:
    """Deliver a stream's messages for a moment, unless another worker is at it."""
    pending = Message.objects.filter(topic=topic, stream=stream, state=State.PENDING).order_by("id")
    with _first_free_lock(f"outbox stream {topic} {stream}") as is_ours:
        head = pending.first() if is_ours else None
        if head is None or not pending.filter(id=head.id, due_at__lte=Now()).exists():
            return
        if not head.in_slow_lane:
            _deliver(pending)
            return
        with _first_free_lock(*(f"outbox slow lane {lane}" for lane in range(SLOW_LANES))) as has_lane:
            if has_lane:
                _deliver(pending)


def prune() -> None:
    """Abandoned messages are kept."""
    old = Message.objects.filter(state=State.DELIVERED, finished_at__lt=timezone.now() - KEEP_DELIVERED)
    while Message.objects.filter(id__in=old.values("id")[:PRUNE_BATCH]).delete()[0]:
        pass


def _deliver(pending: QuerySet[Message]) -> None:
    turn_ends = time.monotonic() + TURN_S
    while messages := list(pending[:BATCH]):
        for message in messages:
            started = time.monotonic()
            try:
                _handlers[message.topic](message)
            except Exception as error:
                _record_failure(message, error, pending)
                return
            ended = time.monotonic()
            pending.filter(id=message.id).update(state=State.DELIVERED, finished_at=Now())
            if ended - started > SLOW_S:
                _move_to_slow_lane(pending)
            if ended > turn_ends:
                return


def _record_failure(message: Message, error: Exception, pending: QuerySet[Message]) -> None:
    if not isinstance(error, DeliveryError):
        logger.error("The handler of %s failed", message, exc_info=error)
    elif not message.failures:
        logger.warning("Stream %s will retry %s: %s", message.stream, message, error)
    failures = message.failures + 1
    # repr() escapes whatever a receiver may have put in the error that Postgres could not store.
    reason = repr(error)[:500]
    pending.filter(id=message.id).update(failures=failures, last_error=reason, due_at=Now() + backoff(failures))
    stale = timezone.now() - GIVE_UP_AFTER
    if failures >= MIN_ATTEMPTS and message.created_at < stale:
        count = pending.filter(created_at__lt=stale).update(state=State.ABANDONED, last_error=reason, finished_at=Now())
        logger.error("Gave up on %d of stream %s's %s messages: %s", count, message.stream, message.topic, error)
    _move_to_slow_lane(pending)


def _move_to_slow_lane(pending: QuerySet[Message]) -> None:
    Message.objects.filter(id__in=pending.values("id")[:1]).update(in_slow_lane=True)


@contextmanager
def _first_free_lock(*names: str) -> Iterator[bool]:
    """Session locks hold no transaction open during a delivery, and Postgres frees them when a worker dies."""
    with connection.cursor() as cursor:
        for name in names:
            cursor.execute("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", [name])
            if cursor.fetchone()[0]:
                try:
                    yield True
                finally:
                    cursor.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [name])
                return
    yield False
