"""The Celery application, for the `worker` and `beat` processes."""

import os
from typing import Any

from celery.beat import PersistentScheduler
from celery.signals import beat_init, setup_logging, task_prerun, worker_init

from common import task_queue
from common.db.aio import drop_dead_connection
from ops.startup_checks import refuse_if_unsafe

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "kite.settings")
# Django's checks import every view, which doubles the time to start. `kite check` runs them.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

app = task_queue.app


class Scheduler(PersistentScheduler):
    def adjust(self, n: float, drift: float = 0) -> float:
        """Leaves the interval unchanged.

        Celery's default wakes 10 ms early for each task, and spins until it is due.
        """
        return n


@setup_logging.connect
def keep_our_logging(**_: Any) -> None:
    """Does nothing. Having a receiver for this signal stops Celery from replacing Django's logging."""


@worker_init.connect
@beat_init.connect
def check_secrets(**_: Any) -> None:
    refuse_if_unsafe()


@worker_init.connect
def lower_priority(**_: Any) -> None:
    """Lowers the worker's CPU priority, because the order path may share its cores and is more urgent."""
    os.nice(10)


@task_prerun.connect
def check_connection(**_: Any) -> None:
    drop_dead_connection()
