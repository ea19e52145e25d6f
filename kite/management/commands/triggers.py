"""Starts the process that fires GTTs and alerts."""

from typing import Any

from django.core.management.base import BaseCommand

from common import process
from triggers import server


class Command(BaseCommand):
    help = "Watches prices for GTTs and alerts, and places their orders. A second one waits as the standby."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        process.serve(server.run())
