"""Runs the end of day, and shows its progress."""

import time
from argparse import ArgumentParser
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date
from typing import Any

from django.core.management import CommandError
from django.db import connection
from kombu.exceptions import OperationalError
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from backoffice import pipeline, tasks
from backoffice.steps import STEP_NAMED
from common.commands import KiteCommand
from settlement.models import Run, State, StepRun

POLL_S = 0.05
RESEND_AFTER_S = 10
RESENDS = 5
TITLE_WIDTH = 33


class Command(KiteCommand):
    help = "Closes every trading day that has ended, oldest first. Exits 0 only if all holds."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        explained = "run every step of this day, even those that are done"
        parser.add_argument("--date", dest="day", type=date.fromisoformat, metavar="YYYY-MM-DD", help=explained)
        parser.add_argument("--here", action="store_true", help="run in this process, not in a worker")

    def handle(self, *args: Any, day: date | None, here: bool, **options: Any) -> str:
        try:
            with ThreadPoolExecutor(1) as thread:
                run = Run.objects.create(day=day) if here else tasks.start(day)
                self._follow(run, thread.submit(_carry_out, run) if here else None)
        except OperationalError as error:
            raise CommandError(f"Redis cannot be reached, so no worker can be asked: {error}. Try --here.") from None
        if run.state == State.FAILED:
            raise CommandError(run.summary)
        return "All holds."

    def _follow(self, run: Run, local: Future[None] | None) -> None:
        columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        console = Console(markup=False, highlight=False, soft_wrap=True)
        shown: set[tuple[int, object]] = set()
        heard_at, resends = time.monotonic(), 0
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("Waiting for its turn", total=None)
            while run.state in (State.WAITING, State.RUNNING):
                time.sleep(POLL_S)
                run.refresh_from_db()
                for row in run.steps.order_by("started_at"):
                    if row.state == State.RUNNING:
                        progress.update(bar, description=_title(row), completed=row.done, total=row.total or None)
                    elif row.ended_at and (row.pk, row.ended_at) not in shown:
                        shown.add((row.pk, row.ended_at))
                        console.print(_outcome(row))
                if local is not None:
                    if local.done():
                        local.result()
                elif time.monotonic() > heard_at + RESEND_AFTER_S:
                    # A worker that dies lets go of the lock, and its successor takes up where it stopped.
                    heard_at, resends = time.monotonic(), 0 if pipeline.is_busy() else resends + 1
                    if resends > RESENDS:
                        Run.objects.filter(pk=run.pk).update(state=State.FAILED, summary="No worker took it.")
                        raise CommandError("No worker is answering. Start one, or run `eod --here`.")
                    if resends:
                        tasks.send(run)


def _carry_out(run: Run) -> None:
    try:
        pipeline.carry_out(run)
    finally:
        connection.close()


def _outcome(row: StepRun) -> str:
    summary = row.summary.replace("\n", "\n" + " " * (TITLE_WIDTH + 1))
    return f"{_title(row):<{TITLE_WIDTH}} {'FAILED: ' if row.state == State.FAILED else ''}{summary}"


def _title(row: StepRun) -> str:
    return f"{row.day}  {STEP_NAMED[row.name].title}"
