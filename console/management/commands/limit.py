from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from console.management.base import DatedCommand, find_client
from risk.limits import CLIENT_LIMITS, RiskLimits
from risk.models import Limit
from risk.selectors import profiles_of

_MOST = {"percent": 1000, "minutes": 24 * 60, "snapshots": 100, "rupees": 10**13}


class Command(DatedCommand):
    help = "Set a risk limit, for everyone or for one client, and print the limits in force. The RMS follows at once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("name", nargs="?", choices=RiskLimits.__struct_fields__, metavar="name")
        parser.add_argument("value", nargs="?", type=int)
        parser.add_argument("--client", metavar="USER_ID")

    def answer(self, **options: Any) -> RiskLimits:
        name, value, since = options["name"], options["value"], self.since(options)
        client_id = find_client(options["client"]).id if options["client"] else ""
        if name:
            if value is None or not 0 <= value <= (most := _MOST[name.rpartition("_")[2]]):
                raise CommandError(f"{name} needs a whole number" + ("." if value is None else f" from 0 to {most}."))
            if client_id and name not in CLIENT_LIMITS:
                raise CommandError(f"{name} is the same for every client.")
            Limit.objects.update_or_create(name=name, client_id=client_id, since=since, defaults={"value": value})
        return profiles_of([client_id], since)[client_id].limits
