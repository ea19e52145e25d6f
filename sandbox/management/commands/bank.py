"""Pays a bank file at the simulated bank."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from common.commands import JsonCommand
from common.tabular import FileError
from sandbox import bank


class Command(JsonCommand):
    help = "Hand a bank file to the simulated bank, which pays each line and tells the broker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--bounce", action="store_true", help="send every payment back instead")

    def answer(self, **options: Any) -> object:
        try:
            return bank.pay_out(options["file"], bounces=options["bounce"])
        except FileError as error:
            raise CommandError(str(error)) from None
