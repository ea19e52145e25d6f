"""Runs a trading program against the running demo."""

import asyncio
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from common.environment import AT_START
from sandbox.backtest import RunError, bot


def add_program_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--redirect-url", default="", metavar="URL", help="where a login ends, if the program listens")
    parser.add_argument("command", nargs="+", metavar="-- COMMAND", help="such as: -- python bot.py")


class Command(BaseCommand):
    help = "Runs a Kite Connect program against the running demo, on the market's time. Python needs no edit."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--client", default="", metavar="USER_ID", help="by default the demo's first")
        add_program_arguments(parser)

    def handle(self, *args: Any, command: list[str], client: str, redirect_url: str, **options: Any) -> None:
        try:
            raise SystemExit(asyncio.run(bot.run(settings.DATA_DIR, command, AT_START, client, redirect_url)))
        except RunError as error:
            raise SystemExit(str(error)) from None
