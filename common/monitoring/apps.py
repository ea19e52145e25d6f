"""Starts the metrics server and error logging in each long-running process."""

import logging
import sys

from django.apps import AppConfig
from django.conf import settings


class MonitoringConfig(AppConfig):
    name = "common.monitoring"

    def ready(self) -> None:
        if settings.PROCESS:
            from common.monitoring import pauses, port  # noqa: PLC0415 - a command at a terminal has no use for them

            logging.captureWarnings(True)
            sys.excepthook = lambda *raised: logging.getLogger(__name__).critical("Stopping", exc_info=raised)
            pauses.follow()
            port.open_for(settings.PROCESS)
