"""Undo the encodings in which tools store and return text, and the disguises in which files are read.

A disguise (`rev`, ROT13, `xxd`, `hexdump`, `od`) is known by what it makes of the text, so it does not matter
which program made it.
"""

import base64
import binascii
import codecs
import json
import re
from collections.abc import Callable

from interlock.matching.escapes import from_base64, undo_dump
from interlock.native import base64_starts
from interlock.native.text import ROTATE
from interlock.taint.text import KeywordReader, Text, regex

MIN_BASE64_RUN = 48

_BASE64_RUN = regex(rb"[\w+/-]*={0,2}")
_HEX_OR_BASE32 = regex(
    rb"(?P<hex>(?i:(?:[2-7][0-9a-f]|0[9ad]){20}(?:[0-9a-f]{2})*+(?:\r?\n(?:[0-9a-f]{2})++(?!\w))*+))(?![\w+/])"
    rb"|[A-Z2-7]{48,}+(?:\r?\n[A-Z2-7]++(?![^=\r\n]))*+(?![\w+/])"
)
"""Hex must start as text does, which a hash does not."""
_NEXT_BASE64_LINE = regex(rb"\r?\n[ \t]{0,40}([\w+/-]+={0,2})(?![^\r\n\"'])")
_CONTROLS = bytes(code for code in [*range(32), 127] if code not in b"\t\n\r\x1b")
_CONTROLS_AS_BREAKS = bytes.maketrans(_CONTROLS, b"\n" * len(_CONTROLS))
_PADDING = regex(rb"\0\0\0\0+")
_WIDE_RUN = regex(rb"\0(?:[\t\n\r -~]\0){7,}+[\t\n\r -~]?")
_COLOUR = regex(rb"\x1b\[[0-9;]{0,20}[mK]")


def is_text(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return len(data.translate(None, _CONTROLS)) == len(data) > 0


def decoded_runs(data: bytes) -> list[bytes]:
    """What the long runs of base64, or of text in hex or base32, stand for. Wrapped lines are joined."""
    runs = []
    end = 0
    for start in base64_starts(data, MIN_BASE64_RUN):
        if start < end:
            continue
        if narrow := _HEX_OR_BASE32.match(data, start):
            runs.append(_from_narrow(narrow))
            end = narrow.end()
            continue
        line = _BASE64_RUN.match(data, start)[0]  # type: ignore[index]
        end = start + len(line)
        lines = [line]
        while len(lines[-1]) == len(line) and not lines[-1].endswith(b"=") and len(line) % 4 == 0:
            following = _NEXT_BASE64_LINE.match(data, end)
            if not following or len(following[1]) % 4 or len(following[1]) > len(line):
                break
            lines.append(following[1])
            end = following.end()
        runs.append(from_base64(b"".join(lines)))
    return runs


def _from_narrow(run: re.Match[bytes]) -> bytes:
    digits = run[0].translate(None, b"\r\n")
    if run["hex"]:
        return binascii.a2b_hex(digits)
    digits = digits[: len(digits) - (len(digits) % 8 in (1, 3, 6))]
    return base64.b32decode(digits + b"=" * (-len(digits) % 8))


def wide_encoding(data: bytes) -> str:
    """UTF-16 or UTF-32, if a byte order mark says so. Either hides a secret from a search of the bytes."""
    encoding = json.detect_encoding(data)
    return encoding if encoding in ("utf-16", "utf-32") else ""


def as_text(data: bytes) -> bytes:
    """UTF-8, without colours. In binary data, each string stands on a line of its own."""
    if 0 in data:
        if encoding := wide_encoding(data):
            return data.decode(encoding, "replace").encode()
        # UTF-16 without a mark, inside other data, or mistaken for UTF-8 by the tool that read it.
        data = _PADDING.sub(b"\0\0\0", data)
        wide = (data[max(0, run.start() - 1) : run.end()] for run in _WIDE_RUN.finditer(data))
        data = b"\n".join([data, *(run.replace(b"\0", b"") for run in wide)]).translate(_CONTROLS_AS_BREAKS)
    if 13 in data and data.count(b"\r") > data.count(b"\n"):  # As spreadsheets on a Mac still end lines.
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if 0x1B in data:
        data = _COLOUR.sub(b"", data)
    return data.removeprefix(codecs.BOM_UTF8)


_TELLING = b"PASSWORD,password,SECRET,secret,TOKEN=,_token,_KEY=,api_key,_PASS=,_URL=,PRIVATE KEY".split(b",")
"""Words that a file of secrets holds, and that are no text once disguised."""
_DUMP_ROW = regex(rb"[0-9a-f]{1,3}0(?::? {1,2}[0-9a-fA-F]{2}| {3}[ \\]\S| {3}\S)")
"""Behind the first zeros of its offset."""


def _mirrored(data: bytes) -> bytes:
    return b"\n".join([line[::-1] for line in data.splitlines()])


def _rotated(data: bytes) -> bytes:
    return data.translate(ROTATE)


def _reader(undo: Callable[[bytes], bytes]) -> KeywordReader:
    def read(text: Text, start: int, _: int) -> None:
        if not text.already_read(undo.__name__, start):
            text.mark_read(undo.__name__, len(text.data))
            text.undisguised.append(undo(text.data))

    return read


def _read_dump(text: Text, start: int, end: int) -> None:
    if _DUMP_ROW.match(text.data, end):
        _reader(undo_dump)(text, start, end)


READERS: dict[bytes, KeywordReader] = {
    **dict.fromkeys(map(_mirrored, _TELLING), _reader(_mirrored)),
    **dict.fromkeys(map(_rotated, _TELLING), _reader(_rotated)),
    b"\n0000": _read_dump,
}
