"""Starts the FIX gateway."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError

from common import process
from marketdata import venue
from orders.gateway import server


class Command(BaseCommand):
    help = "Runs the FIX gateway. A second one waits as the standby."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        if not venue.current().fix_sessions():
            raise CommandError("Set KITE_FIX_LINES to the exchange's FIX sessions.")
        process.serve(server.run())
