"""Registers the outbox handler for encrypted e-mail."""

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        from accounts import encrypted_mail  # noqa: PLC0415 - they need the models
        from common.outbox import delivery  # noqa: PLC0415

        delivery.register(encrypted_mail.TOPIC, encrypted_mail.send)
