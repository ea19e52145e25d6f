"""Starts the metrics server and error logging in each long-running process."""

import logging
import sys

from django.apps import AppConfig
from django.conf import settings


class MonitoringConfig(AppConfig):
    name = "common.monitoring"

    def ready(self) -> None:
        if settings.PROCESS:
            from common.monitoring import gc_pauses, metrics_server  # noqa: PLC0415 - only a server needs them

            logging.captureWarnings(True)
            sys.excepthook = lambda *raised: logging.getLogger(__name__).critical("Stopping", exc_info=raised)
            gc_pauses.follow()
            metrics_server.start_metrics_server(settings.PROCESS)
