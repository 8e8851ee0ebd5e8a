"""Undo the encodings in which tools store and return text."""

import base64
import binascii
import codecs
import re

from interlock.taint.kernels import base64_starts
from interlock.taint.lazy import regex

MIN_BASE64_RUN = 48

_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")
_BASE64_RUN = regex(rb"[\w+/-]*={0,2}")
_HEX_OR_BASE32 = regex(
    rb"(?P<hex>(?i:(?:[2-7][0-9a-f]|0[9ad]){20}(?:[0-9a-f]{2})*+(?:\r?\n(?:[0-9a-f]{2})++(?!\w))*+))(?![\w+/])"
    rb"|[A-Z2-7]{48,}+(?:\r?\n[A-Z2-7]++(?![^=\r\n]))*+(?![\w+/])"
)
"""Hex must start as text does, which a hash does not."""
_NEXT_BASE64_LINE = regex(rb"\r?\n[ \t]{0,40}([\w+/-]+={0,2})(?![^\r\n\"'])")
_CONTROLS = bytes(code for code in [*range(32), 127] if code not in b"\t\n\r\x1b")
_CONTROLS_AS_BREAKS = bytes.maketrans(_CONTROLS, b"\n" * len(_CONTROLS))
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_PADDING = regex(rb"\0\0\0\0+")
_WIDE_RUN = regex(rb"\0(?:[\t\n\r -~]\0){7,}+[\t\n\r -~]?")
_COLOUR = regex(rb"\x1b\[[0-9;]{0,20}[mK]")


def from_base64(text: bytes) -> bytes:
    """Either alphabet, padded or not. Empty if it is not base64."""
    text = text.rstrip(b"=").translate(_STANDARD_ALPHABET)
    try:
        return binascii.a2b_base64(text + b"=" * (-len(text) % 4), strict_mode=True)
    except binascii.Error:
        return b""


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


def as_text(data: bytes) -> bytes:
    """UTF-8, without colours. In binary data, each string stands on a line of its own."""
    if 0 in data:
        for mark, encoding in _MARKS:
            if data.startswith(mark):
                return data.decode(encoding, "replace").encode()
        # UTF-16 without a mark, inside other data, or mistaken for UTF-8 by the tool that read it.
        data = _PADDING.sub(b"\0\0\0", data)
        wide = (data[max(0, run.start() - 1) : run.end()] for run in _WIDE_RUN.finditer(data))
        data = b"\n".join([data, *(run.replace(b"\0", b"") for run in wide)]).translate(_CONTROLS_AS_BREAKS)
    if 10 not in data and 13 in data:  # Lines as old Macs end them, and spreadsheets there still do.
        data = data.replace(b"\r", b"\n")
    if 0x1B in data:
        data = _COLOUR.sub(b"", data)
    return data.removeprefix(codecs.BOM_UTF8)
