"""Characters that stand in for ASCII, or that cannot be seen."""

import re

from interlock.native.text import ALNUM, between
from interlock.text.unicode import unmasked

_MORE = between(0x80, 0xBF)
UNICODE_SIGNS = (
    (b"\xf3", b"\xa0", between(0x80, 0x87), _MORE),  # tags, variation selectors
    (b"\xf0", b"\x9d\x9f", between(0x84, 0x87) + between(0x90, 0x9F), _MORE),  # mathematical, enclosed
    (b"\xef", b"\xac\xb8\xb9\xbb\xbc\xbd", _MORE),  # ligatures, small and full-width forms, BOM
    (b"\xe2", b"\x81\x82\x84\x85\x91\x92\x93", _MORE),  # joiners, super- and subscripts, circled
    (b"\xe2", b"\x80", between(0x80, 0x8F) + between(0xAA, 0xAF)),  # spaces, zero widths, direction marks
    (ALNUM, b"\xc2\xca\xcb\xcc\xcd\xce\xcf\xd0\xd1", _MORE),  # soft hyphen, combining marks, look-alikes
    (b"\xe1", b"\xa0\xb4\xb5\xb6", _MORE),  # modifier letters
)
LATIN1_LEAD = 0xC2
_C1_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")
"""Control characters that no text holds: these are bytes, decoded as Latin-1 to fit in a string."""


def to_ascii(data: bytes) -> bytes:
    return unmasked(data.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")


def from_latin1(data: bytes) -> bytes:
    """The bytes that `data` spells one to a character, if it seems to."""
    if not _C1_CONTROL.search(data):
        return b""
    try:
        return data.decode().encode("latin-1", "ignore")
    except UnicodeDecodeError:
        return b""
