"""The whole drill on two hosts."""

import asyncio
import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import uvloop
from django.conf import settings

import sandbox
from accounts.credentials import Credentials
from sandbox.demo import servers
from sandbox.demo.background import environment_for
from sandbox.demo.identity import Demo
from sandbox.drill import harness
from sandbox.drill.audit import Audit
from sandbox.drill.drill_log import DrillLog
from sandbox.drill.hosts import network
from sandbox.drill.hosts.deployment import Deployment, settings_for
from sandbox.drill.hosts.feature_checks import FeatureChecks, close_the_day
from sandbox.drill.hosts.scenarios import Scenarios
from sandbox.drill.load_clients import LoadClients
from sandbox.exchange.client import Market


class Size(NamedTuple):
    clients: int
    orders_per_s: int
    scene_s: float


FULL, SHORT = Size(200, 200, 10), Size(30, 40, 1.5)


def run_outside(folder: Path, command: Sequence[str]) -> int:
    """Makes the network, and runs `command` outside both hosts, with their settings. Returns its status."""
    servers.programs()  # nothing can be fetched from in there
    with network.temporary_network() as made:
        environment = environment_for(folder) | settings_for(made, folder, folder)
        environment["PYTHONPATH"] = str(Path(sandbox.__file__).parents[1])
        with made.outside.entered():
            inside = subprocess.Popen([*command, f"--network={made.name}"], env=environment, stdin=subprocess.PIPE)
        with inside:
            return inside.wait()


def run(network_name: str, report_path: Path, size: Size) -> bool:
    """Runs the drill, and returns whether every check passed."""
    record = DrillLog()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with contextlib.ExitStack() as stack:
        site = Deployment(network.Network(network_name), settings.DATA_DIR, stack)
        fronts = site.start()
        market = Market(settings.EXCHANGE_URL, settings.EXCHANGE_TOKEN)
        clients = harness.open_accounts(fronts[0], size.clients, record)
        crowd, found, outage_s = uvloop.run(_drill(site, fronts, clients, market, record, size))
        harness.judge(crowd, found, record)
        if size is FULL:
            close_the_day(market, record)
        dead = [name for name, child in site.children.items() if not child.is_running]
        record.check("No process had to be restarted", dead or "none", not dead)
    return harness.conclude(crowd, found, record, report_path, outage_s=round(outage_s, 1))


def _end_with_parent() -> None:
    """Interrupts this process, and so stops its children, when the parent's exit closes its stdin."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGINT)


async def _drill(
    site: Deployment, fronts: list[Demo], clients: list[Credentials], market: Market, record: DrillLog, size: Size
) -> tuple[LoadClients, Audit, float]:
    async with harness.connected_clients(fronts, clients, record) as crowd:
        scenes, errands = (
            Scenarios(site, crowd, clients, record),
            FeatureChecks(crowd, fronts[0].clients, market, record),
        )
        await errands.leave_gtts()
        async with crowd.trading(size.orders_per_s):
            await scenes.split()
            await asyncio.sleep(2 * size.scene_s)
            with record.silencing_prices():  # each of these starts an RMS afresh
                outage_s = await scenes.cut_and_promote()
                await asyncio.sleep(size.scene_s)
                await scenes.let_back(size.scene_s)
                await scenes.move_partitions()
            await asyncio.sleep(size.scene_s)
        await errands.finish()
        return crowd, await harness.examine(crowd, clients, record), outage_s
