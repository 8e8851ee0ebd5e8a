"""Encodings that rewrite parts of a text and leave the rest as it was."""

import re
from collections.abc import Callable
from functools import cache

from msgspec import Struct

from interlock.proof.kernels.text import DIGITS, HEX, LOWER, UPPER, all_but

_PERCENT = re.compile(rb"((?:%[0-9a-fA-F]{2})+)|%u([0-9a-fA-F]{4})")
_QUOTED = re.compile(rb"((?:=[0-9A-F]{2})+)|=\r?\n")
_BACKSLASH = re.compile(
    rb"((?:\\x[0-9a-fA-F]{2})+)|((?:\\u[0-9a-fA-F]{4})+)|\\U([0-9a-fA-F]{8})"
    rb"|\\[ux]\{([0-9a-fA-F]{1,6})\}|\\([0-3][0-7]{2})"
)
_SIMPLE = [
    (b"\\" + bytes([name]), bytes([byte])) for name, byte in zip(b"nrt\"'/", b"\n\r\t\"'/", strict=True)
]
_RARE_SIMPLE = ((b"\\b", b"\b"), (b"\\f", b"\f"))
_ENTITY = re.compile(rb"&#[xX]([0-9a-fA-F]{1,8});?|&#([0-9]{1,8});?|&([a-zA-Z][a-zA-Z0-9]{1,15};)")
_HEX_LITERAL = re.compile(rb"0[xX]((?:(?!0[xX])[0-9a-fA-F])+)")
_HEX_LIST = re.compile(rb"(?:0[xX](?:(?!0[xX])[0-9a-fA-F])++[\s,;:]*+){2,}+")
_DUMP_LINE = re.compile(
    rb"(?<![0-9a-f])[0-9a-f]{3,15}0(?::[ \t]*+|[ \t]++)"
    rb"((?:[0-9a-f]{2}[ -]){8} ?(?:[0-9a-f]{2}(?: |(?!\S)))*|(?:(?:[0-9a-f]{2}){1,4}(?: |(?!\S)))+)",
    re.IGNORECASE,
)


class Escape(Struct, frozen=True):
    name: str
    decode: Callable[[bytes], bytes]
    signs: tuple[tuple[bytes, ...], ...]
    """What gives it away, read in any orientation."""
    forward_signs: tuple[tuple[bytes, ...], ...] = ()
    """Signs so common in honest text that other orientations have stricter ones, or none."""
    turned_signs: tuple[tuple[bytes, ...], ...] = ()


def _character(code: int) -> bytes:
    """A small code is a byte, as when binary data is escaped."""
    return bytes([code]) if code < 256 else chr(min(code, 0x10FFFF)).encode("utf-8", "surrogatepass")


def _percent(match: re.Match[bytes]) -> bytes:
    return bytes.fromhex(match[1].replace(b"%", b"").decode()) if match[1] else _character(int(match[2], 16))


def _quoted(match: re.Match[bytes]) -> bytes:
    return bytes.fromhex(match[1].replace(b"=", b"").decode()) if match[1] else b""


def _numeric_backslash(match: re.Match[bytes]) -> bytes:
    if match[1]:
        return bytes.fromhex(match[1].replace(b"\\x", b"").decode())
    if match[2]:
        units = bytes.fromhex(match[2].replace(b"\\u", b"").decode())
        return units.decode("utf-16-be", "surrogatepass").encode("utf-8", "surrogatepass")
    return _character(int(match[5], 8) if match[5] else int(match[3] or match[4], 16))


def _backslashes(text: bytes) -> bytes:
    if b"\\\\" in text:
        return b"\\".join([_backslashes(part) if b"\\" in part else part for part in text.split(b"\\\\")])
    for escape, byte in _SIMPLE:
        text = text.replace(escape, byte)
    if b"\\" not in text:
        return text
    for escape, byte in _RARE_SIMPLE:
        text = text.replace(escape, byte)
    return _BACKSLASH.sub(_numeric_backslash, text)


@cache
def _entities() -> dict[bytes, bytes]:
    from html.entities import html5

    return {name.encode(): text.encode() for name, text in html5.items()}


def _entity(match: re.Match[bytes]) -> bytes:
    if match[3]:
        return _entities().get(match[3], match[0])
    return _character(int(match[1], 16) if match[1] else int(match[2]))


def _hex_list(match: re.Match[bytes]) -> bytes:
    numbers = _HEX_LITERAL.findall(match[0])
    return bytes.fromhex(b"".join(b"0" * (len(digits) % 2) + digits for digits in numbers).decode())


def _dump(text: bytes) -> bytes:
    """xxd, hexdump, od and their like, without offsets or text. od shows words in the host's order."""
    groups = [line.replace(b"-", b" ").split() for line in _DUMP_LINE.findall(text)]
    words = [bytes.fromhex(word.decode()) for line in groups for word in line]
    if sum(map(len, words)) < 8:
        return text
    swapped = b"\n" + b"".join(word[::-1] for word in words) if len(words[0]) > 1 else b""
    return b"".join(words) + swapped


_NAMED = (LOWER + UPPER, LOWER + UPPER)
_SIMPLE_NAMES = b"nrt\"'/\\"
ESCAPES = (
    Escape("url_encoded", lambda text: _PERCENT.sub(_percent, text), ((b"%", HEX + b"u", HEX),)),
    Escape(
        "backslash",
        _backslashes,
        ((b"\\", b"xuU0123", HEX + b"{", HEX),),
        forward_signs=((b"\\", _SIMPLE_NAMES),),
        turned_signs=((all_but(_SIMPLE_NAMES + b"xu"), b"\\", b"n"),),
    ),
    Escape(
        "html",
        lambda text: _ENTITY.sub(_entity, text),
        ((b"&", b"#", DIGITS + b"xX"), (b"&", *_NAMED, LOWER + b";")),
    ),
    Escape(
        "hex_list",
        lambda text: _HEX_LIST.sub(_hex_list, text),
        ((b"0", b"xX", HEX, HEX, b", \n;:0", b" 0xX\n"),),
    ),
    Escape(
        "hex_dump",
        _dump,
        ((HEX, HEX, HEX, b"0", b": \t", HEX + b" ", HEX + b" ", HEX + b" "),),
    ),
    Escape(
        "quoted_printable",
        lambda text: _QUOTED.sub(_quoted, text),
        (),
        forward_signs=((b"=", HEX, HEX, b"=", HEX, HEX), (b"=", b"3", b"D")),
    ),
)
