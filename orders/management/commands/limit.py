"""Sets or removes a risk limit."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.db import transaction

from accounts import staff_log
from accounts.management.base import find_client
from orders import controls
from orders.management.base import DatedCommand
from risk.limits import RiskLimits


class Command(DatedCommand):
    help = "Set a risk limit, for everyone or for one client, and print the limits in force. The RMS follows at once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("name", nargs="?", choices=RiskLimits.__struct_fields__, metavar="name")
        parser.add_argument("value", nargs="?", type=int)
        parser.add_argument("--client", metavar="USER_ID")
        parser.add_argument("--remove", action="store_true", help="give the client everyone's in place of its own")

    @transaction.atomic
    def answer(self, **options: Any) -> RiskLimits:
        name, value, since = options["name"], options["value"], self.since(options)
        client_id = find_client(options["client"]).id if options["client"] else ""
        if options["remove"] and (value is not None or not name):
            raise CommandError("--remove takes a limit's name, and no value.")
        if name:
            old = getattr(controls.limits(client_id, since), name)
            if options["remove"]:
                controls.remove_limit(name=name, client_id=client_id, since=since)
            else:
                controls.set_limit(name=name, value=value, client_id=client_id, since=since)
            summary = f"{'Remove' if options['remove'] else 'Set'} a limit from {since}"
            new = getattr(controls.limits(client_id, since), name)
            staff_log.log_command(summary, client_id, old={name: old}, new={name: new})
        return controls.limits(client_id, since)
