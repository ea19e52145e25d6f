"""A task is only a nudge: whatever one leaves undone, the next sweep finds again."""

import time

from celery import shared_task

from common.outbox import delivery

TASKS_PER_SWEEP = 8
TASK_S = 0.9
STALE_AFTER_S = 10


@shared_task
def sweep() -> None:
    streams = delivery.due_streams()
    for share in range(min(TASKS_PER_SWEEP, len(streams))):
        deliver.apply_async((streams[share::TASKS_PER_SWEEP],), expires=STALE_AFTER_S)


@shared_task
def deliver(streams: list[tuple[str, str]]) -> None:
    ends = time.monotonic() + TASK_S
    for topic, stream in streams:
        delivery.take_turn(topic, stream)
        if time.monotonic() > ends:
            return


@shared_task
def prune() -> None:
    delivery.prune()
