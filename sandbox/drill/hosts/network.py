"""Two hosts and the world outside them, as network namespaces on one bridge. None has a route to anywhere else."""

import ctypes
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sandbox.demo import DemoError

_CLONE_NEWNET = 0x4000_0000
# Deletes the namespaces, and so their interfaces, when its stdin closes. That happens even after `kill -9`.
_JANITOR = 'trap "" INT TERM HUP; read _; for name; do ip netns delete "$name"; done'


@dataclass(frozen=True)
class Host:
    network: str
    name: str
    number: int

    @property
    def namespace(self) -> str:
        return f"{self.network}-{self.name}"

    @property
    def address(self) -> str:
        return f"192.0.2.{self.number}"  # a range that is kept for examples

    @property
    def mac(self) -> str:
        return f"02:00:00:00:00:{self.number:02x}"

    def ip(self, arguments: str) -> None:
        _ip(f"-netns {self.namespace} {arguments}")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Enters the host's network namespace, so that processes which this thread starts run on this host."""
        with Path("/proc/thread-self/ns/net").open() as home, Path("/run/netns", self.namespace).open() as away:
            _enter(away.fileno())
            try:
                yield
            finally:
                _enter(home.fileno())


class Network:
    def __init__(self, name: str) -> None:
        self.name = name
        self.a, self.b, self.outside = Host(name, "a", 1), Host(name, "b", 2), Host(name, "outside", 100)
        self.hosts = self.a, self.b

    def cut_off(self, host: Host) -> None:
        """Drops the host's packets in both directions. Its link stays up, so neither it nor its peers are told."""
        self.outside.ip(f"link set to-{host.name} nomaster")

    def plug_in(self, host: Host) -> None:
        self.outside.ip(f"link set to-{host.name} master bridge0")

    def let_half_back(self, host: Host) -> None:
        """Reconnects the host to the outside, but not to the other host."""
        self.outside.ip(f"link set to-{host.name} down master bridge0")
        self._isolate("on")
        self.outside.ip(f"link set to-{host.name} up")

    def mend(self) -> None:
        self._isolate("off")

    def _isolate(self, setting: str) -> None:
        for host in self.hosts:
            self.outside.ip(f"link set to-{host.name} type bridge_slave isolated {setting}")


def unsupported_reason() -> str:
    """Why this machine cannot make the network, or an empty string if it can."""
    if os.geteuid() != 0:
        return "Two hosts are made of network namespaces, which needs root."
    return "" if shutil.which("ip") else "Two hosts are made with `ip`: install iproute2."


@contextmanager
def temporary_network() -> Iterator[Network]:
    if reason := unsupported_reason():
        raise DemoError(reason)
    network = Network(f"kite-drill-{secrets.token_hex(4)}")
    everyone = [network.outside, *network.hosts]
    janitor = ["/bin/sh", "-c", _JANITOR, "janitor", *(host.namespace for host in everyone)]
    with subprocess.Popen(janitor, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True):
        for host in everyone:
            _ip(f"netns add {host.namespace}")
        network.outside.ip("link add bridge0 type bridge")
        for host in network.hosts:
            network.outside.ip(f"link add to-{host.name} up type veth peer name eth0 netns {host.namespace}")
            network.plug_in(host)
        for host in everyone:
            device = "bridge0" if host is network.outside else "eth0"
            host.ip("link set lo up")
            host.ip(f"link set {device} address {host.mac} up")
            host.ip(f"address add {host.address}/24 dev {device}")
            # Without ARP, which would soon report a cut-off host as unreachable.
            for other in set(everyone) - {host}:
                host.ip(f"neighbour add {other.address} lladdr {other.mac} dev {device} nud permanent")
        yield network


def _ip(arguments: str) -> None:
    command = ["ip", *arguments.split()]
    if (result := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
        raise DemoError(f"`ip {arguments}` failed: {result.stderr.strip()}")


def _enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, _CLONE_NEWNET):
        raise DemoError(f"Cannot enter a network namespace: {os.strerror(ctypes.get_errno())}.")
