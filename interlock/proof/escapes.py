"""Encodings that rewrite parts of a text and leave the rest as it was."""

import re
from collections.abc import Callable
from functools import cache

from msgspec import Struct

from interlock.proof.kernels import undo_backslashes
from interlock.proof.kernels.escapes import character
from interlock.proof.kernels.text import DIGITS, HEX, LOWER, UPPER, all_but

_PERCENT = re.compile(rb"((?:%[0-9a-fA-F]{2})+)|%u([0-9a-fA-F]{4})")
_QUOTED = re.compile(rb"((?:=[0-9A-F]{2})+)|=\r?\n")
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


def _percent(match: re.Match[bytes]) -> bytes:
    return bytes.fromhex(match[1].replace(b"%", b"").decode()) if match[1] else character(int(match[2], 16))


def _quoted(match: re.Match[bytes]) -> bytes:
    return bytes.fromhex(match[1].replace(b"=", b"").decode()) if match[1] else b""


@cache
def _entities() -> dict[bytes, bytes]:
    from html.entities import html5

    return {name.encode(): text.encode() for name, text in html5.items()}


def _entity(match: re.Match[bytes]) -> bytes:
    if match[3]:
        return _entities().get(match[3], match[0])
    return character(int(match[1], 16) if match[1] else int(match[2]))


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
        undo_backslashes,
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
