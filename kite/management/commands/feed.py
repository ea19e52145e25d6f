"""Starts the feed handler."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError

from common.process import serve
from marketdata import venue
from marketdata.feed import handler


class Command(BaseCommand):
    help = "Run the feed handler, which keeps the exchange's latest quotes in Redis. A second one waits as the standby."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        lines, recovery = venue.current().feed_addresses()
        if not lines or not recovery:
            raise CommandError("Set KITE_FEED_LINES and KITE_FEED_RECOVERY to the exchange's host:port addresses.")
        for address in lines:
            try:
                handler.bind(address).close()
            except (OSError, ValueError) as error:
                raise CommandError(f"Cannot receive the feed on {address}: {error}.") from None
        serve(handler.run(lines, recovery))
