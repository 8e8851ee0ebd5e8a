"""A trace's lines: the format's version, their JSON, and reading them however the file was saved."""

import codecs
import gzip
import io
import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import cast

import msgspec

from interlock.model.events import Event
from interlock.model.values import Json, JsonObject

VERSION_FIELD = "interlock_trace"
VERSION = 1
CONVERTERS: dict[int, Callable[[JsonObject], JsonObject]] = {}
"""`CONVERTERS[N]` turns an event of format N into one of format N + 1. Raising VERSION takes one more."""
MAX_INTEGER_DIGITS = 1_000_000
MAX_LINE_BYTES = 512 * 1024 * 1024
_GZIP_MAGIC = b"\x1f\x8b"
_HEADER_KEY = f'"{VERSION_FIELD}"'.encode()
_HEADER_START = re.compile(rb"(?:\xef\xbb\xbf)?\{ ?" + _HEADER_KEY)
_MAX_HEADER_BYTES = 1024 * 1024


def _integer(digits: str) -> int:
    if len(digits) > MAX_INTEGER_DIGITS:
        raise ValueError("integer too long")
    return int(Decimal(digits))  # int(str) refuses more than 4,300 digits


def parse_json(line: bytes) -> Json:
    """Raises ValueError or RecursionError. Takes lone surrogates and huge numbers, which msgspec refuses."""
    try:
        return msgspec.json.decode(line)
    except (msgspec.MsgspecError, UnicodeDecodeError):
        return json.loads(line.decode("utf-8", "surrogatepass"), parse_int=_integer)


def json_line(value: Json) -> bytes:
    """A header or a plain event as one line."""
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode() + b"\n"


def header_line(session_id: str, **fields: Json) -> bytes:
    """The line that starts a session. Fields that are None are left out."""
    given = {name: value for name, value in fields.items() if value is not None}
    return json_line({VERSION_FIELD: VERSION, "id": session_id, **given})


def upgraded(fields: JsonObject, version: int) -> Event:
    """Raises msgspec.ValidationError."""
    for step in range(version, VERSION):
        fields = CONVERTERS[step](fields)
    event: Event = msgspec.convert(fields, Event)
    return event


class LineTooLongError(Exception):
    pass


def is_gzip(file: io.BufferedReader) -> bool:
    return file.peek(2)[:2] == _GZIP_MAGIC


def read_lines(file: io.BufferedReader, *, max_bytes: int = MAX_LINE_BYTES) -> Iterator[bytes]:
    """Each line in UTF-8, with its own ending and no byte order mark.

    Raises OSError, zlib.error, UnicodeError, EOFError for gzip that stops short, and LineTooLongError.
    """
    source = cast(io.BufferedReader, gzip.GzipFile(fileobj=file)) if is_gzip(file) else file
    # Bad UTF-8 is handed through untouched, so it spoils its own line and no other.
    text = io.TextIOWrapper(source, json.detect_encoding(source.peek(4)), "surrogateescape", newline="")
    try:
        while line := text.readline(max_bytes).encode("utf-8", "surrogateescape"):
            if len(line) >= max_bytes:
                raise LineTooLongError
            yield line.removeprefix(codecs.BOM_UTF8)  # files that were joined each bring their own
    finally:
        if not file.closed:
            text.detach()  # the caller closes the file


def _as_header(line: bytes) -> JsonObject | None:
    try:
        fields = parse_json(line.removeprefix(codecs.BOM_UTF8))
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) and VERSION_FIELD in fields else None


def split_header(line: bytes) -> tuple[bytes, JsonObject | None]:
    """The part of `line` that is no header, and the header on it, if any.

    Both are there when a file that did not end in a newline had another appended to it.
    """
    if _HEADER_KEY not in line:
        return line, None
    if header := _as_header(line):
        return b"", header
    starts = [match.start() for match in _HEADER_START.finditer(line, max(1, len(line) - _MAX_HEADER_BYTES))]
    if starts and (header := _as_header(line[starts[-1] :])):
        return line[: starts[-1]], header
    return line, None
