"""Characters that stand in for ASCII, or that cannot be seen."""

import re
import unicodedata

from interlock.matching.kernels.text import ALNUM, between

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

_LOOK_ALIKES = {
    unicodedata.lookup(f"{script} {size} LETTER {name}"): latin
    for script, size, names, latins in (
        ("CYRILLIC", "SMALL", "A IE O ER ES U HA DZE JE", "aeopcyxsj"),
        ("CYRILLIC", "CAPITAL", "A VE IE KA EM EN O ER ES TE U HA DZE JE", "ABEKMHOPCTYXSJ"),
        ("CYRILLIC", "SMALL", "BYELORUSSIAN-UKRAINIAN_I", "i"),
        ("CYRILLIC", "CAPITAL", "BYELORUSSIAN-UKRAINIAN_I", "I"),
        ("GREEK", "SMALL", "OMICRON NU", "ov"),
        ("GREEK", "CAPITAL", "ALPHA BETA EPSILON ZETA ETA IOTA KAPPA MU NU OMICRON RHO TAU", "ABEZHIKMNOPT"),
    )
    for name, latin in zip((name.replace("_", " ") for name in names.split()), latins, strict=True)
}
_MAX_REMEMBERED = 20_000


class _Plain(dict[int, str]):
    """A `str.translate` table that is filled in as characters are met."""

    def __missing__(self, code: int) -> str:
        plain = _plain(code)
        if len(self) < _MAX_REMEMBERED:
            self[code] = plain
        return plain


def _plain(code: int) -> str:
    character = chr(code)
    if 0xE0000 <= code < 0xE0080:
        return chr(code - 0xE0000)
    if 0xE0110 <= code < 0xE016F:  # one selector for each byte, from 16 up
        return chr(code - 0xE0100 + 16)
    if unicodedata.category(character) in ("Cf", "Mn", "Me"):
        return ""
    compatible = unicodedata.normalize("NFKC", character)
    return compatible if compatible.isascii() else character


_PLAIN = _Plain()
_LATIN = str.maketrans(_LOOK_ALIKES)


def to_ascii(data: bytes) -> bytes:
    text = data.decode("utf-8", "surrogateescape").translate(_PLAIN)
    if not text.isascii() and len((latin := text.translate(_LATIN)).encode("ascii", "ignore")) > 0.9 * len(
        text
    ):
        text = latin  # else it is really Greek or Cyrillic
    return text.encode("utf-8", "surrogateescape")


def from_latin1(data: bytes) -> bytes:
    """The bytes that `data` spells one to a character, if it seems to."""
    if not _C1_CONTROL.search(data):
        return b""
    try:
        return data.decode().encode("latin-1", "ignore")
    except UnicodeDecodeError:
        return b""
