"""Undo the encodings in which tools store and return text."""

import binascii
import codecs
import re
from collections.abc import Iterator

MIN_BASE64_RUN = 48

_STRIDE = 3
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_"
_IN_BASE64 = bytes(code in _BASE64 for code in range(256))
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")
_BASE64_RUN = re.compile(rb"[\w+/-]*={0,2}")
_NEXT_BASE64_LINE = re.compile(rb"\r?\n[ \t]{0,40}([\w+/-]+={0,2})(?![^\r\n\"'])")
_CONTROLS = bytes(code for code in [*range(32), 127] if code not in b"\t\n\r\x1b")
_CONTROLS_AS_BREAKS = bytes.maketrans(_CONTROLS, b"\n" * len(_CONTROLS))
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WIDE_RUN = re.compile(rb"\0(?:[\t\n\r -~]\0){7,}+[\t\n\r -~]?")
_ESCAPE_IN_LINE = re.compile(rb"\\[n\"'/u][^\n]*")
_STRING_OPENING = re.compile(rb"\": ?\"|\A\[[\"']")
_ESCAPE = re.compile(rb"\\(u[0-9a-fA-F]{4}|[nrt\"'/\\])")
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}
_COLOUR = re.compile(rb"\x1b\[[0-9;]{0,20}[mK]")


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


def base64_runs(data: bytes) -> Iterator[bytes]:
    """Long runs of base64, with wrapped lines joined. Only every third byte is read to find them."""
    sampled = data[::_STRIDE].translate(_IN_BASE64)
    wanted = b"\1" * (MIN_BASE64_RUN // _STRIDE)
    end = 0
    while (index := sampled.find(wanted, end // _STRIDE + (end > 0))) >= 0:
        middle = index * _STRIDE
        before = data[max(end, middle - _STRIDE) : middle]
        start = middle - (len(before) - len(before.rstrip(_BASE64)))
        line = _BASE64_RUN.match(data, start)[0]  # type: ignore[index]
        end = start + len(line)
        if len(line) < MIN_BASE64_RUN:
            continue
        lines = [line]
        while len(lines[-1]) == len(line) and not lines[-1].endswith(b"=") and len(line) % 4 == 0:
            following = _NEXT_BASE64_LINE.match(data, end)
            if not following or len(following[1]) % 4 or len(following[1]) > len(line):
                break
            lines.append(following[1])
            end = following.end()
        yield b"".join(lines)


def as_text(data: bytes) -> bytes:
    """UTF-8, without colours. In binary data, each string stands on a line of its own."""
    if b"\0" in data:
        for mark, encoding in _MARKS:
            if data.startswith(mark):
                return data.decode(encoding, "replace").encode()
        # UTF-16 without a mark, inside other data, or mistaken for UTF-8 by the tool that read it.
        wide = (data[max(0, run.start() - 1) : run.end()] for run in _WIDE_RUN.finditer(data))
        data = b"\n".join([data, *(run.replace(b"\0", b"") for run in wide)]).translate(_CONTROLS_AS_BREAKS)
    if b"\x1b" in data:
        data = _COLOUR.sub(b"", data)
    return data.removeprefix(codecs.BOM_UTF8)


def unescape(text: bytes) -> bytes:
    """One level of the escapes that JSON and Python's `repr` write."""
    if b"\\u" in text:
        return _ESCAPE.sub(_unescaped, text)
    text = text.replace(b"\\\\", b"\0")
    for escape, meaning in (*_ESCAPED.items(), (b'"', b'"'), (b"'", b"'"), (b"/", b"/")):
        text = text.replace(b"\\" + escape, meaning)
    return text.replace(b"\0", b"\\")


def escaped_lines(data: bytes) -> bytes:
    """The lines that hold a quoted document, unescaped."""
    lines = []
    escape = data.find(b"\\")
    while escape >= 0:
        if rest := _ESCAPE_IN_LINE.match(data, escape):
            lines.append(data[data.rfind(b"\n", 0, escape) + 1 : rest.end()])
        escape = data.find(b"\\", rest.end() if rest else escape + 1)
    return unescape(_STRING_OPENING.sub(b"\n", b"\n".join(lines))) if lines else b""


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if len(code) > 1:
        return chr(int(code[1:], 16)).encode("utf-8", "surrogatepass")
    return _ESCAPED.get(code, code)
