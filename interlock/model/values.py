"""Parsed JSON, and the text inside it."""

from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]


def strings_in(value: Json) -> list[str]:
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


def utf8(text: str) -> bytes:
    """JSON may carry lone surrogates, which strict UTF-8 refuses."""
    return text.encode("utf-8", "surrogatepass")
