import contextlib

from celery import shared_task
from redis import RedisError

from common.errors import UnavailableError
from sandbox import venue


@shared_task
def follow_listings() -> None:
    with contextlib.suppress(UnavailableError, RedisError):  # the next run will catch up
        venue.follow_listings()
