"""The Celery tasks that announce fills and delete old notifications."""

from celery import shared_task

from notifications import fills, services


# A task's name is stored in queues, so it does not follow its module.
@shared_task(name="orders.notifications.tasks.announce_fills")
def announce_fills() -> None:
    fills.announce()


@shared_task(name="orders.notifications.tasks.prune")
def prune() -> None:
    services.prune()
