"""Registers the outbox's e-mail handler."""

from django.apps import AppConfig


class OutboxConfig(AppConfig):
    name = "common.outbox"

    def ready(self) -> None:
        from common.outbox import delivery, mail  # noqa: PLC0415 - they need the models

        delivery.register(mail.TOPIC, mail.send)
