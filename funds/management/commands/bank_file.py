"""Pays the approved withdrawals, and writes the bank's file."""

import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from accounts import staff_log
from common.commands import JsonCommand
from common.money import PAISE_PER_RUPEE
from funds import payouts
from funds.bank_files import make_bank_file
from ledger.models import BankFile


class Command(JsonCommand):
    help = "Post the withdrawals that are waiting to the ledger, and write them to a new file for the bank."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--again", type=int, metavar="NUMBER", help="write an earlier file again, and post nothing")

    def answer(self, **options: Any) -> object:
        path, again = options["file"], options["again"]
        # Opened first, so that nothing is posted for a file that cannot be made.
        try:
            output = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8")
        except OSError as error:
            raise CommandError(f"Cannot make {path}: {error.strerror}.") from None
        with output:
            bank_file, held = make_bank_file() if again is None else (BankFile.objects.filter(pk=again).first(), [])
            if bank_file is None:
                path.unlink()
                if held:
                    lines = (f"{each.reference}: {why.code}: {why.message}" for each, why in held)
                    raise CommandError("\n".join(["Every withdrawal that is waiting was held back.", *lines]))
                raise CommandError("No withdrawal is waiting." if again is None else f"There is no bank file {again}.")
            staff_log.log_command(f"Write {bank_file}")
            total = payouts.write_bank_file(bank_file, output) / PAISE_PER_RUPEE
        held_back = [
            {"reference": each.reference, "client": each.client_id, "code": why.code, "reason": why.message}
            for each, why in held
        ]
        return {
            "number": bank_file.pk,
            "withdrawals": bank_file.withdrawals.count(),
            "total": total,
            "held_back": held_back,
        }
