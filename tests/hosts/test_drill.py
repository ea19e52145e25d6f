"""Two hosts, made of network namespaces."""

import json
import subprocess
import sys

import pytest

from sandbox.demo.background import KITE, environment_for
from sandbox.demo.children import wait_until
from sandbox.drill.hosts import network

pytestmark = pytest.mark.skipif(
    bool(network.unsupported_reason()), reason=f"MORE THAN ONE HOST IS NOT TESTED. {network.unsupported_reason()}"
)

HOLD_A_NETWORK = """
from sandbox.drill.hosts import network
with network.temporary_network() as made:
    print(made.name, flush=True)
    input()
"""


@pytest.mark.timeout(400)
def test_a_promotion_loses_and_doubles_nothing(tmp_path):
    command = [*KITE, "drill", "--hosts=2", "--short", f"--report={tmp_path}/drill.html", f"--keep={tmp_path}/stack"]
    result = subprocess.run(command, env=environment_for(tmp_path), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    summary = json.loads(result.stdout.splitlines()[-1])
    assert (summary["lost"], summary["duplicated"], summary["orders"] > 100) == (0, 0, True)


def test_even_kill_9_leaves_no_namespace():
    with subprocess.Popen([sys.executable, "-c", HOLD_A_NETWORK], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as it:
        name = it.stdout.readline().strip()
        assert subprocess.check_output(["ip", "netns", "list"]).count(name) == 3
        it.kill()
    wait_until(lambda: name not in subprocess.check_output(["ip", "netns", "list"]), "the namespaces to go", [])
