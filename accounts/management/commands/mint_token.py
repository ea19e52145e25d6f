"""Prints a new access token for a client."""

from argparse import ArgumentParser
from typing import Any

from accounts import staff_log
from accounts.management.base import find_app, find_client
from accounts.services import mint_token
from common.commands import JsonCommand


class Command(JsonCommand):
    help = "Print a new access token for a client, without a login. It lasts until 06:00 IST tomorrow."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user_id")
        parser.add_argument("--api-key", help="needed if the client has more than one app")

    def answer(self, **options: Any) -> dict[str, str]:
        app = find_app(find_client(options["user_id"]), options["api_key"])
        staff_log.log_command(f"Mint a token for {app.client_id}", app.client_id)
        return {"user_id": app.client_id, "api_key": app.api_key, "access_token": mint_token(app=app)}
