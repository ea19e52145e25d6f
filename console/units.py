"""The Procfile as systemd units, for one host."""

import json
import re

from common import procfile

PYTHON = "/opt/kite/bin/python"
PLAIN_PATH = re.compile(r"/[\w./-]+", re.ASCII)
FIRST_PORT = 9400
# Time to finish a step of the end of day. The others have nothing to finish: all that they have said is committed.
STOP_TIMEOUT_S = {"worker": 60}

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


def files(python: str = PYTHON) -> dict[str, str]:
    lines = procfile.python_arguments()
    kinds = {name: name for name in lines} | {f"{name}-2": name for name in lines if name in procfile.WITH_STANDBYS}
    addresses = {name: f"127.0.0.1:{port}" for port, name in enumerate(kinds, FIRST_PORT)}
    services = {
        f"kite-{name}.service": _SERVICE.format(
            name=name,
            kind=kind,
            python=python,
            arguments=lines[kind].replace("$", "$$"),  # for the shell to expand, and not systemd
            stop_timeout_s=STOP_TIMEOUT_S.get(kind, 10),
        )
        for name, kind in kinds.items()
    }
    targets = [
        {"targets": [addresses[name]], "labels": {"process": name, "kind": kind}} for name, kind in kinds.items()
    ]
    return services | {
        "kite.target": _TARGET.format(wants="".join(f"Wants={name}\n" for name in services)),
        "processes.env": f"KITE_PROCESSES={','.join(map('='.join, addresses.items()))}\n",
        "targets.json": "[\n" + ",\n".join(f"  {json.dumps(target)}" for target in targets) + "\n]\n",
    }
