"""A column under a telling header: CSV, TSV, Markdown, psql, mysql, aligned columns and SQL inserts."""

import re
from itertools import chain

from interlock.taint.distinct import Span
from interlock.taint.lazy import regex
from interlock.taint.names import Role, role_of
from interlock.taint.places.take import take
from interlock.taint.text import Syntax, Text, after_gutter
from interlock.taint.values import Context, is_expression

MAX_HEADER = 4096

_QUOTED = rb"\"(?:[^\"]|\"\")*+\""
_BAR = "\u2502".encode()
_CELLS = {
    _BAR: regex(rb"((?:(?!%s).)*+)(?:%s|\Z)" % (_BAR, _BAR)),
    b"|": regex(rb"((?:[^|\\]|\\.?)*+)(?:\||\Z)"),
    b"\t": regex(rb"([^\t]*+)(?:\t|\Z)"),
    b",": regex(rb"( ?%s|[^,]*+)(?:,|\Z)" % _QUOTED),
    b";": regex(rb"(%s|[^;]*+)(?:;|\Z)" % _QUOTED),
    b"  ": regex(rb"((?:\S| (?! ))++)"),
}
_NOT_IN_HEADER = regex(rb"[=:{}\[\]<>'!]|\w\(|\A {2,}\w+,")
_COLUMN_NAME = regex(rb"(?:[A-Za-z_#][\w .()#/?-]{0,47})?")
_RULE = regex(rb"(?:[-+|:= \t]|\xe2[\x94\x95].){3,}")
_INSERT = regex(rb"\(([\w\s,`\"]{1,%d})\)\s{0,9}(?:VALUES|values)" % MAX_HEADER)
_TUPLE = regex(rb"[\s,]{0,80}\(((?:'(?:[^'\\]|\\.|'')*+'|\([^()]{0,80}\)|[^'()])*+)\)")
_SQL_CELL = regex(rb"((?:'(?:[^'\\]|\\.|'')*+'|[^,'])*+)(?:,|\Z)")
_PADDING = b" \t\"'`*"


def read_table(text: Text, position: int) -> bool:
    """Whether `position` is in a header. If so, the rows under it are read."""
    if text.already_read("table", position) or text.syntax is Syntax.DOTENV:
        return False
    data = text.data
    window = max(0, position - MAX_HEADER)
    start = data.rfind(b"\n", window, position) + 1 or window
    end = data.find(b"\n", position, position + MAX_HEADER)
    text.mark_read("table", end if end >= 0 else position + MAX_HEADER)
    opening = data.rfind(b"(", start, position)
    if opening >= 0 and (insert := _INSERT.match(data, opening)):
        return _read_insert(text, insert)
    content = after_gutter(data, start)
    header = data[content:end].rstrip(b"\r")
    if end < 0 or _NOT_IN_HEADER.search(header):
        return False
    rows = text.lines(end + 1, gutter=content > start)
    first = next(rows, (0, b""))
    underlined = _RULE.fullmatch(first[1]) is not None
    cells = next((cells for mark, cells in _CELLS.items() if mark in header.strip()), None)
    if cells is None and not underlined and not text.file_name.endswith(".csv"):
        return False
    cells = cells or _CELLS[b"|"]
    names = [header[left:right] for left, right in _split(cells, header, 0)]
    if not all(map(_COLUMN_NAME.fullmatch, names)):
        return False
    columns = _telling(names)
    for offset, row in chain([first], rows) if columns else ():
        if _RULE.fullmatch(row):
            continue
        spans = _split(cells, row, offset)
        # A data frame prints its index under no header.
        extra = len(spans) - len(names)
        if not row.strip() or not (extra == 0 or (extra == 1 and cells is _CELLS[b"  "])):
            break
        _take_row(text, columns, spans[extra:], Context.CODE if b", " in header else Context.DATA)
        text.mark_read("table", offset + len(row))
    return underlined


def _read_insert(text: Text, insert: re.Match[bytes]) -> bool:
    names = [name.strip(_PADDING + b"\r\n") for name in insert[1].split(b",")]
    columns, position = _telling(names), insert.end()
    while row := _TUPLE.match(text.data, position, position + 16 * MAX_HEADER):
        spans = _split(_SQL_CELL, row[1], row.start(1))
        if len(spans) == len(names):
            _take_row(text, columns, spans, Context.DATA)
        position = row.end()
    text.mark_read("table", position)
    return True


def _telling(names: list[bytes]) -> list[tuple[int, str, Role]]:
    columns = ((index, name.decode(), role_of(name.decode())) for index, name in enumerate(names))
    return [column for column in columns if column[2]]


def _take_row(text: Text, columns: list[tuple[int, str, Role]], spans: list[Span], context: Context) -> None:
    for index, name, role in columns:
        if not is_expression(text.data[slice(*spans[index])]):
            take(text, spans[index], role, context, "table-value", name=name)


def _split(cells: re.Pattern[bytes], line: bytes, offset: int) -> list[Span]:
    spans = []
    for cell in cells.finditer(line):
        start = offset + cell.end(1) - len(cell[1].lstrip(_PADDING))
        spans.append((start, start + len(cell[1].strip(_PADDING))))
        if cell.end(1) == len(line):
            break
    return spans
