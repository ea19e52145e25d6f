"""Child processes that restart when they die and never outlive their parent."""

import ctypes
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sandbox.demo import DemoError

RESTART_PAUSE_S = 1.0
STOP_TIMEOUT_S = 8.0
_PR_SET_PDEATHSIG = 1


@dataclass
class Child:
    name: str
    command: list[str]
    folder: Path
    options: dict[str, Any] = field(default_factory=dict)  # for Popen
    stop_signal: signal.Signals = signal.SIGTERM
    before_start: Callable[[], None] | None = None
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0.0
    has_pid_file: bool = False

    @property
    def log(self) -> Path:
        return self.folder / "logs" / f"{self.name}.log"

    @property
    def pid_file(self) -> Path:
        return self.folder / "pids" / f"{self.name}.pid"

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> None:
        """Starts the process. Raises `OSError` if the disk is full, in which case it may still have started."""
        self.started_at, self.has_pid_file = time.monotonic(), False
        if self.before_start:
            self.before_start()
        for path in (self.log, self.pid_file):
            path.parent.mkdir(exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C reaches only the parent, which stops its children in order.
                process_group=0,
                preexec_fn=_stop_with_parent(self.stop_signal),  # noqa: PLW1509
                **self.options,
            )
        self._write_pid_file(self.process.pid)

    def _write_pid_file(self, pid: int) -> None:
        unfinished = self.pid_file.with_suffix(".new")
        try:
            unfinished.write_text(f"{pid}\n")
        except OSError:
            self.pid_file.unlink(missing_ok=True)  # its number may pass to another program
            raise
        unfinished.replace(self.pid_file)
        self.has_pid_file = True

    def revive(self) -> bool:
        """Restarts a dead process, at most once a second. After an `OSError`, a later call finishes the restart."""
        if time.monotonic() < self.started_at + RESTART_PAUSE_S:
            return False
        if self.process is None or not self.is_running:
            self.start()
        elif self.has_pid_file:
            return False
        else:
            self._write_pid_file(self.process.pid)
        return True

    def check(self) -> None:
        if not self.is_running:
            last_words = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise DemoError(f"The {self.name} process stopped while starting ({last_words}); see {self.log}.")


def wait_until(is_ready: Callable[[], object], what: str, children: Iterable[Child], timeout_s: float = 90) -> None:
    deadline = time.monotonic() + timeout_s
    while not is_ready():
        for child in children:
            child.check()
        if time.monotonic() > deadline:
            raise DemoError(f"Gave up waiting for {what} after {timeout_s:.0f} s.")
        time.sleep(0.05)


def stop(*children: Child) -> None:
    running = [(child, child.process) for child in children if child.process is not None]
    for child, process in running:
        process.send_signal(child.stop_signal)
        process.send_signal(signal.SIGCONT)
    deadline = time.monotonic() + STOP_TIMEOUT_S
    for child, process in running:
        try:
            process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        child.pid_file.unlink(missing_ok=True)


def _stop_with_parent(stop_signal: signal.Signals) -> Callable[[], object] | None:
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(stop_signal))
