"""Records the broker's own money in the clients' bank account."""

import re
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.db import transaction

from accounts import staff_log
from backoffice.reports import client_funds
from common.commands import KiteCommand, parse_rupees
from common.money import rupees_text


class Command(KiteCommand):
    help = "Record the broker's own money, paid into the clients' bank account or taken out of it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("reference", help="names the payment, so that it is recorded once")
        parser.add_argument("rupees", help="negative if it is taken out")

    @transaction.atomic
    def handle(self, *, reference: str, rupees: str, **options: Any) -> str:
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,40}", reference):
            raise CommandError("A reference is 1 to 40 letters, digits, dots, hyphens and underscores.")
        amount_paise = parse_rupees(rupees.removeprefix("-"), "The amount") * (-1 if rupees.startswith("-") else 1)
        key = client_funds.add_own_funds(reference=reference, amount_paise=amount_paise)
        staff_log.log_command("Record the broker's own money", new={key: rupees_text(amount_paise)})
        return f"Recorded {rupees_text(amount_paise)}. The bank's statement must show it with the reference {key}."
