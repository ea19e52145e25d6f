"""However a Python program waits, market time passes at once and by exactly that much. No broker is needed."""

import json
import os
import socketserver
import subprocess
import sys
import tempfile
import textwrap
import threading
from pathlib import Path

import pytest

from sandbox.backtest import certificate
from sandbox.backtest.program import STARTUP_FOLDER
from sandbox.backtest.shim.clock import SECOND_NS, SharedClock

START_S = 1_799_034_300
PREAMBLE = f"""
import asyncio, concurrent.futures, queue, select, socket, subprocess, threading, time
from datetime import datetime
def now(*what):
    print(*what, round(time.time() - {START_S}, 3))
"""
PROGRAMS = {
    "a week of sleep": ("time.sleep(7 * 86400); now()", "604800.0"),
    "timeouts": (
        """
        threading.Event().wait(10); now()
        try:
            queue.SimpleQueue().get(timeout=20)
        except queue.Empty:
            now()
        select.select([], [], [], 30); now()
        """,
        "10.0 30.0 60.0",
    ),
    "threads take turns in order": (
        """
        def work(name, period):
            for _ in range(2):
                sum(range(200_000 if name == "a" else 0))
                time.sleep(period); now(name)
        for each in (("a", 60), ("b", 60), ("c", 45)):
            threading.Thread(target=work, args=each).start()
        """,
        "c 45.0 a 60.0 b 60.0 c 90.0 a 120.0 b 120.0",
    ),
    "a lock held through a sleep": (
        """
        lock = threading.RLock()
        def work():
            with lock:
                time.sleep(100)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            for _ in range(3):
                pool.submit(work)
        now()
        """,
        "300.0",
    ),
    "a timer and a join": ("timer = threading.Timer(90, now); timer.start(); timer.join(30); now()", "30.0 90.0"),
    "asyncio": (
        """
        async def main():
            await asyncio.gather(asyncio.sleep(5), asyncio.get_running_loop().run_in_executor(None, time.sleep, 50))
            now()
            await asyncio.sleep(3600); now()
        asyncio.run(main())
        """,
        "50.0 3650.0",
    ),
    "a loop that only reads the clock": (
        """
        while datetime.now().minute != 20:
            pass
        now()
        """,
        "300.0",
    ),
    "a loop that only reads the monotonic clock": (
        """
        until = time.monotonic() + 3
        while time.perf_counter() < until:
            pass
        now()
        """,
        "3.0",
    ),
    "a main thread that spins": (
        """
        import os
        threading.Thread(target=lambda: (time.sleep(600), now(), os._exit(0))).start()
        while True:
            pass
        """,
        "600.0",
    ),
    "a queue and a pool of processes": (
        """
        import multiprocessing
        forking = multiprocessing.get_context("fork")
        items = forking.Queue()
        forking.Process(target=items.put, args=["sent"]).start()
        with forking.Pool(2) as pool:
            print(items.get(), *pool.map(abs, [-1, -2]))
        """,
        "sent 1 2",
    ),
    "a command takes no time": ("subprocess.run(['sleep', '0.2'], timeout=5, capture_output=True); now()", "0.0"),
}


@pytest.fixture
def environment():
    """The runner here grants every wait, and has no events of its own."""

    class Runner(socketserver.StreamRequestHandler):
        def handle(self):
            for line in self.rfile:
                if deadline_ns := int(line.partition(b" ")[2] or 0):
                    clock.set(deadline_ns)
                self.wfile.write(b"0\n")

    with tempfile.TemporaryDirectory() as folder:
        shim = {"url": "http://127.0.0.1:1", "tls_port": 2, "certificate": certificate.make(Path(folder))[1]}
        shim |= {"clock_file": f"{folder}/clock", "runner": f"{folder}/runner"}
        clock = SharedClock(shim["clock_file"])
        clock.set(START_S * SECOND_NS)
        with socketserver.ThreadingUnixStreamServer(shim["runner"], Runner) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            yield {
                "PATH": os.environ["PATH"],
                "PYTHONPATH": STARTUP_FOLDER,
                "KITE_SHIM": json.dumps(shim),
                "TZ": "IST-5:30",
            }
            server.shutdown()


@pytest.mark.parametrize("python", os.environ.get("SHIM_PYTHONS", sys.executable).split())
@pytest.mark.parametrize("name", PROGRAMS)
def test_time_passes_by_exactly_the_wait(environment, name, python):
    source, expected = PROGRAMS[name]
    command = [python, "-u", "-c", PREAMBLE + textwrap.dedent(source)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=False)
    assert (done.stdout.split(), done.stderr, done.returncode) == (expected.split(), "", 0)


def test_a_program_that_is_stopped_runs_its_clean_up(environment):
    source = "import os, time\ntry: os.kill(os.getpid(), 15); time.sleep(1)\nfinally: print('saved')"
    done = subprocess.run([sys.executable, "-c", source], env=environment, capture_output=True, text=True, check=False)
    assert (done.stdout, done.returncode) == ("saved\n", 143)


def test_a_python_whose_shim_fails_runs_nothing(environment):
    command = [sys.executable, "-c", "print('ran')"]
    done = subprocess.run(command, env=environment | {"KITE_SHIM": "{}"}, capture_output=True, text=True, check=False)
    assert (done.stdout, done.returncode) == ("", 1)
    assert "cannot be pointed at the demo" in done.stderr
