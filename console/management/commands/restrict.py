from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.db.models import Q

from common.venues import CASH_VENUES, VENUES
from console.management.base import DatedCommand, find_client
from marketdata.dated import in_force
from marketdata.models import Instrument
from risk.models import Restriction
from risk.terms import Access


class Command(DatedCommand):
    help = "Open, ban or make close-only an instrument, an underlying or a venue, and print the restrictions in force."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("what", type=str.upper, help="such as NSE:INFY, NFO:RELIANCE or MCX")
        parser.add_argument("access", choices=[each.value for each in Access])
        parser.add_argument("--client", metavar="USER_ID", help="for a venue only")

    def answer(self, **options: Any) -> object:
        (exchange, _, name), since = options["what"].partition(":"), self.since(options)
        client_id = find_client(options["client"]).id if options["client"] else ""
        if exchange not in VENUES:
            raise CommandError(f"The venue must be one of {', '.join(VENUES)}.")
        if name and client_id:
            raise CommandError("--client goes with a venue, not an instrument.")
        named = Q(symbol=name) if exchange in CASH_VENUES else Q(symbol=name) | Q(name=name)
        if name and not (name.isprintable() and Instrument.objects.filter(named, exchange=exchange).exists()):
            raise CommandError(f"{exchange} has no instrument or underlying {name!r}.")
        Restriction.objects.update_or_create(
            client_id=client_id, exchange=exchange, name=name, since=since, defaults={"access": options["access"]}
        )
        rows = in_force(Restriction, since, client_id=client_id)
        return {f"{row.exchange}:{row.name}".rstrip(":"): row.access for row in rows}
