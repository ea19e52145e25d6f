"""The progress callback of long jobs."""

from collections.abc import Callable

# A long job calls it with how much is done, and how much there is in all.
Progress = Callable[[int, int], None]


def ignore_progress(done: int, total: int) -> None:
    """Ignores progress."""
