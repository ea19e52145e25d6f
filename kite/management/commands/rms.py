"""Starts the RMS."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from common import process
from orders.model.numbering import PARTITIONS
from rms import server


class Command(BaseCommand):
    help = "Runs the RMS. A second one with the same partitions waits as the standby."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        every = range(PARTITIONS)
        parser.add_argument("--partitions", type=int, nargs="+", choices=every, default=every, metavar="0-15")

    def handle(self, *args: Any, partitions: list[int], **options: Any) -> None:
        process.serve(server.run(set(partitions)))
