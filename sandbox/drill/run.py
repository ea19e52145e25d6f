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
from sandbox.drill import proceedings
from sandbox.drill.audit import Audit
from sandbox.drill.crowd import Crowd
from sandbox.drill.record import Record
from sandbox.drill.scenes import Scenes

CLIENTS = 1000
# The open peaks at this share of the rate at which the API can answer its cheapest request, to suit the machine.
PEAK_SHARE = 0.035


def run(orders: int, report_path: Path) -> bool:
    """Returns whether everything held."""
    record, demo = Record(), Demo.read(settings.DATA_DIR)
    with ProcessPoolExecutor(1) as pool:
        pool.submit(int).result()  # forked now, while there is no thread or connection to inherit
        clients = proceedings.open_accounts(demo, CLIENTS, record)
        crowd, found = uvloop.run(_drill(demo, clients, record, pool, orders))
    proceedings.judge(crowd, found, record)
    return proceedings.conclude(crowd, found, record, report_path)


async def _drill(
    demo: Demo, clients: list[Credentials], record: Record, pool: Executor, orders: int
) -> tuple[Crowd, Audit]:
    peak = await _peak_rate(demo, clients)
    async with proceedings.gathered([demo], clients, record) as crowd:
        scenes = Scenes(demo, crowd, clients, record, peak)
        await scenes.the_open(pool)
        await scenes.budget_day()
        await scenes.misbehaving_exchange()
        await scenes.failovers()
        await scenes.crashes()
        await scenes.top_up(orders)
        return crowd, await proceedings.examine(crowd, clients, record)


async def _peak_rate(demo: Demo, clients: list[Credentials]) -> float:
    refused = load.request("POST", "/orders/regular", {"Authorization": clients[0].authorization})
    with contextlib.closing(load.Load(demo.api, 16)) as generator:
        result = await generator.flat_out(itertools.repeat(refused), 2)
    return max(300, round(result.sent / result.seconds * PEAK_SHARE, -2))
