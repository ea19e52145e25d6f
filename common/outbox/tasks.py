"""Celery tasks that drive the outbox. The next sweep finds whatever a task leaves undone."""

import time

from celery import shared_task

from common.outbox import delivery

TASKS_PER_TOPIC = 8
TASK_S = 0.9
STALE_AFTER_S = 10


@shared_task
def sweep() -> None:
    for topic, groups in delivery.due_streams().items():
        for share in range(min(TASKS_PER_TOPIC, len(groups))):
            deliver.apply_async((topic, groups[share::TASKS_PER_TOPIC]), expires=STALE_AFTER_S)


@shared_task
def deliver(topic: str, groups: list[list[str]]) -> None:
    ends = time.monotonic() + TASK_S
    for streams in groups:
        delivery.deliver(topic, streams, ends)
        if time.monotonic() > ends:
            return


@shared_task
def prune() -> None:
    delivery.prune()
