"""The whole drill, against a demo that is already running."""

import asyncio
import contextlib
import itertools
import json
import time
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

import django.db
import uvloop
from django.conf import settings

from accounts.credentials import Credentials
from common.database import in_thread
from common.errors import ApiError
from common.process import tune_garbage_collector
from orders.rms import client as rms
from reconciliation import intraday, verification
from sandbox import control, load, population
from sandbox.demo.identity import Demo
from sandbox.demo.launcher import MEMBER
from sandbox.drill import report
from sandbox.drill.audit import Audit, audit
from sandbox.drill.crowd import Crowd, is_poor
from sandbox.drill.record import Record, Sample
from sandbox.drill.scenes import Scenes
from sandbox.exchange import journal
from sandbox.exchange.control.views import member_records

CLIENTS = 1000
SOCKETS = 200
RICH_PAISE, POOR_PAISE = 10**11, 50_000_00
# The open peaks at this share of the rate at which the API can answer its cheapest request, to suit the machine.
PEAK_SHARE = 0.035


def run(orders: int, report_path: Path) -> bool:
    """Returns whether everything held."""
    record, demo = Record(), Demo.read(settings.DATA_DIR)
    with ProcessPoolExecutor(1) as pool:
        pool.submit(int).result()  # forked now, while there is no thread or connection to inherit
        record.say(f"Opening {CLIENTS} accounts")
        clients = population.open_accounts(demo, [POOR_PAISE if is_poor(n) else RICH_PAISE for n in range(CLIENTS)])
        django.db.connection.close()  # it would not survive Postgres's crash
        tune_garbage_collector()
        crowd, found = uvloop.run(_drill(demo, clients, record, pool, orders))

    record.check("No order lost", found.lost, not found.lost)
    record.check("No order duplicated", found.duplicated, not found.duplicated)
    record.check("Every tap got a definite answer in the end", f"{found.unanswered} did not", not found.unanswered)
    record.check("No account overspent", found.overspent, not found.overspent)
    record.check(
        "Updates on sockets came once and in order", dict(crowd.socket_faults) or "all", not crowd.socket_faults
    )
    differences = verification.verify()
    record.check("verify is clean", " ".join(differences[:3]) or "no differences", not differences)

    passed = all(check.holds for check in record.checks)
    summary = {"orders": found.orders, "faults": len(record.faults), "lost": found.lost, "duplicated": found.duplicated}
    summary |= {"overspent": found.overspent, "seconds": round(time.monotonic() - record.started_at), "passed": passed}
    report.write(report_path, record, crowd.taps, summary)
    record.say(f"The report is in {report_path}")
    print(json.dumps(summary))
    return passed


async def _drill(
    demo: Demo, clients: list[Credentials], record: Record, pool: Executor, orders: int
) -> tuple[Crowd, Audit]:
    shares = await in_thread(population.shares)
    crowd = Crowd(demo, clients, [(each.symbol, each.price, each.tick) for each in shares])
    scenes = Scenes(demo, crowd, clients, record, await _peak_rate(demo, clients))
    async with crowd.http, asyncio.TaskGroup() as tasks:
        tokens = [share.token for share in shares[:10]]
        watchers = [tasks.create_task(crowd.listen(client, tokens)) for client in clients[:SOCKETS]]
        watchers.append(tasks.create_task(_sample(record)))
        await scenes.the_open(pool)
        await scenes.budget_day()
        await scenes.misbehaving_exchange()
        await scenes.failovers()
        await scenes.crashes()
        await scenes.top_up(orders)

        record.say("Reconciling, and reading every client's order book")
        await asyncio.to_thread(control.catch_up)
        breaks = (await asyncio.to_thread(intraday.reconcile)).breaks
        record.check("Reconciliation leaves no break", ", ".join(map(str, breaks[:3])) or "none", not breaks)
        longest_s = _longest_spell_with_unknown_orders(record)
        record.check("UNKNOWN orders resolve within 30 s", f"the longest spell was {longest_s:.0f} s", longest_s < 30)
        books = {order["order_id"]: order for client in clients for order in await crowd.get(client, "/orders")}
        for watcher in watchers:
            watcher.cancel()

    reader = journal.Reader(settings.DATA_DIR / "exchange")
    reader.catch_up()
    poor = {client.user_id: POOR_PAISE for number, client in enumerate(clients) if is_poor(number)}
    return crowd, audit(crowd.taps, books, member_records(reader.engine.state, MEMBER), poor)


async def _peak_rate(demo: Demo, clients: list[Credentials]) -> float:
    refused = load.request("POST", "/orders/regular", {"Authorization": clients[0].authorization})
    with contextlib.closing(load.Load(demo.api, 16)) as generator:
        result = await generator.flat_out(itertools.repeat(refused), 2)
    return max(300, round(result.sent / result.seconds * PEAK_SHARE, -2))


async def _sample(record: Record) -> None:
    while True:
        with contextlib.suppress(ApiError, django.db.Error):
            for each in await rms.situations():
                record.samples.append(Sample(time.monotonic(), sum(each.lane_depths), each.in_flight, each.unknown))
        await asyncio.sleep(0.25)


def _longest_spell_with_unknown_orders(record: Record) -> float:
    """No single order can have been UNKNOWN for longer."""
    spells = [list(spell) for has_any, spell in itertools.groupby(record.samples, lambda s: s.unknown > 0) if has_any]
    return max((spell[-1].at - spell[0].at for spell in spells), default=0)
