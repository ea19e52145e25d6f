"""Deletes expired idempotency keys."""

import time

from celery import shared_task
from django.db import connection

from common.clock import real_time_us

PAGES_AT_ONCE = 100
_PAGES = "SELECT pg_relation_size('orders_requestkey') / current_setting('block_size')::int"
_FORGET = "DELETE FROM orders_requestkey WHERE ctid >= %s::tid AND ctid < %s::tid AND expires_us < %s"


@shared_task
def forget_expired_keys() -> None:
    """Deletes expired keys page by page, pausing as long as it works. An index on expiry would slow every order."""
    with connection.cursor() as cursor:
        cursor.execute(_PAGES)
        for first in range(0, cursor.fetchone()[0], PAGES_AT_ONCE):
            started_at = time.monotonic()
            cursor.execute(_FORGET, [f"({first},0)", f"({first + PAGES_AT_ONCE},0)", real_time_us()])
            time.sleep(time.monotonic() - started_at)
