"""The Celery task that runs intraday reconciliation each minute."""

import logging

from celery import shared_task

from common.errors import ApiError
from reconciliation import intraday

logger = logging.getLogger(__name__)


@shared_task
def reconcile() -> None:
    try:
        if not intraday.is_running():
            intraday.reconcile()
    except ApiError as error:
        logger.warning("Could not reconcile this minute: %s", error)
