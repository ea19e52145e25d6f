"""What the account commands share."""

from argparse import ArgumentParser
from datetime import date
from typing import Any

import msgspec
from django.core.management import BaseCommand, CommandError

from accounts.models import App, Client
from common.errors import ApiError
from orders.selectors import trading_date


class JsonCommand(BaseCommand):
    """Prints what `answer` returns as JSON, and a refusal as one sentence."""

    def answer(self, **options: Any) -> object:
        raise NotImplementedError

    def handle(self, **options: Any) -> str:
        try:
            return msgspec.json.format(msgspec.json.encode(self.answer(**options))).decode()
        except ApiError as error:
            raise CommandError(error.message) from None


class DatedCommand(JsonCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        explained = "when it takes effect; by default, the current trading date"
        parser.add_argument("--since", type=date.fromisoformat, metavar="YYYY-MM-DD", help=explained)

    def since(self, options: dict[str, Any]) -> date:
        return options["since"] or trading_date()


def find_client(user_id: str) -> Client:
    client = Client.objects.filter(id=user_id.upper()).first() if user_id.isalnum() else None
    if client is None:
        raise CommandError(f"There is no client {user_id!r}.")
    return client


def find_app(client: Client, api_key: str | None) -> App:
    """The app with this key, or else the client's only one."""
    apps = {app.api_key: app for app in client.apps.order_by("id")}
    if not apps:
        raise CommandError(f"{client} has no app: make one with create_app.")
    if api_key is None and len(apps) == 1:
        return apps.popitem()[1]
    if api_key is None or api_key not in apps:
        raise CommandError(f"--api-key must name one of {client}'s apps: {', '.join(apps)}.")
    return apps[api_key]
