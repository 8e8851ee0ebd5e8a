"""Encodings that rewrite parts of a text and leave the rest as it was."""

import re
from binascii import Error, a2b_base64, a2b_qp, a2b_uu
from collections.abc import Callable
from functools import cache

from msgspec import Struct

from interlock.native import undo_backslashes
from interlock.native.escapes import character
from interlock.native.text import DIGITS, HEX, LOWER, UPPER, all_but

_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")
_PERCENT = re.compile(rb"((?:%[0-9a-fA-F]{2})+)|%u([0-9a-fA-F]{4})")
_QUOTED = re.compile(rb"((?:=[0-9A-F]{2})+)|=\r?\n")
_ENTITY = re.compile(rb"&#[xX]([0-9a-fA-F]{1,8});?|&#([0-9]{1,8});?|&([a-zA-Z][a-zA-Z0-9]{1,15};)")
_HEX_LITERAL = re.compile(rb"0[xX]((?:(?!0[xX])[0-9a-fA-F])+)")
_HEX_LIST = re.compile(rb"(?:0[xX](?:(?!0[xX])[0-9a-fA-F])++[\s,;:]*+){2,}+")
_DUMP_LINE = re.compile(
    rb"(?<![0-9a-f])(?:[0-9a-f]{3,15}0(?::[ \t]*+|[ \t]++)|[0-9a-f]{8}: ++|0[0-7]{6} )"
    rb"((?:[0-9a-f]{2}[ -]){8} ?(?:[0-9a-f]{2}(?: |(?!\S)))*|"
    rb"(?:[0-9a-f]{4} {4})+(?:[0-9a-f]{4}\b)?|(?:(?:[0-9a-f]{2}){1,8}(?: |(?!\S)))+)",
    re.IGNORECASE,
)
_WORD_LINE = re.compile(rb"(?<!\d)[0-7]{6}0((?: {1,5}+\d{1,6}+(?!\S)){1,8}+)")
_CHARACTER_LINE = re.compile(rb"(?<!\d)[0-9a-f]{6}0((?: [0-7]{3}|  \\[0abtnvfr]|   [ -~]){1,16}+)")
_CONTROL_NAMES = dict(zip(b"0abtnvfr", b"\0\a\b\t\n\v\f\r", strict=True))
_UU_FILE = re.compile(rb"begin [0-7]{3} [^\n]{0,4096}\n((?:[!-M][ -`]*+\r?(?:\n|\Z|(?=[^ -`])))++)")
UU_SIGN = (b"g", b"i", b"n", b" ", *(b"01234567",) * 3, b" ")
_CODE = re.compile(
    rb"(?:(?:cha?rw?\(|\[char\]|\((?:byte|char)\) ?)(0x[0-9a-f]{1,4}|[1-9]\d{0,2})\b\)?"
    rb"|\b(0b[01]{1,8}|0o[0-7]{1,3})\b|\b([01]{6,8})\b)[ ,+&|.'\"\r\n]{0,8}+",
    re.IGNORECASE,
)
_INDEXED_BYTE = re.compile(rb"\"\d{1,6}\": ?(\d{1,3})\b,?\s{0,16}+")
_ENCODED_WORD = re.compile(rb"=\?[\w-]{1,20}\?(?:[bB]\?([A-Za-z0-9+/]*+)={0,2}|[qQ]\?([^?\s]*+))\?=\s*+")
_BITS_LINE = re.compile(rb"[0-9a-f]{8}:((?: [01]{8}){1,32}+)(?:  ++[ -~]{1,32}(?=\r?\n))?\s*+")


class Escape(Struct, frozen=True):
    name: str
    decode: Callable[[bytes], bytes]
    signs: tuple[tuple[bytes, ...], ...]
    """What gives it away, read in any orientation."""
    forward_signs: tuple[tuple[bytes, ...], ...] = ()
    """Signs so common in honest text that other orientations have stricter ones, or none."""
    turned_signs: tuple[tuple[bytes, ...], ...] = ()


def from_base64(text: bytes) -> bytes:
    """Either alphabet, padded or not. Empty if it is not base64."""
    text = text.rstrip(b"=").translate(_STANDARD_ALPHABET)
    try:
        return a2b_base64(text + b"=" * (-len(text) % 4), strict_mode=True)
    except Error:
        return b""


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


def undo_dump(text: bytes) -> bytes:
    """xxd, hexdump, od and their like, without offsets or text. od shows words in the host's order."""
    groups = [line.replace(b"-", b" ").split() for line in _DUMP_LINE.findall(text)]
    words = [bytes.fromhex(word.decode()) for line in groups for word in line]
    readings = [b"".join(words), _od_words(text), _od_characters(text)]
    if words and len(words[0]) > 1:
        readings.append(b"".join(word[::-1] for word in words))
    return b"\n".join(reading for reading in readings if len(reading) >= 8) or text


def _od_words(text: bytes) -> bytes:
    """Two bytes at a time, in octal as od prints by default, or in decimal."""
    words = b"".join(_WORD_LINE.findall(text)).split()
    octal = all(len(word) == 6 and not word.strip(b"01234567") for word in words)
    if not octal and not any(len(word) == 5 for word in words):
        return b""
    return b"".join((int(word, 8 if octal else 10) & 0xFFFF).to_bytes(2, "little") for word in words)


def _od_characters(text: bytes) -> bytes:
    """As `od -c` and `hexdump -c` print them, in columns of four."""
    row = b"".join(_CHARACTER_LINE.findall(text))
    cells = (row[at + 1 : at + 4] for at in range(0, len(row), 4))
    return bytes(
        int(cell, 8) & 0xFF if cell.isdigit() else _CONTROL_NAMES[cell[2]] if cell[1:2] == b"\\" else cell[2]
        for cell in cells
    )


def uudecoded(text: bytes) -> list[bytes]:
    """Each file that uuencode wrote. Each line starts with its length."""
    files = (body.splitlines() for body in _UU_FILE.findall(text))
    return [b"".join(map(_uu_line, lines)) for lines in files]


def _uu_line(line: bytes) -> bytes:
    # The library refuses padding that is not blank, so it is told of whole groups.
    size = line[0] - 32
    groups = -(-size // 3)
    return a2b_uu(bytes([32 + 3 * groups]) + line[1 : 1 + 4 * groups])[:size]


def _code(match: re.Match[bytes]) -> bytes:
    return character(int(match[3], 2) if match[3] else int(match[1] or match[2], 0))


def _character_codes(text: bytes) -> bytes:
    """`chr(115)+`, `[char]115`, `0o163` and bits, with or without the offsets of `xxd -b`."""
    return _CODE.sub(_code, _BITS_LINE.sub(rb"\1", _INDEXED_BYTE.sub(_indexed_byte, text)))


def _indexed_byte(match: re.Match[bytes]) -> bytes:
    """A typed array, as JavaScript writes one in JSON."""
    return bytes([int(match[1]) & 0xFF])


def _encoded_word(match: re.Match[bytes]) -> bytes:
    """RFC 2047, as in a mail's headers. The space between two words is not part of the text."""
    if match[1] is None:
        return a2b_qp(match[2], header=True)
    return a2b_base64(match[1] + b"==") if len(match[1]) % 4 != 1 else match[0]


_NAMED = (LOWER + UPPER, LOWER + UPPER)
_SIMPLE_NAMES = b"nrt\"'/\\"
# An escape is decoded only near one of its signs. A sign is a short row of byte classes, such as `%`, a hex
# digit and a hex digit. One pass finds the signs of all escapes, also reversed and under rot13 (layers.py).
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
        undo_dump,
        ((HEX, HEX, HEX, b"0", b": \t", HEX + b" ", HEX + b" ", HEX + b" "),),
    ),
    Escape(
        "character_codes",
        _character_codes,
        (),
        forward_signs=(
            (b"hHaA", b"rR", b"(]W", DIGITS + b"(", DIGITS + b"x"),
            (b"ta", b"er", b")", DIGITS + b" ", DIGITS + b"x", DIGITS + b"x"),
            (b" ,'", b"0", b"bo", b"1", b"01234567", b"01234567", b"01 ,'"),
            (b" ,", *(b"01",) * 7),
            (DIGITS, b'"', b":", DIGITS + b" ", DIGITS, DIGITS + b","),
        ),
    ),
    Escape(
        "encoded_words",
        lambda text: _ENCODED_WORD.sub(_encoded_word, text),
        (),
        forward_signs=((DIGITS + b"iI", b"?", b"bBqQ", b"?"),),
    ),
    Escape(
        "quoted_printable",
        lambda text: _QUOTED.sub(_quoted, text),
        (),
        forward_signs=((b"=", HEX, HEX, b"=", HEX, HEX), (b"=", b"3", b"D")),
    ),
)
