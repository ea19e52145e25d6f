"""The set-up, audit and report steps that both drills share."""

import asyncio
import contextlib
import json
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import django.db
from django.conf import settings

from accounts.credentials import Credentials
from accounts.limits import KITE_LIMITS
from backoffice.onboarding import open_account
from common.db.aio import in_thread
from common.errors import ApiError
from common.process import tune_garbage_collector
from ledger.balances import OpeningHolding
from orders import client as rms
from orders.models import OrderEvent
from reconciliation import intraday, verification
from sandbox import control, derivatives, population
from sandbox.demo.identity import Demo
from sandbox.demo.launcher import MEMBER
from sandbox.drill import report, verdicts
from sandbox.drill.audit import Audit, audit
from sandbox.drill.drill_log import DrillLog, Sample
from sandbox.drill.load_clients import ClientRequest, LoadClients, is_poor
from sandbox.exchange import journal
from sandbox.exchange.control.views import member_records

SOCKETS = 200
RICH_PAISE, POOR_PAISE = 10**11, 50_000_00
FLOODERS_SHARES = 20_000


def open_flooder() -> Credentials:
    """Opens the flooding client's account, with a new app's limits and a large holding of the share that it sells."""
    share = population.shares()[0]
    held = OpeningHolding("NSE", share.symbol, FLOODERS_SHARES, FLOODERS_SHARES * share.price)
    return open_account(
        client_id="FLOOD",
        name="Load Client",
        cash_paise=RICH_PAISE,
        holdings=[held],
        limits=KITE_LIMITS,
        with_password=False,
    )


def open_accounts(demo: Demo, count: int, record: DrillLog) -> list[Credentials]:
    record.say(f"Opening {count} accounts")
    clients = population.open_accounts(demo, [POOR_PAISE if is_poor(n) else RICH_PAISE for n in range(count)])
    django.db.connection.close()  # it would not survive Postgres's crash
    tune_garbage_collector()
    return clients


@contextlib.asynccontextmanager
async def connected_clients(
    fronts: list[Demo], clients: list[Credentials], record: DrillLog
) -> AsyncIterator[LoadClients]:
    """Yields the clients with their sockets open, and samples the RMS's queues meanwhile."""
    shares = await in_thread(population.shares)
    crowd = LoadClients(fronts, clients, shares, await in_thread(derivatives.contracts))
    async with crowd.http, asyncio.TaskGroup() as tasks:
        tokens = [share.token for share in shares[:10]]
        watchers = [tasks.create_task(crowd.listen(client, tokens)) for client in clients[:SOCKETS]]
        watchers.append(tasks.create_task(_sample(record)))
        yield crowd
        for watcher in watchers:
            watcher.cancel()


async def examine(
    crowd: LoadClients, clients: list[Credentials], record: DrillLog, in_flood: Sequence[ClientRequest] | None = None
) -> Audit:
    """Reconciles and audits every order. `in_flood` has the requests of the flood scenario, if there was one."""
    record.say("Reconciling, and reading every client's order book")
    await asyncio.to_thread(control.catch_up)
    breaks = (await asyncio.to_thread(intraday.reconcile)).breaks
    record.check("Reconciliation leaves no break", ", ".join(map(str, breaks[:3])) or "none", not breaks)
    await _until_still()
    record.check(*verdicts.unknown_orders_resolve(record.samples, record.sampled_since, time.monotonic()))
    everyone = {client.user_id: client for client in (*clients, *(tap.client for tap in crowd.taps))}
    books = {order["order_id"]: order for each in everyone.values() for order in await crowd.call(each, "/orders")}
    kinds = Counter("stop" if each["order_type"] == "SL" else each["variety"] for each in books.values())
    record.say(f"Orders and legs by kind: {dict(kinds)}")

    reader = journal.Reader(settings.DATA_DIR / "exchange")
    reader.catch_up()
    theirs = member_records(reader.engine.state, MEMBER)
    theirs.orders = [order for order in theirs.orders if order.client in everyone]
    record.check(*verdicts.every_kind_was_traded(crowd.taps, theirs))
    record.check(*verdicts.prices_are_lacked_only_in_faults(crowd.taps, books, record.silences))
    if in_flood is not None:
        record.check_speed(*verdicts.a_flood_stops_only_its_sender(in_flood, books))
    poor = {client.user_id: POOR_PAISE for number, client in enumerate(clients) if is_poor(number)}
    return audit(crowd.taps, books, theirs, poor)


def judge(crowd: LoadClients, found: Audit, record: DrillLog) -> None:
    record.check("No order lost", found.lost, not found.lost)
    record.check("No order duplicated", found.duplicated, not found.duplicated)
    record.check("Every tap got a definite answer in the end", f"{found.unanswered} did not", not found.unanswered)
    record.check("No account overspent", found.overspent, not found.overspent)
    record.check(
        "Updates on sockets came once and in order", dict(crowd.socket_faults) or "all", not crowd.socket_faults
    )
    differences = verification.verify()
    record.check("verify is clean", " ".join(differences[:3]) or "no differences", not differences)


def conclude(crowd: LoadClients, found: Audit, record: DrillLog, report_path: Path, **figures: float) -> bool:
    """Writes the report, prints the summary, and returns whether every check passed."""
    passed = all(check.holds for check in record.checks)
    summary = {"orders": found.orders, "faults": len(record.faults), "lost": found.lost, "duplicated": found.duplicated}
    summary |= {"overspent": found.overspent, "seconds": round(time.monotonic() - record.started_at), "passed": passed}
    report.write(report_path, record, crowd.taps, summary)
    record.say(f"The report is in {report_path}")
    print(json.dumps(summary | figures))
    return passed


async def _until_still() -> None:
    """Waits for order events to stop. A fill can create an iceberg leg or a stop-loss after the last request."""
    before, now = -1, await in_thread(OrderEvent.objects.count)
    while now != before:
        await asyncio.sleep(1)
        await asyncio.to_thread(control.catch_up)
        before, now = now, await in_thread(OrderEvent.objects.count)


async def _sample(record: DrillLog) -> None:
    record.sampled_since = time.monotonic()
    while True:
        with contextlib.suppress(ApiError, django.db.Error):
            counts = [(sum(each.lane_depths), each.in_flight, each.unknown) for each in await rms.rms_statuses()]
            record.samples.append(Sample(time.monotonic(), *map(sum, zip(*counts, strict=True))))
        await asyncio.sleep(0.25)
