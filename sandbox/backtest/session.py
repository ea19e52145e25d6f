"""One run of a backtest, in a process whose Django is set up for the private broker."""

import asyncio
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import F
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

from accounts.credentials import Credentials
from accounts.models import AccessToken
from backoffice.onboarding import open_account
from common.clock import ist_date, timestamp_text
from marketdata.selectors import stored_calendar
from sandbox import bank, population
from sandbox.backtest import program
from sandbox.backtest.idleness import IdleSelector
from sandbox.backtest.records import Plan, Run
from sandbox.backtest.stepping import SteppedRelay
from sandbox.backtest.timeline import Timeline, end_us
from sandbox.demo.identity import Demo
from sandbox.demo.market import DemoMarket

CLIENT_ID = "BT0001"
LOOK_EVERY_S = 0.5
STILL_LOOKS = 60
_STILL = (
    "Market time has stood still for half a minute. It moves when a Python program sleeps or waits for a tick, and "
    "when any program posts to $KITE_CLOCK_URL/advance."
)


def run(plan: Plan, folder: Path, users: Mapping[str, str]) -> Run:
    """`folder` is the broker's, and `users` is the user's environment."""
    demo, selector = Demo.read(folder), IdleSelector()
    market = DemoMarket(demo)
    first_day = date.fromisoformat(market.status()["trading_date"])
    account = open_backtest_account(plan.cash_paise, first_day)
    timeline = Timeline(stored_calendar(), first_day, plan.days, plan.tick_s)
    market.catch_up()
    relay = SteppedRelay(demo, account, folder, plan.redirect_url, timeline, Run(plan.seed), selector)
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner:
        began = time.monotonic()
        runner.run(_Session(plan, relay, users).run())
        relay.recorder.run.real_s = time.monotonic() - began
    return relay.recorder.run


def open_backtest_account(cash_paise: int, day: date) -> Credentials:
    details = population.made_up_details(1000)
    account = open_account(
        client_id=CLIENT_ID,
        name="Backtest Client",
        email="backtest@clients.example",
        cash_paise=cash_paise,
        details=details,
        with_password=False,
        opened_on=day,
    )
    # Or a backtest would fail at 06:00 of the real day.
    AccessToken.objects.filter(client_id=CLIENT_ID).update(expires_at=F("expires_at") + timedelta(days=365))
    bank.open_account(CLIENT_ID)
    return account


class _Session:
    def __init__(self, plan: Plan, relay: SteppedRelay, users: Mapping[str, str]) -> None:
        self._plan, self._relay, self._users = plan, relay, users
        self._console = Console(stderr=True)

    async def run(self) -> None:
        relay, timeline = self._relay, self._relay.timeline
        if task := asyncio.current_task():
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        runner = f"{settings.RUN_DIR}/backtest"
        server = await asyncio.start_unix_server(relay.serve_process, runner)
        watching = asyncio.create_task(self._watch())
        try:
            async with relay.serving() as addresses:
                environment = {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}
                environment |= program.environment_for(self._users, relay.account(), addresses, runner=runner)
                environment["KITE_CLOCK_URL"] = f"{addresses.url}/clock"
                spells = [(day, day) for day in timeline.days]
                for first, last in spells if self._plan.is_daily else [(timeline.days[0], timeline.days[-1])]:
                    relay.allow_until(end_us(last))
                    await self._run_market(timeline.open_us(first))
                    if not await self._run_program(environment):
                        break
        finally:
            server.close()
            watching.cancel()
            with suppress(asyncio.CancelledError):
                await watching

    async def _run_program(self, environment: dict[str, str]) -> bool:
        """Runs the program, and the market, until the program must stop. Returns False if it fails before that."""
        relay, record = self._relay, self._relay.recorder.run
        # On a terminal its output goes through us, to be printed above the progress bar.
        streams: dict[str, Any] = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
        is_on_terminal = sys.stdout.isatty() and self._console.is_terminal
        async with program.running(self._plan.command, environment, **streams if is_on_terminal else {}) as process:
            showing, exiting = asyncio.create_task(self._show(process.stdout)), asyncio.create_task(process.wait())
            endings: list[asyncio.Future[Any]] = [exiting, relay.stopped]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            has_exited = not relay.stopped.done()
        await asyncio.wait([showing], timeout=1)
        if has_exited:
            moment, record.exit_status = timestamp_text(relay.now_us()), program.exit_status(exiting.result())
            if record.exit_status:
                record.notes.append(f"The program failed at {moment}, with status {record.exit_status}.")
                relay.stop_us = relay.timeline.day_end_us(relay.now_us())
            elif ist_date(relay.now_us()) < ist_date(relay.stop_us):
                record.notes.append(f"The program ended at {moment}. To start it again each morning, add --daily.")
            await self._run_market(relay.stop_us)
        await relay.stopped
        return not record.exit_status

    async def _run_market(self, until_us: int) -> None:
        async with self._relay.turn:
            await self._relay.run_until(until_us)

    async def _show(self, output: asyncio.StreamReader | None) -> None:
        while output and (text := await output.read(2**16)):
            if not text.endswith(b"\n"):  # the rest of the line is on its way, unless this is a prompt
                with suppress(TimeoutError, ValueError):
                    text += await asyncio.wait_for(output.readline(), LOOK_EVERY_S)
            self._console.out(text.decode(errors="replace").removesuffix("\n"), highlight=False)

    async def _watch(self) -> None:
        relay, seen_us, still_looks = self._relay, 0, 0
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
        with Progress(*columns, console=self._console, auto_refresh=False, redirect_stdout=False) as progress:
            bar = progress.add_task("", total=self._plan.days)
            try:
                while True:
                    now_us = relay.now_us()
                    still_looks, seen_us = (
                        still_looks + 1 if now_us == seen_us and not relay.turn.locked() else 0,
                        now_us,
                    )
                    if still_looks == STILL_LOOKS:
                        self._console.out(_STILL, highlight=False)
                    self._draw(progress, bar)
                    await relay.keep_sockets_alive()
                    await asyncio.sleep(LOOK_EVERY_S)
            finally:
                self._draw(progress, bar)

    def _draw(self, progress: Progress, bar: TaskID) -> None:
        now_us = self._relay.now_us()
        label = f"Seed {self._plan.seed}  {timestamp_text(now_us)[:16]}"
        progress.update(bar, completed=self._relay.timeline.days_done(now_us), description=label, refresh=True)
