"""The scenarios of the two-host drill, in order."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable, Sequence

import aiohttp

from accounts.credentials import Credentials
from common.db.aio import in_thread
from orders import selectors
from orders.model.numbering import PARTITIONS, partition_of
from sandbox.demo import DemoError
from sandbox.demo.children import stop
from sandbox.drill.drill_log import DrillLog
from sandbox.drill.hosts.deployment import HIGH, LOW, Deployment
from sandbox.drill.hosts.network import Host
from sandbox.drill.hosts.postgres import WAL_SENDER_TIMEOUT_S
from sandbox.drill.load_clients import LoadClients, is_poor

# By then the old primary's own processes have left it.
PROMOTE_AFTER_S = WAL_SENDER_TIMEOUT_S + 1
PATIENCE_S = 60


class Scenarios:
    def __init__(self, site: Deployment, crowd: LoadClients, clients: Sequence[Credentials], record: DrillLog) -> None:
        self._site, self._crowd, self._record, self._network = site, crowd, record, site.network
        self._a, self._b = site.network.hosts
        self._fronts = crowd.fronts.copy()
        rich = [client for number, client in enumerate(clients) if not is_poor(number)]
        self._probers = [[each for each in rich if partition_of(each.user_id) in half][:5] for half in (LOW, HIGH)]

    async def split(self) -> None:
        await self._until_all_trade()
        await self._check_owners("The partitions are split over both hosts", {self._a: LOW, self._b: HIGH})

    async def cut_and_promote(self) -> float:
        """Cuts off the primary's host and promotes the standby. Returns the seconds for which trading was down."""
        record, crowd = self._record, self._crowd
        record.fault("host a, which has the primary, is cut off")
        self._network.cut_off(self._a)
        cut_at = time.monotonic()
        await asyncio.sleep(PROMOTE_AFTER_S / 2)
        crowd.fronts = self._fronts[1:]  # the load balancer's health check has failed
        await asyncio.sleep(PROMOTE_AFTER_S / 2)
        record.fault("the standby on host b is promoted")
        await asyncio.to_thread(self._site.postgres[self._b].promote)
        promoted_at = time.monotonic()
        await self._until_all_trade()
        now = time.monotonic()
        record.say(f"Trading was out for {now - cut_at:.1f} s, of which {now - promoted_at:.1f} s after the promotion")
        await self._check_owners("Host b has taken every partition", {self._b: range(PARTITIONS)})
        return now - cut_at

    async def let_back(self, seconds: float) -> None:
        """Reconnects the old primary's host, on which Postgres and every other process are still running."""
        record, crowd, old = self._record, self._crowd, self._site.postgres[self._a]
        shown = "SELECT count(*) FROM orders_orderevent"
        ((before,),) = await asyncio.to_thread(old.ask, shown)
        client = self._probers[0][0]
        latest = max(order["order_id"] for order in await crowd.call(client, "/orders"))

        record.fault("host a reaches the clients, Redis and the exchange again, but not host b")
        answers = Counter[str]()
        reading = asyncio.create_task(self._keep_reading(client, latest, answers))
        self._network.let_half_back(self._a)
        crowd.fronts = self._fronts
        await asyncio.sleep(seconds)
        await until(answers.total, "host a to answer")
        record.fault("host a is back, with its old primary still running")
        self._network.mend()
        await until(lambda: answers["true"], "host a to serve again")
        reading.cancel()
        record.check("Host a never answers from its old primary", dict(answers), not answers["stale"])

        def standbys() -> list[str]:
            return sorted(job for job, at, serves in self._site.jobs(self._b) if at == self._a.address and not serves)

        await until(lambda: len(standbys()) >= 4, "host a's standbys")
        jobs = standbys()
        record.check("Host a's owners have become standbys", jobs, jobs == ["gateway", "rms", "rms", "triggers"])
        await asyncio.sleep(seconds)
        ((now,),) = await asyncio.to_thread(old.ask, shown)
        record.check("The old primary took nothing more", f"{now - before} events", now == before)

    async def move_partitions(self) -> None:
        """Moves half of one RMS's partitions to the other host, only by stopping and starting processes."""
        self._record.fault("partitions 12 to 15 move to host a")
        for host in "ab":  # the standby first
            await asyncio.to_thread(stop, self._site.children[f"rms-high-{host}"])
        old = (await in_thread(selectors.owners))[HIGH[0]]
        self._site.start_rms(self._b, HIGH[:4])
        self._site.start_rms(self._a, HIGH[4:])
        await until(lambda: old not in selectors.owners().values(), "the new owners")
        await self._until_all_trade()
        await self._check_owners("They have moved, with no data copied", {self._b: range(12), self._a: HIGH[4:]})

    async def _keep_reading(self, client: Credentials, order_id: str, answers: Counter[str]) -> None:
        """Polls host a for an order that only the new primary has, by a route that Redis does not cache."""
        url = f"{self._fronts[0].api}/orders/updates?since=0"
        while True:
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with self._crowd.http.get(url, headers={"Authorization": client.authorization}) as reply:
                    is_true = order_id in await reply.text()
                    answers["refused" if reply.status == 503 else "true" if is_true else "stale"] += 1
            await asyncio.sleep(0.05)

    async def _until_all_trade(self) -> None:
        async with asyncio.timeout(PATIENCE_S):
            await asyncio.gather(*map(self._crowd.until_acknowledged, self._probers))

    async def _check_owners(self, what: str, wanted: dict[Host, range]) -> None:
        found = {partition: address.split(":")[0] for partition, address in (await in_thread(selectors.owners)).items()}
        expected = {partition: host.address for host, partitions in wanted.items() for partition in partitions}
        self._record.check(what, dict(Counter(found.values())), found == expected)


async def until(has_come: Callable[[], object], what: str) -> None:
    """Waits until `has_come` is true. It runs in a thread, so it may block and query Postgres."""
    deadline = time.monotonic() + PATIENCE_S
    while not await in_thread(has_come):
        if time.monotonic() > deadline:
            raise DemoError(f"Gave up waiting for {what} after {PATIENCE_S} s.")
        await asyncio.sleep(0.2)
