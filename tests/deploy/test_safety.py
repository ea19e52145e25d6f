import os
import re
import secrets
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command

from kite import celery
from ops import units
from sandbox.demo.background import KITE, environment_for

DEPLOY = Path(__file__).parents[2] / "deploy"
STRONG = {
    "KITE_SECRET_KEY": secrets.token_urlsafe(48),
    "KITE_ENCRYPTION_KEYS": Fernet.generate_key().decode(),
    "KITE_WEB_URL": "https://broker.example",
    "KITE_TRUSTED_PROXIES": "127.0.0.1",
}


def run(command, folder, **variables):
    environment = environment_for(folder) | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)


@pytest.mark.parametrize(
    ("command", "variables", "named"),
    [
        ([*KITE, "rms"], {}, "KITE_SECRET_KEY"),
        ([*KITE, "rms"], STRONG | {"KITE_SECRET_KEY": "change-me-please-" * 4}, "KITE_SECRET_KEY must"),
        ([*KITE, "gateway"], STRONG | {"KITE_ENCRYPTION_KEYS": "A" * 43 + "="}, "KITE_ENCRYPTION_KEYS must"),
        ([*KITE, "gateway"], STRONG, "Set KITE_FIX_LINES"),
        ([*KITE, "feed"], STRONG | {"KITE_PAYMENT_SECRET": "secret"}, "KITE_PAYMENT_SECRET must"),
        ([sys.executable, "-c", "import kite.asgi"], {}, "KITE_SECRET_KEY"),
        (
            [sys.executable, "-m", "celery", "-A", "kite.celery", "worker"],
            {"KITE_SECRET_KEY": "x"},
            "KITE_SECRET_KEY must",
        ),
    ],
)
def test_nothing_starts_with_a_missing_or_weak_secret(tmp_path, command, variables, named):
    result = run(command, tmp_path, **variables)
    assert result.returncode == 1
    assert named in result.stderr


def test_djangos_deployment_checks_are_clean_and_the_sandbox_is_off(tmp_path):
    result = run([*KITE, "check", "--deploy", "--fail-level", "DEBUG"], tmp_path, **STRONG)
    assert result.returncode == 0, result.stderr
    assert "Unknown command" in run([*KITE, "market", "open"], tmp_path, **STRONG).stderr


def test_celery_accepts_only_json():
    assert celery.app.conf.accept_content == celery.app.conf.result_accept_content == ["json"]


def test_the_units_are_those_of_the_procfile():
    assert {path.name: path.read_text() for path in (DEPLOY / "systemd").iterdir()} == units.files()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_units():
    command = ["systemd-analyze", "verify", *(DEPLOY / "systemd").glob("kite*")]
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ)
    assert "kite" not in result.stdout + result.stderr
    assert result.returncode == 0


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed (Debian: apt install prometheus)")
@pytest.mark.parametrize(
    "arguments", ["check rules alerts.yml", "test rules alerts.test.yml", "check config prometheus.yml"]
)
def test_promtool_accepts_the_alert_rules(arguments):
    subprocess.run(["promtool", *arguments.split()], cwd=DEPLOY / "prometheus", check=True)


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_several_hosts_give_each_partition_an_owner_and_a_standby_elsewhere(tmp_path, names):
    call_command("export_units", tmp_path, "--hosts", *(f"{name}=10.0.0.{n}" for n, name in enumerate(names, 1)))
    services = {path: path.read_text() for path in tmp_path.glob("*/*.service")}
    serving = defaultdict(set)
    for path, text in services.items():
        for number in " ".join(re.findall(r"--partitions ([\d ]+)'", text)).split():
            serving[int(number)].add(path.parent.name)
    assert {number: len(hosts) for number, hosts in serving.items()} == dict.fromkeys(range(16), 2)
    kinds = Counter(path.name.split("-")[1] for path in services)
    assert (kinds["beat"], kinds["watch"], kinds["gateway"], kinds["api"]) == (1, 1, 2, len(names))

    listed, own_address = (tmp_path / "b" / "processes.env").read_text().split()
    addresses = dict(each.split("=") for each in listed.removeprefix("KITE_PROCESSES=").split(","))
    assert {f"kite-{name}.service" for name in addresses} == {path.name for path in services}
    assert (len(set(addresses.values())), own_address) == (len(services), "KITE_RMS_HOST=10.0.0.2")


@pytest.mark.parametrize("hosts", ["a=10.0.0.1", "a=10.0.0.1 a=10.0.0.2", "a=10.0.0.1 ../b=10.0.0.2", "a=x b=y"])
def test_hosts_that_make_no_layout_are_refused(tmp_path, hosts):
    with pytest.raises(CommandError, match="--hosts"):
        call_command("export_units", tmp_path, "--hosts", *hosts.split())
    assert not list(tmp_path.iterdir())
