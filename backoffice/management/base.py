"""The base class of the commands that run one end-of-day step."""

from argparse import ArgumentParser
from datetime import date
from typing import Any

from django.core.management import CommandError

from backoffice import pipeline
from backoffice.steps import STEP_NAMED
from common.commands import KiteCommand
from settlement.models import State


class StepCommand(KiteCommand):
    """Runs, in this process, the step that its module is named for."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._step = STEP_NAMED[self.__module__.rpartition(".")[2]]
        self.help = f"One step of `eod`: {self._step.title}."

    def add_arguments(self, parser: ArgumentParser) -> None:
        explained = "by default, the oldest closed day that needs it, or else the latest"
        parser.add_argument("--date", dest="day", type=date.fromisoformat, metavar="YYYY-MM-DD", help=explained)

    def handle(self, *args: Any, day: date | None, **options: Any) -> str:
        with pipeline.exclusive_runner() as runner:
            days = pipeline.closed_days()
            day = day or pipeline.next_day_for(self._step, days)
            pipeline.check_step_order(self._step, day, days)
            result = runner.run_step(self._step, day)
        if result.state == State.FAILED:
            raise CommandError(f"{day}: {result.summary}")
        return f"{day}: {result.summary}"
