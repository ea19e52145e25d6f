"""Keeps the FIX sessions' sequence numbers, and their unsent messages, when the exchange starts on another date."""

from datetime import UTC, datetime
from pathlib import Path


def keep_sequences(folder: Path) -> None:
    """Redates the session stores. QuickFIX empties one from another UTC date on opening, even for a NonStopSession."""
    now = f"{datetime.now(UTC):%Y%m%d-%H:%M:%S}"
    for path in folder.glob("fix/*.session"):
        with path.open("r+") as file:  # in place, which needs no room on the disk
            file.write(now)
