"""Settles the usual message in one call: it holds no match, and whatever it decodes to soon runs out.

It looks at everything that unwrapping would, but keeps no account. So when in any doubt, it says no.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from interlock.matching.kernels.grams import Match
from interlock.matching.kernels.radix import Decoded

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
