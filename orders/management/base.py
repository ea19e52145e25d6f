"""The base of the commands whose change takes effect from a date."""

from argparse import ArgumentParser
from datetime import date
from typing import Any

from common.commands import JsonCommand
from orders.selectors import trading_date


class DatedCommand(JsonCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        explained = "when it takes effect; by default, the current trading date"
        parser.add_argument("--since", type=date.fromisoformat, metavar="YYYY-MM-DD", help=explained)

    def since(self, options: dict[str, Any]) -> date:
        return options["since"] or trading_date()
