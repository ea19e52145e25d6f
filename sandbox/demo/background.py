"""Runs a demo in the background, for tests and benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sandbox.demo import DemoError, ports
from sandbox.demo.identity import Demo

KITE = (sys.executable, "-m", "kite")
START_TIMEOUT_S = 300  # the first start on a machine downloads Postgres


@dataclass
class Stack:
    folder: Path
    demo: Demo
    process: subprocess.Popen[bytes]
    environment: dict[str, str]
    program: Sequence[str]

    def pid(self, name: str) -> int:
        return int((self.folder / "pids" / f"{name}.pid").read_text())

    def command(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Runs a management command against this demo."""
        command = [*self.program, *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)


def environment_for(folder: Path) -> dict[str, str]:
    """The environment for a demo: this process's, without variables that point at other settings or servers."""
    foreign = ("KITE_", "DJANGO_SETTINGS_MODULE", "DATABASE_URL", "REDIS_URL")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return kept | {"KITE_DATA_DIR": str(folder)}


@contextmanager
def started(
    folder: Path, *arguments: str, variables: Mapping[str, str] | None = None, program: Sequence[str] = KITE
) -> Iterator[Stack]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "demo.json").unlink(missing_ok=True)
    environment, log = environment_for(folder) | dict(variables or {}), folder / "demo.log"
    command = [*program, "demo", "--port", str(ports.pick(1, run=3)[0]), *arguments]
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not (folder / "demo.json").exists():
            if process.poll() is not None or time.monotonic() > deadline:
                raise DemoError(f"The demo did not start: {log.read_text().strip()}")
            time.sleep(0.05)
        demo = Demo.read(folder)
        yield Stack(folder, demo, process, environment, program)
    finally:
        process.terminate()
        process.wait()
