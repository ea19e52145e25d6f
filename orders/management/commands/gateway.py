from typing import Any

from django.core.management.base import BaseCommand

from common import process
from orders.gateway import server


class Command(BaseCommand):
    help = "Runs the FIX gateway. A second one waits as the standby."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        process.serve(server.run())
