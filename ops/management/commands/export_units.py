"""The `export_units` command."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ops import units
from orders.model.numbering import PARTITIONS


def named_address(text: str) -> tuple[str, str]:
    name, _, address = text.partition("=")
    if re.fullmatch(r"[a-z][a-z0-9]{0,19}", name):
        with suppress(ValueError):
            return name, str(IPv4Address(address))
    raise ArgumentTypeError(f"{text!r} is not a name in lower case and an IPv4 address, such as a=10.0.0.1")


class Command(BaseCommand):
    help = (
        "Writes a systemd unit for each process of the Procfile and each standby, and the list that Prometheus scrapes."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path)
        parser.add_argument("--python", default=units.PYTHON, help="of the environment in which Kite is installed")
        explained = "write a folder for each of these, by its address on the private network"
        parser.add_argument("--hosts", type=named_address, nargs="+", default=[], metavar="NAME=IP", help=explained)

    def handle(self, *args: Any, folder: Path, python: str, hosts: list[tuple[str, str]], **options: Any) -> None:
        if not units.PLAIN_PATH.fullmatch(python):
            raise CommandError("--python must be a full path of letters, digits and . _ - only.")
        if hosts and not 2 <= len(hosts) == len(dict(hosts)) == len({address for _, address in hosts}) <= PARTITIONS:
            raise CommandError(f"--hosts takes 2 to {PARTITIONS} hosts, each with a name and an address of its own.")
        try:
            for name, text in (units.files_of_hosts(dict(hosts), python) if hosts else units.files(python)).items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text)
        except OSError as error:
            raise CommandError(f"Cannot write to {folder}: {error.strerror}.") from None
