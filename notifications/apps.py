"""The app's configuration, which registers its outbox handlers."""

from importlib import import_module

from django.apps import AppConfig


class NotificationsConfig(AppConfig):
    name = "notifications"

    def ready(self) -> None:
        # Each registers its handler with the outbox.
        import_module("notifications.delivery")
        import_module("notifications.postbacks")
