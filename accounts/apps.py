"""Registers the outbox handler for encrypted e-mail."""

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        from accounts import sealed_mail  # noqa: PLC0415 - they need the models
        from common.outbox import delivery  # noqa: PLC0415

        delivery.register(sealed_mail.TOPIC, sealed_mail.send)
