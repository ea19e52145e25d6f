"""Keeps one copy of a small key that many accounts repeat, as `sys.intern` does for text."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any


@lru_cache(maxsize=100_000, typed=True)
def shared_key(*parts: Hashable) -> Any:
    """Returns the parts as a tuple, and the same tuple each time."""
    return parts
