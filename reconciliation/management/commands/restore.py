"""Brings a restored broker into line with the exchange, and reopens it."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from common.commands import KiteCommand
from reconciliation import restores
from risk.vocabulary import Product

_ACTIONS = {
    "adopt": "book orphans and their fills, and leave the open ones open",
    "cancel": "book orphans and their fills, and cancel the open ones",
    "open": "lift the halt, if the broker agrees with the exchange",
}


class Command(KiteCommand):
    help = "After a restore: learns the exchange's orders and trades, and lists what keeps the broker from opening."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", metavar="ACTION")
        for action, text in _ACTIONS.items():
            each = actions.add_parser(action, help=text)
            each.add_argument("--by", required=True, help="who is doing it")
            if action != "open":
                each.add_argument("order_ids", nargs="*", metavar="ORDER")
                each.add_argument("--all", action="store_true", help="every orphan")
                each.add_argument("--product", choices=list(map(str, Product)), default="", help="the client's choice")

    def handle(self, *args: Any, action: str | None, **options: Any) -> str:
        if action == "open":
            restores.open_broker(by=options["by"])
            return "The broker agrees with the exchange, and is open."
        if action is not None:
            if bool(options["order_ids"]) == options["all"]:
                raise CommandError("Name the orders, or give --all.")
            terms = {"product": options["product"], "is_to_cancel": action == "cancel", "by": options["by"]}
            restores.adopt(commands := restores.adoptions(restores.select_orphans(options["order_ids"]), **terms))
            return f"Orders adopted{', and cancelled if they were open' * (action == 'cancel')}: {len(commands):,}."
        if (restore := restores.pending_restore()) is None:
            return "The broker is open, and not waiting after a restore."
        self.stdout.write(f"The broker is halted. {restore.cause}")
        found = restores.sync_from_exchange()
        for line in [*(f"Orphan {each}" for each in found.orphans), *found.differences]:
            self.stdout.write(line)
        if found.obstacles:
            return f"Orphans: {len(found.orphans):,}. Other differences: {len(found.differences):,}."
        return "It agrees with the exchange. Open it with `restore open`."
