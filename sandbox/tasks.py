"""Celery tasks that fetch the simulator's instruments and files."""

import contextlib

from celery import shared_task
from django.conf import settings
from redis import RedisError

from common.errors import UnavailableError
from sandbox import file_delivery, venue


@shared_task
def follow_listings() -> None:
    with contextlib.suppress(UnavailableError, RedisError):  # the next run will catch up
        venue.follow_listings()


@shared_task
def deliver_files() -> None:
    if settings.EXCHANGE_URL:
        file_delivery.deliver()
