from datetime import date
from typing import Any

from django.apps import AppConfig


def _restate(client_id: str, day: date, **_: Any) -> None:
    from backoffice import settlement  # noqa: PLC0415 - only a process that amends a trade needs it

    settlement.restate(client_id=client_id, day=day)


class BackofficeConfig(AppConfig):
    name = "backoffice"

    def ready(self) -> None:
        from orders.unposted import closed_day_amended  # noqa: PLC0415 - models cannot be imported until now

        closed_day_amended.connect(_restate)
