import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from ops import procfile
from sandbox.demo import ports
from sandbox.demo.background import KITE, environment_for
from sandbox.demo.market import DemoMarket
from tests.stack.support import Trader, started, succeed
from tests.support import eventually

ROOT = Path(__file__).parents[2]


def refusal(folder, *arguments):
    result = subprocess.run(
        [*KITE, *arguments], env=environment_for(folder), capture_output=True, text=True, check=False
    )
    assert result.returncode == 1
    (sentence,) = result.stderr.splitlines()
    return sentence


def test_it_publishes_its_clients_privately_and_runs_the_procfile(stack):
    assert (stack.folder / "demo.json").stat().st_mode & 0o777 == 0o600
    assert len(stack.demo.clients) >= 5
    assert {path.stem for path in stack.folder.glob("pids/*")} == {*procfile.python_arguments(), "exchange"}
    assert stack.demo.clients[0].password in (stack.folder / "demo.log").read_text()
    trader = Trader(stack, stack.demo.clients[4])
    assert (trader.available, trader.get("/quote", i="NSE:INFY")["NSE:INFY"]["ohlc"]["close"]) == (1_000_000, 1500)


def test_opening_balances_are_dated_on_the_first_trading_day(stack):
    """Which is earlier than the calendar's date, in a demo started while the market is shut."""
    opening = Trader(stack, stack.demo.clients[4]).get("/funds/statement")[0]
    assert (opening["narration"], opening["date"]) == ("Opening balance", DemoMarket(stack.demo).status()["first_day"])


def test_it_listens_only_on_loopback(stack):
    sockets = [each for child in psutil.Process(stack.process.pid).children() for each in child.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_restart_beside_another_demo_keeps_open_orders_working(stack, tmp_path):
    # Under a folder that Postgres's user cannot enter, and too long for a socket's path.
    folder = tmp_path / ("a long name " * 12)
    with started(folder, "--still") as first:
        buyer, seller = (Trader(first, client) for client in first.demo.clients[:2])
        order_id = buyer.rest("BUY", 10, 1499)
        seller.wait(seller.place("SELL", 4, 1499), "COMPLETE")
        assert first.demo.clients[0].api_secret != stack.demo.clients[0].api_secret
        children = psutil.Process(first.process.pid).children(recursive=True)
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait() == 0
    assert [child for child in children if child.is_running()] == []
    assert not (folder / "demo.json").exists()

    with started(folder, "--still") as second:
        buyer, seller = (Trader(second, client) for client in first.demo.clients[:2])
        buyer.wait(order_id, "OPEN", filled_quantity=4)
        buyer.modify(order_id, price=1500)
        seller.wait(seller.place("SELL", 6, 1499), "COMPLETE")
        buyer.wait(order_id, "COMPLETE")
        assert (buyer.available, len(buyer.get("/trades"))) == (984_985.16, 2)  # ₹14,996, and ₹18.84 of charges
        succeed(second, "verify")

        children = psutil.Process(second.process.pid).children()
        second.process.kill()
        eventually(lambda: all(not child.is_running() or child.status() == "zombie" for child in children))


def test_a_full_disk_does_not_stop_a_running_demo(stack):
    def said():
        return (stack.folder / "demo.log").read_text()

    pid, unwritable = stack.pid("beat"), stack.folder / "pids" / "beat.new"
    unwritable.symlink_to("/dev/full")
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: "has failed: No space left on device. The demo keeps trying." in said())
    unwritable.unlink()
    eventually(lambda: "Restarted beat" in said().rpartition("keeps trying")[2])
    assert psutil.Process(stack.pid("beat")).ppid() == stack.process.pid
    assert (said().count("keeps trying"), "Traceback" in said()) == (1, False)


@pytest.mark.parametrize("name", ["secrets.new", "pids/postgres.new", "accounts.new"])
def test_a_disk_that_is_full_at_the_start_gets_one_sentence(tmp_path, name):
    (tmp_path / "pids").mkdir()
    (tmp_path / name).symlink_to("/dev/full")
    assert "No space left on device" in refusal(tmp_path, "demo", "--still", "--port", str(ports.pick(1, run=3)[0]))


def test_a_port_in_use_gets_one_sentence(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        sentence = refusal(tmp_path, "demo", "--port", str(port))
    assert sentence == f"Port {port} cannot be used (address already in use); choose another with --port."


def test_a_port_that_one_process_has_picked_is_not_picked_by_another():
    (ours,) = ports.pick(1)
    script = f"from sandbox.demo import ports; ports.pick(1, avoid=set(range(65536)) - {{{ours}}})"
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=False)
    assert "There are no free ports" in result.stderr


def test_a_folder_in_use_gets_one_sentence_and_its_demo_is_unharmed(stack):
    assert "already running" in refusal(stack.folder, "demo", "--port", str(ports.pick(1, run=3)[0]))
    assert (stack.folder / "demo.json").exists()


def test_a_command_without_a_demo_says_how_to_start_one(tmp_path):
    assert "No demo is running" in refusal(tmp_path, "verify")


def test_a_missing_compiler_gets_one_sentence(tmp_path):
    for name in ("run", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path)
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "CXX": "no-such-compiler"}
    result = subprocess.run([tmp_path / "run", "demo"], env=variables, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    (sentence,) = result.stderr.splitlines()
    assert "needs a C++ compiler" in sentence


@pytest.mark.timeout(600)
def test_the_wheel_gives_a_kite_command_that_works_outside_the_checkout(tmp_path, monkeypatch):
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path / "site", ROOT], check=True
    )
    monkeypatch.chdir(tmp_path)
    variables = {"PYTHONPATH": str(tmp_path / "site")}
    with started(tmp_path / "demo", "--still", variables=variables, program=[str(tmp_path / "site/bin/kite")]) as stack:
        trader = Trader(stack, stack.demo.clients[0])
        trader.rest()
        page = trader.call("GET", "/connect/login", params={"v": 3, "api_key": trader.credentials.api_key})
        assert page.status_code == 200
        assert str(ROOT) not in psutil.Process(stack.pid("rms")).environ()["PYTHONPATH"]
