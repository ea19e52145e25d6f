from importlib import import_module

from django.apps import AppConfig


class TriggersConfig(AppConfig):
    name = "orders.triggers"

    def ready(self) -> None:
        import_module("orders.triggers.receivers")
