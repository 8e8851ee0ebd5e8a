"""Whole messages: walks through parsed JSON, its text to search, and the screen for the usual one."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias

from interlock.native.radix import Decoded
from interlock.native.search import Match
from interlock.native.text import DIGITS, all_but

# Walks through parsed JSON.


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


# A JSON message as the text to search.

NUMBER = "\0"
"""Goes before the key of a field that was a number."""
TOOL = NUMBER + "tool"
"""The key of a request's own `name`, which would interrupt a series in an argument that is called so too."""
_NOT_DIGITS = all_but(DIGITS)
_SAMPLE = 1024


def flatten(value: Any, /) -> tuple[bytes, list[tuple[str, bytes]]]:
    """A line for each value, then for each key, so that neighbours meet; and each value with its key."""
    fields: list[tuple[str, bytes]] = []
    keys: list[str] = []
    pending = [("", value)]
    while pending:
        key, item = pending.pop()
        if isinstance(item, str):
            fields.append((key, _utf8(item)))
        elif isinstance(item, dict):
            keys += item
            own_name = TOOL if key in ("", "params") else "name"
            pending += [
                (own_name if one == "name" else one, member) for one, member in reversed(item.items())
            ]
        elif isinstance(item, list | tuple):
            pending += [(key, element) for element in reversed(item)]
        elif isinstance(item, bytes):
            fields.append((key, item))
        elif item is not None and not isinstance(item, bool):
            fields.append((NUMBER + key, spell_number(item)))
    return b"\n".join([*[text for _, text in fields], _utf8("\n".join(keys))]), fields


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def spell_number(number: float) -> bytes:
    try:
        return str(number).encode()
    except ValueError:  # an integer of more than a few thousand digits
        return str(Decimal(number)).encode()


def digits_in(data: bytes, /) -> int:
    """Estimated from an even sample when there is much."""
    stride = len(data) // _SAMPLE | 1
    return stride * len(data[::stride].translate(None, _NOT_DIGITS))


# Settles the usual message in one call: it holds no match, and whatever it decodes to soon runs out.
#
# It looks at everything that unwrapping would, but keeps no account. So when in any doubt, it says no.

MAX_SCREENED = 8192
"""A larger text is seldom plain, and would then be read twice."""
MAX_WORK = 4 * MAX_SCREENED
LEVELS = 8
DECODING = 2
"""A decoding uses this many levels and a tidying one, which keeps within the smallest decode depth."""
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1f\x7f-\xff]")
_LATIN1_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")

Peelers: TypeAlias = tuple[
    Callable[[bytes], list[tuple[int, int, int]]],
    Callable[[bytes], Decoded],
    Callable[[bytes], tuple[bytes, bytes]],
]
"""What finds signs, decodes other bases, and drops separators."""
Finders: TypeAlias = list[Callable[[bytes], list[Match]]]


def is_plain(data: bytes, finders: Finders, peelers: Peelers, /) -> bool:
    if len(data) > MAX_SCREENED or _BINARY.search(data, 0, 16):
        return False
    find_signs, decode_radix, without_separators = peelers
    pending, work = [(data, LEVELS)], 0
    while pending:
        text, levels = pending.pop()
        work += len(text)
        if levels <= 0 or work > MAX_WORK or _LATIN1_CONTROL.search(text) or find_signs(text):
            return False
        lines, scraps, packed = decode_radix(text)
        searched = [text, *(scrap for _, scrap in scraps)]
        if packed or any(find(part) for part in searched for find in finders):
            return False
        pending += [(line, levels - DECODING) for _, line in lines]
        pending += [(joined, levels - 1) for joined in without_separators(text) if joined]
    return True
