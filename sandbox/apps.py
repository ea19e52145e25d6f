from typing import Any

from django.apps import AppConfig

from marketdata.signals import instruments_loaded


def _list_at_exchange(**arguments: Any) -> None:
    from sandbox import venue  # noqa: PLC0415 - only `load` needs the exchange's client

    venue.list_at_exchange(**arguments)


class SandboxConfig(AppConfig):
    name = "sandbox"

    def ready(self) -> None:
        instruments_loaded.connect(_list_at_exchange)
