"""The Celery task that prunes old candles."""

from celery import shared_task

from marketdata.candles import services


@shared_task
def prune() -> None:
    services.prune()
