from celery import shared_task

from orders.notifications import fills


@shared_task
def announce_fills() -> None:
    fills.announce()
