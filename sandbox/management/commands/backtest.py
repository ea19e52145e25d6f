"""Backtests a trading program."""

import os
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.base import BaseCommand

from common.commands import parse_rupees
from common.environment import AT_START
from marketdata.calendar_files import shipped_calendar
from sandbox.backtest import RunError, report, runs
from sandbox.backtest.records import Plan
from sandbox.management.commands.bot import add_program_arguments
from sandbox.market_model import scenario

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _interrupt(number: int, frame: object) -> None:
    for each in _STOPPING:  # a second signal must not cut the cleaning up short
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise ArgumentTypeError(f"it must be a whole number from {least} to {most}")
        return int(text)

    return parse


class Command(BaseCommand):
    help = "Runs a Kite Connect program through days of a private market, and writes a report. Python needs no edit."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--days", type=whole(1, 1000), default=5, metavar="N", help="trading days; by default %(default)s")
        add("--seed", type=whole(0, 2**31 - 1001), default=1, metavar="N", help="by default %(default)s")
        add("--runs", type=whole(1, 1000), default=1, metavar="N", help="repeat with the seeds that follow")
        add("--first-day", type=date.fromisoformat, metavar="YYYY-MM-DD", help="by default the latest trading day")
        add("--scenario", default="", metavar="NAME", help=f"a TOML file, or one of {', '.join(scenario.names())}")
        add("--data", default="", metavar="FOLDER", help="of recorded candles or ticks")
        add("--cash", default="10,00,000", metavar="RUPEES", help="by default %(default)s")
        add("--tick", type=whole(1, 900), default=5, metavar="SECONDS", help="between ticks; by default %(default)s")
        add("--daily", action="store_true", help="start the program afresh at each day's open, as cron would")
        add("--strict", action="store_true", help="refuse all that Kite refuses, at Kite's rate limits")
        add("--report", type=Path, default=Path("backtest.html"), metavar="FILE", help="by default %(default)s")
        add_program_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        same = ("command", "days", "seed", "first_day", "scenario", "data", "redirect_url")
        plan = Plan(
            **{name: options[name] for name in same},
            cash_paise=parse_rupees(options["cash"], "--cash"),
            tick_s=options["tick"],
            is_daily=options["daily"],
            is_strict=options["strict"],
        )
        if plan.first_day and not shipped_calendar().is_trading_day(plan.first_day):
            following = shipped_calendar().next_trading_day(plan.first_day)
            raise SystemExit(f"--first-day {plan.first_day} is not a trading day. The next is {following}.")
        path = options["report"].absolute()
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise SystemExit(f"The report cannot be written to {path}.")
        for number in _STOPPING:
            signal.signal(number, _interrupt)
        try:
            outcomes = [*map(report.Outcome, runs.run_seeds(plan, options["runs"], AT_START))]
        except RunError as error:
            raise SystemExit(str(error)) from None
        except KeyboardInterrupt:
            raise SystemExit("The backtest was interrupted.") from None
        path.write_text(report.page(plan, outcomes), encoding="utf-8")
        # The program's own last line may be unfinished.
        self.stdout.write("\n".join(["", *outcomes[-1].run.notes, report.WARNING, f"The report is in {path}"]))
        self.stdout.write(msgspec.json.encode(report.summary(outcomes) | {"report": str(path)}).decode())
        sys.exit(1 if outcomes[-1].run.exit_status else 0)
