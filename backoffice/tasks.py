"""The Celery tasks that run the end of day."""

import contextlib
from datetime import date

from celery import shared_task
from django.conf import settings
from django.db import transaction

from backoffice import pipeline
from common.errors import UnavailableError
from settlement.models import Run


def start(day: date | None = None) -> Run:
    """Asks a worker to run every step of one day, or all that is left of every day."""
    run = Run.objects.create(day=day)
    transaction.on_commit(lambda: send(run))
    return run


def send(run: Run) -> None:
    from common.task_queue import app  # noqa: PLC0415 - slow to import

    app.send_task(carry_out.name, [run.pk], retry=False)


@shared_task
def carry_out(run_id: int) -> None:
    if run := Run.objects.filter(pk=run_id).first():
        pipeline.carry_out(run)


@shared_task
def close_when_due() -> None:
    with contextlib.suppress(UnavailableError):  # no RMS can say what the time is; the next beat will ask again
        if settings.AUTOMATIC_EOD and not pipeline.is_busy() and pipeline.is_due():
            pipeline.close_if_due()
