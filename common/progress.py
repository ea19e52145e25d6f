from collections.abc import Callable

# A long job calls it with how much is done, and how much there is in all.
Progress = Callable[[int, int], None]


def quietly(done: int, total: int) -> None:
    """For a job that nobody is watching."""
