"""The scenarios of the one-host drill, in order."""

import asyncio
import itertools
import math
import signal
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

from accounts.credentials import Credentials
from common import redis
from common.db.aio import in_thread
from marketdata import prices
from ops import procfile
from sandbox.demo.identity import Demo
from sandbox.demo.launcher import LINES
from sandbox.drill import background_load, processes, verdicts
from sandbox.drill.drill_log import DrillLog, percentile
from sandbox.drill.load_clients import LIVE_ORDERS, ClientRequest, LoadClients
from sandbox.exchange.client import Market

SLOWEST_ACK_S = 0.8
# New orders a second that the FIX sessions can carry when each acknowledgement takes that long.
BUDGET_DAY_CAPACITY = len(LINES) * 160 / SLOWEST_ACK_S
FREEZE_S = 5
CRASH_LIMIT_S, FREEZE_LIMIT_S = 3, 6
CONFIRMATION_LIMIT_S = 15
# Prices reach the RMS through the first three, and it starts afresh when it or Postgres does.
PRICE_PATH = ("exchange", "feed", "redis", "rms", "postgres")

REPORT_FAULTS: list[tuple[str, dict[str, Any]]] = [
    ("drop_before_order", {"times": 2}),
    ("drop_after_order", {"times": 2}),
    ("lose_report", {"probability": 0.02}),
    ("duplicate_report", {"probability": 0.2}),
    ("reorder_reports", {"probability": 0.2, "seconds": 0.3}),
    ("fill_before_ack", {"probability": 0.2, "seconds": 0.3}),
    ("fill_beats_cancel", {"probability": 0.5}),
    ("fill_only_in_drop_copy", {"probability": 0.05}),
    ("packet_loss", {"probability": 0.2}),
]


class LoadProfile(NamedTuple):
    peak: float  # these two are orders a second
    budget_day: float = BUDGET_DAY_CAPACITY * 4 / 3
    live_orders: float = LIVE_ORDERS * 0.99  # when the owners are hurt
    flood: int = 4000  # exits at once


class Scenarios:
    def __init__(
        self, demo: Demo, crowd: LoadClients, clients: Sequence[Credentials], record: DrillLog, load: LoadProfile
    ) -> None:
        self._demo, self._crowd, self._clients, self._record, self._peak = demo, crowd, clients, record, load.peak
        self._load = load
        self._market = Market(demo.market.url, demo.market.token)

    async def the_open(self, pool: Executor) -> None:
        peak, crowd, record = self._peak, self._crowd, self._record
        record.say(f"The open: {peak / 10:.0f} orders/s, then {peak:.0f} within 10 s, with reads, sockets and logins")
        await crowd.trade(lambda _: peak / 10, 5)
        storm = asyncio.get_running_loop().run_in_executor(
            pool, background_load.storm, self._demo, self._clients, peak, 25
        )
        taps = await crowd.trade(lambda elapsed: peak * min(1, 0.1 + 0.09 * elapsed), 25)
        await crowd.finish()
        sent, answered = await storm
        await asyncio.sleep(1)
        placing = percentile((tap.answered_at - tap.due_at for tap in taps if tap.places), 99)
        record.check_speed(
            f"Placement p99 under 100 ms, during {answered} of {sent} reads", verdicts.ms(placing), placing < 0.1
        )
        shed = sum(not tap.order_ids for tap in taps if tap.places)
        record.check_speed("No order shed at the open", shed, not shed)
        hearing = percentile(verdicts.acknowledgement_waits(crowd.with_sockets(taps), crowd.heard), 99)
        record.check_speed("Acknowledgement on the socket within 1 s at p99", verdicts.ms(hearing), hearing < 1)

    async def flood(self, flooder: Credentials) -> list[ClientRequest]:
        """Has one client flood the broker with exits while the others trade. Returns every client's requests."""
        crowd, first = self._crowd, len(self._crowd.taps)
        self._record.fault(f"one client sends {self._load.flood} exits at once, again and again")
        async with crowd.flooding(flooder, self._load.flood):
            await crowd.trade(lambda _: self._peak / 3, 8)
        await crowd.finish()
        return crowd.taps[first:]

    async def budget_day(self) -> None:
        crowd, record, demand = self._crowd, self._record, self._load.budget_day
        record.fault(f"budget day: acknowledgements slow to 800 ms, at {demand:.0f} orders/s")
        crowd.is_retrying_eagerly = True
        for seconds in (0.005, 0.05, 0.2, 0.4, SLOWEST_ACK_S):
            await asyncio.to_thread(self._market.fault, "slow_ack", seconds=seconds)
            await crowd.trade(lambda _: demand, 2 if seconds < SLOWEST_ACK_S else 12)
        before = await self._memory()
        taps = await crowd.trade(lambda _: demand, 20)
        after = await self._memory()
        crowd.is_retrying_eagerly = False
        await asyncio.to_thread(self._market.clear_faults)
        await crowd.finish()
        await asyncio.sleep(2)

        listened, deadline = crowd.with_sockets(taps), time.monotonic() + CONFIRMATION_LIMIT_S
        while math.inf in (cancels := verdicts.cancel_waits(listened, crowd.heard)) and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.25)
        record.check(*verdicts.cancels_are_confirmed(cancels))
        shed = sum(status in (429, 503) for tap in taps if tap.cancels for status in tap.statuses)
        record.check_speed(
            *verdicts.cancels_go_first(cancels, verdicts.acknowledgement_waits(listened, crowd.heard), shed)
        )
        growth = f"{before / 2**20:.0f} MB to {after / 2**20:.0f} MB in 20 s"
        record.check_speed("Memory of api, rms and gateway stays within 5%", growth, after < before * 1.05)

    async def misbehaving_exchange(self, flooder: Credentials) -> None:
        async with self._crowd.trading(self._peak / 3), self._crowd.flooding(flooder, self._load.flood // 10):
            await self._inflict("flapping_line", 10, session=next(iter(LINES)), seconds=1, up_seconds=1.5)
            # A denied order frees margin that its late fill takes back, so this spares the poor clients.
            await self._inflict("unknown_then_fill", 5, client=self._clients[0].user_id, seconds=0.5)
            for kind, options in REPORT_FAULTS:
                await self._inflict(kind, 3, **options)

    async def failovers(self) -> None:
        async with self._crowd.trading(self._peak / 3):
            while len(self._crowd.resting) < self._load.live_orders:  # noqa: ASYNC110
                await asyncio.sleep(0.5)
            for name, is_frozen in itertools.product(procfile.WITH_STANDBYS, (False, True)):
                with self._record.silencing_prices(does=name in PRICE_PATH):
                    await self._fail_over(name, is_frozen=is_frozen)

    async def crashes(self) -> None:
        others = [name for name in [*procfile.python_arguments(), "exchange"] if name not in procfile.WITH_STANDBYS]
        async with self._crowd.trading(self._peak / 3):
            for name in others:
                self._record.fault(f"SIGSTOP {name}")
                with self._record.silencing_prices(does=name in PRICE_PATH):
                    processes.send(pid := processes.pid(name), signal.SIGSTOP)
                    await asyncio.sleep(FREEZE_S if name == "exchange" else 2)
                    processes.send(pid, signal.SIGCONT)
                    await self._recover()
            for name in [*others, "redis", "postgres"]:
                self._record.fault(f"kill -9 {name}")
                with self._record.silencing_prices(does=name in PRICE_PATH):
                    processes.send(processes.pid(name), signal.SIGKILL)
                    await self._recover()
            self._record.fault("Redis wiped")
            with self._record.silencing_prices():
                await asyncio.to_thread(redis.blocking_client().flushall)
                await self._recover()

    async def top_up(self, orders: int) -> None:
        taps = self._crowd.taps
        while (missing := orders - sum(bool(tap.order_ids) and tap.places and not tap.is_flood for tap in taps)) > 0:
            self._record.say(f"{missing} more orders")
            await self._crowd.trade(lambda _: self._peak, max(2, missing * 1.1 / self._peak))
            await self._crowd.finish()

    async def _inflict(self, kind: str, for_s: float, **options: Any) -> None:
        self._record.fault(kind.replace("_", " "))
        await asyncio.to_thread(self._market.fault, kind, **options)
        await asyncio.sleep(for_s)
        await asyncio.to_thread(self._market.clear_faults)

    async def _fail_over(self, name: str, *, is_frozen: bool) -> None:
        pid, limit_s = await in_thread(processes.pid, name), FREEZE_LIMIT_S if is_frozen else CRASH_LIMIT_S
        self._record.fault(f"{'SIGSTOP' if is_frozen else 'kill -9'} {name}")
        writer, hurt_at = await _price_writer(), time.monotonic()
        processes.send(pid, signal.SIGSTOP if is_frozen else signal.SIGKILL)
        try:
            async with asyncio.timeout(60):
                while name == "feed" and await _price_writer() == writer:  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
                while name == "triggers" and await in_thread(processes.pid, name) in (0, pid):  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
                await self._crowd.until_acknowledged(self._clients[:9])
        finally:
            took_s = time.monotonic() - hurt_at
            if is_frozen:
                processes.send(pid, signal.SIGCONT)
        what = f"The standby {name} takes over within {limit_s} s of a {'freeze' if is_frozen else 'crash'}"
        self._record.check_speed(what, f"{took_s:.1f} s with {len(self._crowd.resting)} live orders", took_s < limit_s)
        await asyncio.sleep(4)  # for the other to be ready as a standby again

    async def _recover(self) -> None:
        async with asyncio.timeout(60):
            await self._crowd.until_acknowledged(self._clients[:9])
        await asyncio.sleep(2)

    async def _memory(self) -> int:
        pids = [await in_thread(processes.pid, name) for name in ("api", "rms", "gateway")]
        return sum(map(processes.resident_bytes, pids))


async def _price_writer() -> str:
    return (await asyncio.to_thread(prices.position_blocking)).writer
