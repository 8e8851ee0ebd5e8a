"""The JSON values in a log, whether it holds one, one to a line, or several printed after one another."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from interlock.model.values import Json, JsonObject
from interlock.trace.format import parse_json, read_lines
from interlock.trace.reader import READ_ERRORS, describe_read_error
from interlock.trace.session import Problem

MAX_DOCUMENT_BYTES = 1024 * 1024 * 1024
"""For a file that is not JSON Lines, and so must be held whole."""
# A blank line, a comment, or the fence around text that was pasted from Markdown.
_NO_DATA = re.compile(rb"\s*+(?:(?://|#|```).*)?", re.DOTALL)
_NOT_SPACE = re.compile(r"\S")


def at(value: Json, *keys: str) -> Json:
    """None unless every key is there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Json, *keys: str) -> str:
    found = at(value, *keys)
    return found if isinstance(found, str) else ""


def objects_at(value: Json, *keys: str) -> list[JsonObject]:
    found = at(value, *keys)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _parsed_line(line: bytes) -> Json:
    """None unless it is an object or a list. Bytes that are not UTF-8 spoil only themselves."""
    with suppress(ValueError, RecursionError):
        try:
            value = parse_json(line)
        except UnicodeError:
            value = parse_json(line.decode("utf-8", "replace").encode())
        return value if isinstance(value, dict | list) else None
    return None


def _line_by_line(name: str, lines: Iterable[tuple[int, bytes]]) -> Iterator[Json | Problem]:
    damaged: list[int] = []
    stops_short = False
    for number, line in lines:
        value = _parsed_line(line)
        stops_short = value is None and not (line.endswith(b"\n") and line.rstrip().endswith(b"}"))
        if value is None:
            damaged.append(number)
        else:
            yield value
    if len(damaged) == 1 and stops_short:
        yield Problem(name, damaged[0], "The last line is cut off, and was left out.", incomplete=False)
    elif damaged:
        more = f", like {len(damaged) - 1} more," if len(damaged) > 1 else ","
        yield Problem(name, damaged[0], f"The line is not JSON{more} and was left out. Repair or remove it.")


def _whole(name: str, lines: Iterable[tuple[int, bytes]]) -> Iterator[Json | Problem]:
    held, size = [], 0
    for entry in lines:
        held.append(entry)
        if (size := size + len(entry[1])) > MAX_DOCUMENT_BYTES:
            yield Problem(name, 0, f"It is over {MAX_DOCUMENT_BYTES >> 30} GiB. Split it, or use JSON Lines.")
            return
    text = b"".join(line.rstrip(b"\r\n") + b"\n" for _, line in held).decode("utf-8", "replace")
    values, position, decoder = [], 0, json.JSONDecoder(strict=False)
    try:
        while start := _NOT_SPACE.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        if any(line.startswith(b"{") and _parsed_line(line) for _, line in held[1:]) and not values:
            yield from _line_by_line(name, held)  # JSON Lines whose first line is damaged
            return
        number = held[min(getattr(error, "lineno", 1), len(held)) - 1][0]
        values.append(Problem(name, number, "This is not valid JSON, so the rest was left out. Repair it."))
    yield from values


def read_documents(path: Path) -> Iterator[Json | Problem]:
    try:
        with path.open("rb") as file:
            lines = (entry for entry in enumerate(read_lines(file), 1) if not _NO_DATA.fullmatch(entry[1]))
            if first := next(lines, None):
                read = _whole if _parsed_line(first[1]) is None else _line_by_line
                yield from read(str(path), chain([first], lines))
    except READ_ERRORS as error:
        yield Problem(str(path), 0, describe_read_error(error))
