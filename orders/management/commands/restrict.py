"""Restricts trading in an instrument, an underlying or a venue."""

from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from accounts import staff_log
from accounts.management.base import find_client
from marketdata.dated import in_force
from orders import controls
from orders.management.base import DatedCommand
from risk.models import Restriction
from risk.vocabulary import Access


class Command(DatedCommand):
    help = "Open, ban or make close-only an instrument, an underlying or a venue, and print the restrictions in force."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("what", type=str.upper, help="such as NSE:INFY, NFO:RELIANCE or MCX")
        parser.add_argument("access", choices=[each.value for each in Access])
        parser.add_argument("--client", metavar="USER_ID", help="for a venue only")

    @transaction.atomic
    def answer(self, **options: Any) -> object:
        (exchange, _, name), since = options["what"].partition(":"), self.since(options)
        client_id = find_client(options["client"]).id if options["client"] else ""
        controls.check_subject(exchange=exchange, name=name, client_id=client_id)
        old = {exchange: controls.access_by_venue(name=name, client_id=client_id, day=since)[exchange]}
        controls.restrict(exchange=exchange, name=name, client_id=client_id, access=options["access"], since=since)
        summary = f"Make {client_id or name or 'trading'} {options['access']} on {exchange} from {since}"
        staff_log.log_command(summary, client_id, old=old, new={exchange: options["access"]})
        rows = in_force(Restriction, since, client_id=client_id)
        return {f"{row.exchange}:{row.name}".rstrip(":"): row.access for row in rows}
