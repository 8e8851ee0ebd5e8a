"""Parsed JSON, and the text inside it."""

from typing import Any, TypeAlias

from interlock.native import is_deeper_than, strings_in

__all__ = ["Json", "JsonObject", "is_deeper_than", "strings_in", "utf8"]

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]


def utf8(text: str) -> bytes:
    """JSON may carry lone surrogates, which strict UTF-8 refuses."""
    return text.encode("utf-8", "surrogatepass")
