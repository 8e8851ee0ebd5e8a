"""Walks through parsed JSON. `values` has them, or their C twins where those were built."""

from typing import Any


def strings_in(value: Any, /) -> list[str]:
    """Every string value, in document order. Keys are left out."""
    found: list[str] = []
    pending = [value]
    while pending:
        kind = type(item := pending.pop())
        if kind is str:
            found.append(item)
        elif kind is dict:
            pending += reversed(item.values())
        elif kind is list:
            pending += reversed(item)
    return found


def is_deeper_than(value: Any, levels: int, /) -> bool:
    """Whether more than `levels` objects and lists lie inside one another."""
    level = [value] if type(value) is dict or type(value) is list else []
    for _ in range(levels):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return bool(level)
