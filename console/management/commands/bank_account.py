from argparse import ArgumentParser
from typing import Any

from console.management.base import JsonCommand, find_client
from risk.funds import bank_accounts


class Command(JsonCommand):
    help = "Register a client's bank account. Money moves only from and to one that is verified."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user_id")
        parser.add_argument("ifsc", type=str.upper)
        parser.add_argument("number")
        parser.add_argument("--verified", action="store_true", help="you have proof that it is the client's own")

    def answer(self, **options: Any) -> object:
        account = bank_accounts.register(
            client_id=find_client(options["user_id"]).id,
            ifsc=options["ifsc"],
            number=options["number"],
            is_verified=options["verified"],
        )
        return {"id": account.pk, "account": str(account), "verified": options["verified"]}
