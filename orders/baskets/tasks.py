"""Deletes old basket placements."""

from celery import shared_task

from orders.baskets import services


@shared_task
def forget_placements() -> None:
    services.forget_placements()
