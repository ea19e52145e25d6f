from celery import shared_task

from orders.notifications import fills, services


@shared_task
def announce_fills() -> None:
    fills.announce()


@shared_task
def prune() -> None:
    services.prune()
