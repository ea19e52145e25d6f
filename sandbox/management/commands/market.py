"""The demo market's controls on the command line."""

import json
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

import msgspec
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from sandbox.demo.market import DemoMarket
from sandbox.exchange.books import book_as_of
from sandbox.exchange.errors import ExchangeError
from sandbox.exchange.faults import Kind


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value


def _option(text: str) -> tuple[str, object]:
    name, value = _pair(text)
    try:
        return name, value if name in ("text", "client", "session") else json.loads(value)
    except ValueError:
        return name, value


_VENUE = {"venue": {"nargs": "?", "help": "every venue, if left out"}}
_ONE_OR_ALL = {"instrument": {"nargs": "?", "help": "such as NSE:INFY; the whole market, if left out"}}
_ONE = {"instrument": {"help": "such as NSE:INFY"}}

# Each control's help, and its arguments, which are named as in `Market`.
CONTROLS: dict[str, tuple[str, dict[str, Any]]] = {
    "status": ("market time, phases and faults", {}),
    "preopen": ("begin the pre-open", _VENUE),
    "open": ("begin continuous trading", _VENUE),
    "closing-auction": ("begin the closing auction", _VENUE),
    "post-close": ("begin the session at the closing price", _VENUE),
    "close": ("close: orders expire and the clearing files are written", _VENUE),
    "next-day": ("close, and begin NSE's next day", {"at": {"nargs": "?", "help": "its open, if left out"}}),
    "advance": ("let market time pass", {"by": {"help": "such as 30s, 1m or 1h30m"}}),
    "run-until": ("let market time pass until then", {"to": {"help": "15:15, or '2027-01-09 20:00'"}}),
    "catch-up": ("wait until every order so far has its answer", {}),
    "skip-to": ("jump ahead", {"to": {"help": "15:20, or '2027-01-05 10:00'"}}),
    "set-speed": ("run faster or slower", {"speed": {"type": float}}),
    "halt": ("halt trading", _ONE_OR_ALL),
    "resume": ("reopen by auction", _ONE_OR_ALL | {"--auction-seconds": {"type": float, "default": 0}}),
    "move-price": ("trade through the book to a price", _ONE | {"price": {}, "--quantity": {"type": int}}),
    "fill": ("trade with an order", {"order_id": {}, "quantities": {"nargs": "*", "type": int}, "--price": {}}),
    "ban": ("ban a share's derivatives from the next day", _ONE | {"--lifted": {"action": "store_true"}}),
    "set-market-wide-limit": ("limit positions in a share's derivatives", _ONE | {"shares": {"type": int}}),
    "reject-next": ("reject the next order", {"--text": {}, "--client": {}}),
    "fault": (
        "switch a fault on",
        {"kind": {"choices": [*map(str, Kind)]}, "options": {"nargs": "*", "type": _option, "metavar": "NAME=VALUE"}},
    ),
    "clear-faults": ("switch one or all off", {"kind": {"nargs": "?"}}),
    "play": ("play recorded ticks or candles", {"files": {"nargs": "+", "type": _pair, "metavar": "INSTRUMENT=FILE"}}),
    "stop-play": ("stop playing them", {}),
    "book": ("show a book", _ONE),
    "replay": ("show a book as of a sequence number, from the journal", _ONE | {"seq": {"nargs": "?", "type": int}}),
    "reset": ("take broker and exchange back to the first 09:15, with no orders or trades", {}),
}


class Command(BaseCommand):
    help = "Drives the demo's exchange, and returns once the broker has seen the result."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        controls = parser.add_subparsers(dest="control", required=True, metavar="CONTROL")
        for control, (summary, arguments) in CONTROLS.items():
            control_parser = controls.add_parser(control, help=summary)
            for name, details in arguments.items():
                control_parser.add_argument(name, **details)

    def handle(self, *args: Any, control: str, **options: Any) -> str:
        names = (name.lstrip("-").replace("-", "_") for name in CONTROLS[control][1])
        given = {name: options[name] for name in names if options[name] not in (None, [])}
        try:
            return msgspec.json.format(msgspec.json.encode(_run(control, given))).decode()
        except ExchangeError as error:
            raise CommandError(str(error)) from None


def _run(control: str, given: dict[str, Any]) -> object:
    if control == "replay":
        return book_as_of(settings.DATA_DIR / "exchange", **given)
    if not (settings.DATA_DIR / "demo.json").exists():
        raise CommandError(f"No demo is ready in {settings.DATA_DIR}: start one, or point KITE_DATA_DIR at one.")
    market = DemoMarket.of(settings.DATA_DIR)
    if control == "fault":
        return market.fault(given["kind"], **dict(given.get("options", [])))
    if control == "play":
        return market.play(dict(given["files"]))
    return getattr(market, control.replace("-", "_"))(**given)
