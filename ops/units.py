"""Generates systemd units from the Procfile, for one host or several."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from ops import procfile
from orders.model.numbering import PARTITIONS

PYTHON = "/opt/kite/bin/python"
PLAIN_PATH = re.compile(r"/[\w./-]+", re.ASCII)
FIRST_PORT = 9400
# The worker needs time to finish an end-of-day step. Other processes commit before they reply, so can stop at once.
STOP_TIMEOUT_S = {"worker": 60}
# These run only on the first host, or the first two.
MOST_HOSTS = {"beat": 1, "watch": 1, "feed": 1, "gateway": 2, "triggers": 2}

_SERVICE = """\
# Written by `kite export_units`.
[Unit]
Description=Kite {name}
PartOf=kite.target
Wants=network-online.target
After=network-online.target postgresql.service redis-server.service
StartLimitIntervalSec=0

[Service]
User=kite
Environment=KITE_PROCESS={name} KITE_RUN_DIR=/run/kite KITE_FILES_DIR=/var/lib/kite XDG_CACHE_HOME=/var/cache
EnvironmentFile=/etc/kite/processes.env
EnvironmentFile=/etc/kite/kite.env
EnvironmentFile=-/etc/kite/{kind}.env
ExecStart=/bin/sh -c 'exec {python} {arguments}'
Restart=always
RestartSec=1
TimeoutStopSec={stop_timeout_s}
LimitNOFILE=1048576
WorkingDirectory=/var/lib/kite
StateDirectory=kite
StateDirectoryMode=0700
CacheDirectory=kite
RuntimeDirectory=kite
RuntimeDirectoryMode=0700
RuntimeDirectoryPreserve=yes
UMask=0077
NoNewPrivileges=yes
CapabilityBoundingSet=
PrivateDevices=yes
PrivateTmp=yes
ProtectControlGroups=yes
ProtectHome=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectSystem=strict
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
RestrictNamespaces=yes
RestrictSUIDSGID=yes
"""
_TARGET = """\
# Written by `kite export_units`.
[Unit]
Description=Kite
{wants}
[Install]
WantedBy=multi-user.target
"""


class Process(NamedTuple):
    kind: str
    address: str  # of its metrics
    options: str = ""


Processes = dict[str, Process]  # by name


def files(python: str = PYTHON) -> dict[str, str]:
    kinds = procfile.python_arguments()
    names = [*kinds, *(f"{kind}-2" for kind in kinds if kind in procfile.WITH_STANDBYS)]
    processes = _numbered(dict.fromkeys(names, ""), "127.0.0.1")
    return _of_a_host(processes, processes, python, "") | _targets(processes)


def files_of_hosts(hosts: Mapping[str, str], python: str = PYTHON) -> dict[str, str]:
    """The files for several hosts, given by name and address, in a folder for each.

    Each host runs an RMS for its own share of the partitions, and another for the previous host's share.
    """
    shares = [range(PARTITIONS * at // len(hosts), PARTITIONS * (at + 1) // len(hosts)) for at in range(len(hosts))]
    placed = {}
    for at, (host, address) in enumerate(hosts.items()):
        kinds = [kind for kind in procfile.python_arguments() if kind != "rms" and at < MOST_HOSTS.get(kind, at + 1)]
        options = {f"{kind}-{host}": "" for kind in kinds} | ({f"feed-2-{host}": ""} if "feed" in kinds else {})
        for share in (shares[at], shares[at - 1]):
            options[f"rms-{share[0]}-{share[-1]}-{host}"] = f" --partitions {' '.join(map(str, share))}"
        placed[host] = _numbered(options, address)
    everyone = {name: process for its in placed.values() for name, process in its.items()}
    return _targets(everyone) | {
        f"{host}/{name}": text
        for host, its in placed.items()
        for name, text in _of_a_host(its, everyone, python, f"KITE_RMS_HOST={hosts[host]}\n").items()
    }


def _numbered(options: Mapping[str, str], host: str) -> Processes:
    return {
        name: Process(name.partition("-")[0], f"{host}:{port}", options[name])
        for port, name in enumerate(options, FIRST_PORT)
    }


def _of_a_host(its: Processes, everyone: Processes, python: str, settings: str) -> dict[str, str]:
    lines = procfile.python_arguments()
    services = {
        f"kite-{name}.service": _SERVICE.format(
            name=name,
            kind=kind,
            python=python,
            arguments=lines[kind].replace("$", "$$") + options,  # for the shell to expand, and not systemd
            stop_timeout_s=STOP_TIMEOUT_S.get(kind, 10),
        )
        for name, (kind, _, options) in its.items()
    }
    addresses = ",".join(f"{name}={each.address}" for name, each in everyone.items())
    return services | {
        "kite.target": _TARGET.format(wants="".join(f"Wants={name}\n" for name in services)),
        "processes.env": f"KITE_PROCESSES={addresses}\n{settings}",
    }


def _targets(everyone: Processes) -> dict[str, str]:
    targets = [
        {"targets": [each.address], "labels": {"process": name, "kind": each.kind}} for name, each in everyone.items()
    ]
    return {"targets.json": "[\n" + ",\n".join(f"  {json.dumps(target)}" for target in targets) + "\n]\n"}
