"""A cache that is bounded by bytes, for values whose sizes differ a thousandfold."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Shelf(Generic[Key, Value]):
    """What was put longest ago goes first. Reading keeps no record, and so costs only a look-up."""

    def __init__(self, max_bytes: int) -> None:
        self._values: dict[Key, Value] = {}
        self._sizes: OrderedDict[Key, int] = OrderedDict()
        self._room = max_bytes
        self.get = self._values.get

    def put(self, key: Key, value: Value, size: int) -> None:
        self._room += self._sizes.pop(key, 0) - size
        self._values[key], self._sizes[key] = value, size
        while self._room < 0:
            oldest, freed = self._sizes.popitem(last=False)
            del self._values[oldest]
            self._room += freed
