"""Places the processes on the two hosts. The exchange, Redis, the feed handler and the clients are outside both."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path

from sandbox.demo import launcher, servers
from sandbox.demo.children import Child, stop, wait_until
from sandbox.demo.identity import Demo, MarketAccess, secrets_of, write_private
from sandbox.drill.hosts.network import Host, Network
from sandbox.drill.hosts.postgres import Postgres
from sandbox.exchange.config import LOOPBACK

# The namespaces are new, so every port is free.
WEB_PORT, FIRST_PRIVATE_PORT = 8000, 9400
EXCHANGE_PORTS = FIX_PORT, CONTROL_PORT, *_ = list(range(7000, 7000 + launcher.EXCHANGE_PORTS))

LOW, HIGH = range(8), range(8, 16)
_SERVERS = ("api", "ticker", "worker")
_OWNERS = ("rms-low", "rms-high", "gateway", "triggers")
_ONLY_ON_B = ("web", "beat", "watch")


def settings_for(network: Network, folder: Path, run_folder: Path) -> dict[str, str]:
    """The settings that every process shares. Also writes the exchange's configuration."""
    secrets, outside = secrets_of(folder), network.outside.address
    options = launcher.Options(folder, WEB_PORT, True, "simulated", None, True, None)
    write_private(folder / "exchange.json", exchange := launcher.exchange_config_of(options, secrets, EXCHANGE_PORTS))
    both = ",".join(f"{host.address}:5432" for host in network.hosts)
    stores = servers.Servers(
        f"postgresql://kite@{both}/postgres?target_session_attrs=read-write", f"redis://{outside}", []
    )
    settings = launcher.settings_of(options, secrets, exchange, stores, run_folder)
    for name in ("KITE_FIX_LINES", "KITE_EXCHANGE_URL"):
        settings[name] = settings[name].replace(LOOPBACK, outside)
    placed = [*product(_SERVERS + _OWNERS, network.hosts), *product(_ONLY_ON_B, [network.b]), ("feed", network.outside)]
    return settings | {
        "KITE_ALLOWED_HOSTS": ",".join(host.address for host in network.hosts),
        "KITE_PROCESSES": ",".join(
            f"{name}-{host.name}={host.address}:{port}" for port, (name, host) in enumerate(placed, FIRST_PRIVATE_PORT)
        ),
    }


class Deployment:
    """The two-host deployment. Create it in a process that is outside both hosts and has the shared settings."""

    def __init__(self, network: Network, folder: Path, stack: ExitStack) -> None:
        self.network = network
        last_to_stop = stack.enter_context(ExitStack())
        self.postgres = {host: Postgres(host, folder, last_to_stop) for host in network.hosts}
        self.children: dict[str, Child] = {}
        self._folder, self._stack = folder, stack
        self._run_folders = {host: servers.socket_folder(stack) for host in (*network.hosts, network.outside)}

    def start(self) -> list[Demo]:
        """Starts everything, and returns each host's addresses.

        The first has the primary, and every owner but one RMS.
        """
        a, b, outside = *self.network.hosts, self.network.outside
        self.postgres[a].start_as_primary()
        self._stack.callback(lambda: stop(*self.children.values()))
        redis = [str(servers.programs() / "redis-server"), "--bind", outside.address, "--protected-mode", "no"]
        self._start("redis", outside, [*redis, "--save", ""])
        python = [sys.executable, "-m"]
        self._start(
            "forward", outside, [*python, f"{__package__}.forward", outside.address, f"{FIX_PORT}", f"{CONTROL_PORT}"]
        )
        exchange = self._start("exchange", outside, [*python, "sandbox.exchange", str(self._folder / "exchange.json")])
        clients = launcher.prepare(self._folder, dict(os.environ), exchange).clients
        self.postgres[b].start_as_standby_of(self.postgres[a])

        self._start_kite("feed", outside)
        for first, second, in_all in [(a, b, len(_OWNERS)), (b, a, 2 * len(_OWNERS))]:
            self.start_rms(first, LOW)
            self.start_rms(second, HIGH)
            self._start_kite("gateway", first)
            self._start_kite("triggers", first)
            self._await_jobs(in_all)
        for job, host in [*product(_SERVERS, [a, b]), *product(_ONLY_ON_B, [b])]:
            self._start_kite(job, host)
        market = MarketAccess(os.environ["KITE_EXCHANGE_URL"], os.environ["KITE_EXCHANGE_TOKEN"])
        web = f"http://{b.address}:{WEB_PORT}"
        fronts = [
            Demo(web, f"http://{at}:{WEB_PORT + 1}", f"ws://{at}:{WEB_PORT + 2}", market, "", [], clients)
            for at in (a.address, b.address)
        ]
        wait_until(lambda: all(map(launcher.is_ready, fronts)), "both hosts", self.children.values(), timeout_s=180)
        write_private(self._folder / "demo.json", fronts[1])
        return fronts

    def start_rms(self, host: Host, partitions: Sequence[int]) -> None:
        self._start_kite(
            "rms", host, "rms-low" if 0 in partitions else "rms-high", f" --partitions {' '.join(map(str, partitions))}"
        )

    def jobs(self, primary: Host) -> list[tuple[str, str, bool]]:
        """Each owner and standby that this Postgres knows: its job, its host's address, and whether it serves."""
        return self.postgres[primary].ask(
            """
            SELECT DISTINCT ON (pid) split_part(application_name, ' ', 2), host(client_addr), granted
            FROM pg_stat_activity JOIN pg_locks USING (pid)
            WHERE application_name LIKE 'kite % owner %' AND locktype = 'advisory' AND mode = 'ExclusiveLock'
            ORDER BY pid, granted
            """
        )

    def _await_jobs(self, count: int) -> None:
        wait_until(lambda: len(self.jobs(self.network.a)) == count, "the owners", self.children.values())

    def _start_kite(self, job: str, host: Host, name: str = "", arguments: str = "") -> None:
        shell, option, line, python = launcher.commands_of(standbys=False)[job]
        name = f"{name or job}-{host.name}"
        own = {"KITE_PROCESS": name, "KITE_HOST": host.address, "KITE_RMS_HOST": host.address}
        self._start(name, host, [shell, option, line + arguments, python], own)

    def _start(self, name: str, host: Host, command: list[str], own: dict[str, str] | None = None) -> Child:
        run_folder = str(self._run_folders[host])
        environment = os.environ | {"KITE_RUN_DIR": run_folder} | (own or {})
        child = self.children[name] = Child(name, command, self._folder, {"env": environment, "cwd": run_folder})
        with host.entered():
            child.start()
        return child
