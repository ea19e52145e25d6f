"""A Python that has the official client. It pins an autobahn that Daphne cannot use, so it lives apart."""

import fcntl
import subprocess
import sys
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parents[1] / "tests" / "stack" / "official" / "requirements.txt"


def python() -> Path:
    """Makes the environment if it is missing or stale."""
    folder = Path(sys.prefix) / "official-client"
    program, stamp = folder / "bin" / "python", folder / "installed.txt"
    with REQUIREMENTS.open() as wanted:
        fcntl.flock(wanted, fcntl.LOCK_EX)  # against the tests' other workers
        if not stamp.exists() or stamp.read_text() != wanted.read():
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([program, "-m", "pip", "install", "-q", "--no-deps", "-r", REQUIREMENTS], check=True)
            stamp.write_text(REQUIREMENTS.read_text())
    return program
