"""A map that cannot grow without bound."""

from collections import OrderedDict
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class CappedMap(OrderedDict[Key, Value]):
    """`put` forgets the entry that was put longest ago."""

    def __init__(self, cap: int) -> None:
        super().__init__()
        self._cap = cap

    def put(self, key: Key, value: Value) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._cap:
            self.popitem(last=False)
