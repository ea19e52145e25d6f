from django.apps import AppConfig
from django.conf import settings


class MonitoringConfig(AppConfig):
    name = "common.monitoring"

    def ready(self) -> None:
        if settings.PROCESS:
            from common.monitoring import port  # noqa: PLC0415 - a command at a terminal has no use for it

            port.open_for(settings.PROCESS)
