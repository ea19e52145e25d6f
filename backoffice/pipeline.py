"""Runs the end-of-day steps, oldest day first and one process at a time, and records each step's state."""

import logging
import time as timer
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, time, timedelta

from django.conf import settings
from django.db import connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from backoffice import billing
from backoffice.archive import online
from backoffice.steps import PRE_OPEN, SETTLE, STEPS, Step
from common.clock import to_datetime
from common.commands import POSTGRES_ERRORS, postgres_failure
from common.db.queries import fetch_value
from common.errors import ApiError, InputError
from common.progress import Progress
from marketdata.hours import moment_us
from marketdata.selectors import stored_calendar
from marketdata.venues import Phase
from orders import client
from orders.model.commands import RmsStatus
from reconciliation.models import Break
from settlement.models import Run, State, StepRun

logger = logging.getLogger(__name__)

PRE_OPEN_CHECK = time(8, 30)
RETRY_AFTER = timedelta(minutes=5)
PROGRESS_EVERY_S = 0.2
_NOTHING_CLOSED = "No trading day has closed yet."
_LOCK = "hashtext('end of day'), 0"

States = dict[date, dict[str, StepRun]]


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


class Runner:
    """Runs steps. A second connection holds the lock until the process ends, and reports progress mid-transaction."""

    def __init__(self, side: BaseDatabaseWrapper, run: Run | None) -> None:
        self._side, self._run = side, run
        self._shown_at = 0.0

    def close_days(self, day: date | None) -> list[str]:
        """Runs every step of one day, or with no day all the steps outstanding. Returns the failures."""
        days, states = closed_days(), _states()
        if day is not None:
            check_step_order(STEPS[0], day, days)
        elif not days:
            return [_NOTHING_CLOSED]
        plan = [(day, step) for step in STEPS] if day else _outstanding(days, states)
        if not day and (days[-1], SETTLE) not in plan:
            plan.insert(0, (days[-1], SETTLE))  # to post what resolved breaks had held back
        faults = []
        for each, step in self._with_reruns(plan, days):
            if (result := self.run_step(step, each)).state == State.FAILED:
                faults.append(f"{each} {step.title}: {first_line(result.summary)}")
                if step.is_vital:
                    break
        if count := Break.objects.filter(closed_at=None).count():
            faults.append(f"Open breaks: {count:,}. `breaks` lists them.")
        return faults

    def run_step(self, step: Step, day: date) -> StepRun:
        begun = {"state": State.RUNNING, "done": 0, "total": 0, "summary": "", "started_at": Now(), "ended_at": None}
        row, _ = StepRun.objects.update_or_create(begun | {"run": self._run}, day=day, name=step.name)
        try:
            row.state, row.summary = State.DONE, step.run(day, self._progress_of(row))
        except ApiError as error:
            row.state, row.summary = State.FAILED, error.message
        except POSTGRES_ERRORS as error:
            if not connection.is_usable():
                raise
            row.state, row.summary = State.FAILED, postgres_failure(error)
        except Exception as error:
            logger.exception("%s of %s has failed", step.title, day)
            row.state, row.summary = State.FAILED, f"{type(error).__name__}: {error}"
        # If a correction has given it more to do meanwhile, it stays waiting.
        running = StepRun.objects.filter(pk=row.pk, state=State.RUNNING)
        running.update(state=row.state, summary=row.summary, ended_at=Now())
        return row

    def _with_reruns(self, plan: list[tuple[date, Step]], days: list[date]) -> Iterator[tuple[date, Step]]:
        """Yields the plan, then the steps set waiting meanwhile, as when settling makes an earlier day's notes."""
        yield from plan
        for day in sorted(_waiting().values_list("day", flat=True).filter(day__in=days).distinct()):
            yield from ((day, step) for step in STEPS if _waiting().filter(day=day, name=step.name).exists())

    def _progress_of(self, row: StepRun) -> Progress:
        def show(done: int, total: int) -> None:
            if timer.monotonic() > self._shown_at + PROGRESS_EVERY_S:
                self._shown_at = timer.monotonic()
                with self._side.cursor() as cursor:
                    cursor.execute(
                        "UPDATE backoffice_steprun SET done = %s, total = %s WHERE id = %s", [done, total, row.pk]
                    )

        return show


@contextmanager
def exclusive_runner(run: Run | None = None) -> Iterator[Runner]:
    """Takes the end-of-day lock, waiting for any other run to end, and yields a `Runner`."""
    with _locked() as side:
        yield Runner(side, run)


@contextmanager
def _locked() -> Iterator[BaseDatabaseWrapper]:
    with closing(connections.create_connection("default")) as side:
        with side.cursor() as cursor:
            cursor.execute(f"SELECT pg_advisory_lock({_LOCK})")
        yield side


def is_busy() -> bool:
    return not fetch_value(f"SELECT pg_try_advisory_xact_lock({_LOCK})")


def carry_out(run: Run) -> None:
    with _locked() as side:
        _carry_out(side, run)


def close_if_due() -> bool:
    """Waits for any other run to end, and runs the steps that are then due. Returns whether there were any."""
    with _locked() as side:
        if is_wanted := is_due():
            _carry_out(side, Run.objects.create())
        return is_wanted


def _carry_out(side: BaseDatabaseWrapper, run: Run) -> None:
    # It may have been sent twice.
    if not Run.objects.filter(pk=run.pk, state__in=[State.WAITING, State.RUNNING]).update(state=State.RUNNING):
        return
    try:
        faults = Runner(side, run).close_days(run.day)
    except ApiError as error:
        faults = [error.message]
    Run.objects.filter(pk=run.pk).update(state=State.FAILED if faults else State.DONE, summary="\n".join(faults))


def slowest_rms_status() -> RmsStatus:
    """Returns the status of the RMS that is furthest behind, because a day is over only when it is over for all."""
    return min(
        client.blocking(client.rms_statuses()),
        key=lambda each: (each.trading_date or date.min, set(each.phases.values()) == {Phase.CLOSED}, each.market_us),
    )


def closed_days() -> list[date]:
    """Returns all closed days since the RMS's first. One that it missed still has prices, expiries and settlements."""
    now = slowest_rms_status()
    if (today := now.trading_date) is None:
        return []
    calendar, venues = stored_calendar(), {"NSE", *settings.CLEARED_VENUES}
    begun = set(StepRun.objects.values_list("day", flat=True).distinct())
    seen = {today, *online.days(), *begun}
    # Days are closed in order, so a session that is added to the calendar behind them is not one that was missed.
    since = max(begun, default=min(seen))
    missed = (day for venue in venues for day in calendar.trading_days(venue, since, today))
    days = sorted(day for day in {*seen, *missed} if day <= today)
    # A venue is also closed before it opens, which for a special session or a half day may be in the evening.
    has_begun = now.market_us >= max(calendar.starts_us(today, venues), default=0)
    is_over = has_begun and set(now.phases.values()) == {Phase.CLOSED}
    # Shares also show as closed until their post-close session. A sandbox can end its day at any hour.
    if not settings.SANDBOX and calendar.is_trading_day(today) and (last := calendar.hours("NSE", today).post_close):
        is_over &= now.market_us >= moment_us(today, last[1])
    return days if is_over else days[:-1]


def check_step_order(step: Step, day: date, days: list[date]) -> None:
    if day not in days:
        latest = f"The latest is {days[-1]}." if days else _NOTHING_CLOSED
        raise InputError("NOT_CLOSED", f"{day} is not a trading day that has closed. {latest}")
    for earlier, needed in _outstanding(days, _states()):
        if needed.is_vital and (earlier, STEPS.index(needed)) < (day, STEPS.index(step)):
            raise InputError("OUT_OF_TURN", f"`{needed.name}` has yet to be done for {earlier}.")


def next_day_for(step: Step, days: list[date]) -> date:
    """Returns the oldest closed day that needs the step, or else the latest."""
    if not days:
        raise InputError("NOT_CLOSED", _NOTHING_CLOSED)
    return next((day for day, needed in _outstanding(days, _states()) if needed is step), days[-1])


def is_due() -> bool:
    """Whether a run would have anything to do that has not just failed."""
    days = closed_days()
    _repeat_pre_open_check(days)
    states = _states()
    for day, step in _outstanding(days, states):
        row = states[day].get(step.name)
        if not (row and row.state == State.FAILED and row.ended_at and row.ended_at > timezone.now() - RETRY_AFTER):
            return True
        if step.is_vital:
            return False
    return bool(billing.released())


def _repeat_pre_open_check(days: list[date]) -> None:
    """Sets last night's pre-open check to run once more, in the morning."""
    now = slowest_rms_status()
    if days and now.trading_date and now.trading_date > days[-1]:
        since = to_datetime(now.market_us) - to_datetime(moment_us(now.trading_date, PRE_OPEN_CHECK))
        if timedelta() <= since < timedelta(hours=1):
            checks = StepRun.objects.filter(day=days[-1], name=PRE_OPEN.name, ended_at__lt=timezone.now() - since)
            checks.update(state=State.WAITING)


def _waiting() -> QuerySet[StepRun]:
    return StepRun.objects.filter(state=State.WAITING)


def _states() -> States:
    states: States = defaultdict(dict)
    for row in StepRun.objects.defer("summary"):
        states[row.day][row.name] = row
    return states


def _outstanding(days: list[date], states: States) -> list[tuple[date, Step]]:
    return [
        (day, step)
        for day in days
        for step in STEPS
        if (row := states[day].get(step.name)) is None
        or not (row.state == State.DONE or (row.state == State.FAILED and step.is_check and day != days[-1]))
    ]
