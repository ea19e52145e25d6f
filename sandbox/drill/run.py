"""The whole drill, against a demo that is already running."""

import contextlib
import itertools
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path

import uvloop
from django.conf import settings

from accounts.credentials import Credentials
from sandbox import load
from sandbox.demo.identity import Demo
from sandbox.drill import harness
from sandbox.drill.audit import Audit
from sandbox.drill.drill_log import DrillLog
from sandbox.drill.load_clients import LoadClients
from sandbox.drill.scenarios import LoadProfile, Scenarios

CLIENTS = 1000
SHORT_CLIENTS, SHORT_LOAD = 100, LoadProfile(peak=90, budget_day=60, live_orders=500, flood=1000)
# The open peaks at this share of the rate at which the API can answer its cheapest request, to suit the machine.
PEAK_SHARE = 0.022


def run(orders: int, report_path: Path, *, is_short: bool) -> bool:
    """Runs the drill, and returns whether every check passed."""
    record, demo = DrillLog(judges_speed=not is_short), Demo.read(settings.DATA_DIR)
    with ProcessPoolExecutor(1) as pool:
        pool.submit(int).result()  # forked now, while there is no thread or connection to inherit
        flooder = harness.open_flooder()
        clients = harness.open_accounts(demo, SHORT_CLIENTS if is_short else CLIENTS, record)
        asked = SHORT_LOAD if is_short else LoadProfile(uvloop.run(_peak_rate(demo, clients)))
        crowd, found = uvloop.run(_drill(demo, clients, flooder, record, pool, asked, 0 if is_short else orders))
    harness.judge(crowd, found, record)
    return harness.conclude(crowd, found, record, report_path)


async def _drill(
    demo: Demo,
    clients: list[Credentials],
    flooder: Credentials,
    record: DrillLog,
    pool: Executor,
    asked: LoadProfile,
    orders: int,
) -> tuple[LoadClients, Audit]:
    async with harness.connected_clients([demo], clients, record) as crowd:
        scenes = Scenarios(demo, crowd, clients, record, asked)
        await scenes.the_open(pool)
        in_flood = await scenes.flood(flooder)
        await scenes.budget_day()
        await scenes.misbehaving_exchange(flooder)
        await scenes.failovers()
        await scenes.crashes()
        await scenes.top_up(orders)
        return crowd, await harness.examine(crowd, clients, record, in_flood)


async def _peak_rate(demo: Demo, clients: list[Credentials]) -> float:
    refused = load.request("POST", "/orders/regular", {"Authorization": clients[0].authorization})
    with contextlib.closing(load.LoadGenerator(demo.api, 16)) as generator:
        result = await generator.flat_out(itertools.repeat(refused), 2)
    return max(300, round(result.sent / result.seconds * PEAK_SHARE, -2))
