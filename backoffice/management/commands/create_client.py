"""Opens a funded account with an API app."""

import re
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.db import transaction

from accounts import staff_log
from accounts.credentials import Credentials
from accounts.services import DEFAULT_REDIRECT_URL, ClientDetails
from backoffice.onboarding import open_account
from common.commands import JsonCommand, parse_rupees
from common.money import rupees_text
from ledger.balances import OpeningHolding
from marketdata.venues import VENUES

_HOLDING = re.compile(r"([A-Z]+):([ -~]+):(\d{1,12})@(.+)", re.ASCII)
_TEXT_DETAILS = ("phone", "pan", "address", "state", "demat_account")


def parse_holding(text: str) -> OpeningHolding:
    match = _HOLDING.fullmatch(text.strip().upper())
    if match is None:
        raise CommandError(
            f"--holding must be EXCHANGE:SYMBOL:QUANTITY@PRICE, such as NSE:INFY:100@1500, not {text!r}."
        )
    exchange, symbol, quantity, price = match.groups()
    return OpeningHolding(exchange, symbol, int(quantity), int(quantity) * parse_rupees(price, "A holding's price"))


class Command(JsonCommand):
    help = "Open a funded account with an API app, and print its credentials. They cannot be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user_id", help="up to 12 letters and digits, such as AB1234")
        parser.add_argument("--name", help="by default, the user ID")
        parser.add_argument("--email", default="")
        for name in _TEXT_DETAILS:
            parser.add_argument(f"--{name.replace('_', '-')}", default="")
        parser.add_argument("--segments", default=",".join(VENUES), help="by default, %(default)s")
        parser.add_argument("--no-ddpi", action="store_true", help="each sale of holdings must then be authorised")
        parser.add_argument("--funds", default="0", metavar="RUPEES")
        parser.add_argument(
            "--holding", action="append", default=[], metavar="NSE:INFY:100@1500", help="settled shares; repeatable"
        )
        parser.add_argument("--redirect-url", default=DEFAULT_REDIRECT_URL, help="by default, %(default)s")
        parser.add_argument("--postback-url", default="")

    @transaction.atomic
    def answer(self, **options: Any) -> Credentials:
        client_id = options["user_id"].upper()
        cash_paise = parse_rupees(options["funds"], "--funds")
        credentials = open_account(
            client_id=client_id,
            name=options["name"] or client_id,
            email=options["email"],
            details=ClientDetails(
                **{name: options[name].strip() for name in _TEXT_DETAILS},
                segments=options["segments"].upper().replace(",", " ").split(),
                has_ddpi=not options["no_ddpi"],
            ),
            cash_paise=cash_paise,
            holdings=[parse_holding(text) for text in options["holding"]],
            redirect_url=options["redirect_url"],
            postback_url=options["postback_url"],
        )
        brought = {"Funds": rupees_text(cash_paise), "Holdings": options["holding"]}
        staff_log.log_command(f"Open the account {client_id}", client_id, new=brought)
        return credentials
