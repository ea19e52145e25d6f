"""E-mails a client an invitation to set up a login."""

from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from accounts import staff_log
from accounts.management.base import find_client
from accounts.passwords import invite
from common.commands import JsonCommand


class Command(JsonCommand):
    help = "E-mail a client a link that sets a password and a new authenticator. The client's logins end."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user_id")

    @transaction.atomic
    def answer(self, **options: Any) -> dict[str, str]:
        client = find_client(options["user_id"])
        invite(client)
        staff_log.log_command(f"Reset the sign-in of {client}", client.id, new={"Link sent to": client.email})
        return {"user_id": client.id, "sent_to": client.email}
