"""Starts the monitoring process."""

from typing import Any

from django.core.management.base import BaseCommand

from common import process
from ops import watch


class Command(BaseCommand):
    help = "Reads the whole broker each second, for the board, the service objectives and incidents."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        process.serve(watch.run())
