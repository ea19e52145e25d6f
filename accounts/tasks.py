"""The Celery task that deletes expired tokens and attempt counts."""

from celery import shared_task

from accounts import services


@shared_task
def delete_expired() -> None:
    services.delete_expired()
