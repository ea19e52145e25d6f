"""What the staff's commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec
from django.core.management import CommandError

from accounts.models import App, Client
from common.commands import KiteCommand
from common.money import PAISE_PER_RUPEE
from orders.selectors import trading_date

# Commas only where Indian or Western grouping puts them, so that "1500,50" is never read as 150050.
_RUPEES = re.compile(r"₹?((?:\d{1,13}|\d{1,3}(?:,\d{2,3}){0,4},\d{3})(?:\.\d{1,2})?)", re.ASCII)


class JsonCommand(KiteCommand):
    """Prints what `answer` returns as JSON."""

    def answer(self, **options: Any) -> object:
        raise NotImplementedError

    def handle(self, **options: Any) -> str:
        return msgspec.json.format(msgspec.json.encode(self.answer(**options))).decode()


class DatedCommand(JsonCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        explained = "when it takes effect; by default, the current trading date"
        parser.add_argument("--since", type=date.fromisoformat, metavar="YYYY-MM-DD", help=explained)

    def since(self, options: dict[str, Any]) -> date:
        return options["since"] or trading_date()


def parse_rupees(text: str, name: str) -> int:
    match = _RUPEES.fullmatch(text.strip())
    if match is None:
        raise CommandError(f"{name} must be rupees with at most two decimals, such as 1500.50, not {text!r}.")
    return int(Decimal(match[1].replace(",", "")) * PAISE_PER_RUPEE)


def share_name(text: str) -> tuple[str, str]:
    exchange, colon, symbol = text.upper().partition(":")
    if not colon:
        raise ArgumentTypeError(f"{text!r} is not of the form NSE:INFY")
    return exchange, symbol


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
