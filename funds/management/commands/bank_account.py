"""Registers a client's bank account."""

from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from accounts import staff_log
from accounts.management.base import find_client
from common.commands import JsonCommand
from funds import bank_accounts
from funds.bank_accounts import verification_status


class Command(JsonCommand):
    help = "Register a client's bank account. Money moves only from and to one that is verified."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user_id")
        parser.add_argument("ifsc", type=str.upper)
        parser.add_argument("number")
        parser.add_argument("--verified", action="store_true", help="you have proof that it is the client's own")

    @transaction.atomic
    def answer(self, **options: Any) -> object:
        client_id, ifsc, number = find_client(options["user_id"]).id, options["ifsc"], options["number"]
        bank_accounts.check(ifsc, number)
        old = verification_status(bank_accounts.find(client_id, ifsc, number))
        account = bank_accounts.register(client_id=client_id, ifsc=ifsc, number=number, is_verified=options["verified"])
        staff_log.log_command(
            f"Set {account}", client_id, old={"Standing": old}, new={"Standing": verification_status(account)}
        )
        return {"id": account.pk, "account": str(account), "verified": options["verified"]}
