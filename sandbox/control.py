"""Waits for the broker to catch up with the simulated exchange after a market control, and resets both."""

import asyncio
import time
from collections.abc import Callable, Iterable
from datetime import date

import pgtrigger
from django.apps import apps
from django.conf import settings
from django.db import connection, transaction
from django.db.models import Model, Sum

from backoffice import pipeline
from common.clock import real_time_us
from common.errors import UnavailableError
from ledger.models import Balance, Entry, Leg
from marketdata import prices
from marketdata.candles import services as candles
from marketdata.candles.selectors import is_recording
from marketdata.renames.selectors import successors
from orders import client, models
from sandbox import capital, file_delivery, strict, venue
from settlement.renames.accounts import move_strays

PATIENCE_S = 20
# What a reset empties: whole apps, and single models.
_FORGOTTEN = """
    orders.Order orders.OrderEvent orders.Trade orders.DropCopy orders.RequestKey orders.Adjustment orders.Notice
    orders.MarginSnapshot orders.LastPrice orders.DisputedReport baskets.Placement notifications.Notification
    triggers tape ledger.PayIn ledger.Withdrawal ledger.BankFile
    risk.Carry risk.SettledDay risk.Amendment risk.CorporateAction risk.RightsSubscription risk.BanList
    reconciliation settlement proposals backoffice.Debit documents reports archive gateway
""".split()  # noqa: SIM905


def catch_up() -> None:
    """Waits until the broker has committed every report that the exchange has sent, and has its prices and phases."""
    batch = prices.position_blocking()
    venue.follow_listings()
    _settle()
    _await_reports()
    if not settings.STEPPED_CLOCK:  # a running exchange does not wait for a process that is missing
        _wait("the phase", _knows_the_phase)
        # The batch after next was begun after we looked, and so after the exchange had sent its prices.
        second = batch._replace(number=batch.number + 1)
        _wait("prices", lambda: (now := prices.position_blocking()).writer != batch.writer or now.follows(second))
    file_delivery.deliver()


def catch_up_and_close() -> None:
    """Catches up, and runs the end of day if that is automatic and due."""
    catch_up()
    if settings.AUTOMATIC_EOD and pipeline.close_if_due():
        _settle()


def _settle() -> None:
    if settings.LOCKSTEP_DIR:
        with venue.market() as exchange:
            exchange.catch_up()


def reset() -> None:
    """Resets the broker and the exchange to their opening balances. Rates, limits and bank accounts are kept."""
    with pipeline.exclusive_runner(), file_delivery.resetting():
        _reset_both()
        with venue.market() as exchange:
            has_strays = bool(exchange.records().orders)
        if has_strays:
            # The broker squared off old positions at the newly reset exchange. It has none now, so a second reset is
            # clean.
            _reset_both()
        venue.restore_contracts()
    strict.forget_usage()
    catch_up()
    _wait("the feed for its candles", is_recording)


def _reset_both() -> None:
    with venue.market() as exchange:
        exchange.reset()
        first_day = date.fromisoformat(exchange.status()["trading_date"])
        candles.forget_since(first_day)
    venue.lodge_opening_holdings()
    # Otherwise the gateway could hand a new RMS a report, or a date, from before the reset.
    _await_lines()
    _settle()
    _await_reports()
    with transaction.atomic():
        _forget_trading(first_day)
        # The opening holdings are under the symbols of that day, and a reset undoes no rename.
        move_strays(successors(), first_day)


def await_prices(tokens: Iterable[int]) -> None:
    """Waits for prices of newly listed instruments, whose quotes the exchange sends a few hundred at a time."""
    unpriced = set(tokens)

    def are_priced() -> bool:
        unpriced.difference_update(prices.latest_quotes_blocking(unpriced))
        return not unpriced

    if not prices.health_blocking().is_delayed(real_time_us()):
        _wait("prices", are_priced)


def _forget_trading(first_day: date) -> None:
    tables = ", ".join(model._meta.db_table for name in _FORGOTTEN for model in _models_of(name))
    with pgtrigger.ignore(), connection.cursor() as cursor:
        # In the order that the gateway's heartbeat takes them, or the two could deadlock.
        cursor.execute("LOCK orders_dropcopy, orders_partition")
        # An RMS that loses its connection reloads, and waits at that lock.
        cursor.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name ~ '^kite (rms|triggers) owner'"
        )
        cursor.execute(f"TRUNCATE {tables}")
        _forget_later_entries()
        Entry.objects.filter(dated__gt=first_day).update(dated=first_day)
        capital.pay_in(first_day)
        models.Partition.objects.update(
            trading_date=None,
            open_since=None,
            closed_today="",
            is_past_delivery_cut_off=False,
            is_past_devolvement_cut_off=False,
        )


def _models_of(name: str) -> Iterable[type[Model]]:
    return [apps.get_model(name)] if "." in name else apps.get_app_config(name).get_models()


def _forget_later_entries() -> None:
    later = Entry.objects.exclude(key__startswith="opening:")
    if later.exists():
        Leg.objects.filter(entry__in=later).delete()
        later.delete()
        Balance.objects.all().delete()
        totals = Leg.objects.values_list("book", "client", "instrument").annotate(Sum("amount"), Sum("cost_paise"))
        Balance.objects.bulk_create(
            Balance(book=book, client_id=client_id, instrument_id=instrument_id, amount=amount, cost_paise=cost)
            for book, client_id, instrument_id, amount, cost in totals
        )


def _await_lines() -> None:
    """Waits for every FIX session to log on, because one that a fault kept down still has reports to replay."""
    names = {line["name"] for line in settings.FIX_LINES}
    with venue.market() as exchange:
        _wait("its lines back", lambda: names <= exchange.status()["next_seqs"].keys())


def _await_reports() -> None:
    with venue.market() as exchange:
        sent = exchange.status()["next_seqs"]

        def is_committed() -> bool:
            # A line that has dropped since, or has reset its numbers, cannot be waited for.
            now = exchange.status()["next_seqs"]
            positions = models.Line.objects.filter(name__in=now).values_list("name", "next_target_seq")
            return all(position >= min(sent.get(name, 0), now[name]) for name, position in positions)

        _wait("reports", is_committed)


def _knows_the_phase() -> bool:
    with venue.market() as exchange:
        status = exchange.status()
    return not status["sessions"] or all(
        (situation.phases, str(situation.trading_date)) == (status["phases"], status["trading_date"])
        for situation in asyncio.run(client.rms_statuses())
    )


def _wait(what: str, has_arrived: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not has_arrived():
        if time.monotonic() > deadline:
            raise UnavailableError("BROKER_BEHIND", f"The exchange did it, but the broker has not yet got {what}.")
        time.sleep(0.02)
