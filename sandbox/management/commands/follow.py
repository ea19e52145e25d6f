"""Paper trading: the demo's market follows another ticker's prices."""

import os
from argparse import ArgumentParser
from contextlib import suppress
from threading import Event
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from sandbox import live_prices
from sandbox.demo.identity import Demo
from sandbox.exchange.client import ExchangeError, Market

_CREDENTIALS = ("SOURCE_API_KEY", "SOURCE_ACCESS_TOKEN")


class Command(BaseCommand):
    help = (
        "Makes the running demo trade at the prices of a ticker that speaks Kite's protocol, until Ctrl-C. "
        f"Put your own key and token for it in {' and '.join(_CREDENTIALS)}. No order is ever sent there."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("url", help="the ticker's, as wss://HOST")
        parser.add_argument(
            "instruments",
            nargs="+",
            metavar="INSTRUMENT[=TOKEN]",
            help="such as NSE:INFY; add the source's token where it differs from the demo's",
        )

    def handle(self, *args: Any, url: str, instruments: list[str], **options: Any) -> None:
        if not all(credentials := [os.environ.get(name, "").strip() for name in _CREDENTIALS]):
            raise CommandError(f"Put your key and token for the source in {' and '.join(_CREDENTIALS)}.")
        if not (settings.DATA_DIR / "demo.json").exists():
            raise CommandError(f"No demo is ready in {settings.DATA_DIR}: start one, or point KITE_DATA_DIR at one.")
        controls = Demo.read(settings.DATA_DIR).market
        market = Market(controls.url, controls.token)
        try:
            names = dict(_token_and_name(market, each) for each in instruments)
            with suppress(KeyboardInterrupt):
                live_prices.follow(market, live_prices.Source(url, *credentials), names, self.stdout.write, Event())
            market.stop_play()
        except (ExchangeError, live_prices.SourceError) as error:
            raise CommandError(str(error)) from None


def _token_and_name(market: Market, given: str) -> tuple[int, str]:
    name, equals, token = given.partition("=")
    ours: int = market.book(name)["token"]
    if equals and not (token.isdecimal() and len(token) <= 10):
        raise CommandError(f"In {given!r}, what follows = must be the source's instrument token.")
    return int(token or ours), name
