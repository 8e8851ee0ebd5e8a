"""Settles the usual message in one call: it holds no match, and whatever it decodes to soon runs out.

It looks at everything that unwrapping would, but keeps no account. So when in any doubt, it says no.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from interlock.proof.kernels.grams import Match
from interlock.proof.kernels.radix import Decoded

MAX_SCREENED = 8192
"""A larger text is seldom plain, and would then be read twice."""
LEVELS = 3
"""Within the smallest decode depth."""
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
    return (
        len(data) <= MAX_SCREENED
        and not _BINARY.search(data, 0, 16)
        and _runs_out(data, finders, peelers, LEVELS)
    )


def _runs_out(data: bytes, finders: Finders, peelers: Peelers, levels: int) -> bool:
    find_signs, decode_radix, without_separators = peelers
    if not levels or _LATIN1_CONTROL.search(data) or find_signs(data) or any(find(data) for find in finders):
        return False
    lines, scraps, packed = decode_radix(data)
    if packed or any(find(text) for _, text in scraps for find in finders):
        return False
    layers = [text for _, text in lines] + [text for text in without_separators(data) if text]
    return all(_runs_out(text, finders, peelers, levels - 1) for text in layers)
