import re
from argparse import ArgumentParser
from decimal import Decimal
from typing import Any

from django.core.management import BaseCommand, CommandError

from backoffice.reports import cover
from common.errors import ApiError
from common.money import PAISE_PER_RUPEE, rupees_text


class Command(BaseCommand):
    help = "Record the broker's own money, paid into the clients' bank account or taken out of it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("reference", help="names the payment, so that it is recorded once")
        parser.add_argument("rupees", help="negative if it is taken out")

    def handle(self, *, reference: str, rupees: str, **options: Any) -> str:
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,40}", reference):
            raise CommandError("A reference is 1 to 40 letters, digits, dots, hyphens and underscores.")
        if not re.fullmatch(r"-?[0-9]{1,13}(\.[0-9]{1,2})?", rupees):
            raise CommandError("Give the amount in rupees, such as 250000 or 1250.50.")
        amount_paise = int(Decimal(rupees) * PAISE_PER_RUPEE)
        try:
            key = cover.add_own_funds(reference=reference, amount_paise=amount_paise)
        except ApiError as error:
            raise CommandError(error.message) from None
        return f"Recorded {rupees_text(amount_paise)}. The bank's statement must show it with the reference {key}."
