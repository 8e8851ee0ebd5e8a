"""A column under a telling header: CSV, TSV, Markdown, psql, mysql, aligned columns, HTML and SQL dumps."""

import re
from collections.abc import Iterator
from itertools import chain

from interlock.native.sieve import MAX_NAME
from interlock.taint.text import Span, Syntax, Text, after_gutter, regex
from interlock.taint.values import Context, is_expression, is_wording, take
from interlock.taint.vocabulary import Role

MIN_PLAIN_NAMES = 0.9
"""Outside a file that is all one table, this share of a header must read as the names of columns."""

_QUOTED = rb"\"(?:[^\"]|\"\")*+\""
_BAR = "\u2502".encode()
_CELLS = {
    _BAR: regex(rb"((?:(?!%s).)*+)(?:%s|\Z)" % (_BAR, _BAR)),
    b"|": regex(rb"((?:[^|\\]|\\.?)*+)(?:\||\Z)"),
    b"\t": regex(rb"([^\t]*+)(?:\t|\Z)"),
    b",": regex(rb"( ?%s|[^,]*+)(?:,|\Z)" % _QUOTED),
    b";": regex(rb"(%s|[^;]*+)(?:;|\Z)" % _QUOTED),
    b"  ": regex(rb"(\S(?:\S| (?! ))*+)"),
}
_NOT_IN_HEADER = regex(rb"[=:{}\[\]<>'!]|\A# ?define|\w\(|\A {2,}\w+,")
_COLUMN_NAME = regex(rb"(?:[A-Za-z_#\x80-\xff][\w .()#/?\x80-\xff-]{0,47})?")
_RULE = regex(rb"(?:[-+|:= \t]|\xe2[\x94\x95].){3,}")
_INSERT = regex(rb"\(([\w\s,`\"]++)\)\s{0,9}(?:VALUES|values)")
_COPY = regex(rb"\(([\w ,\"]++)\) FROM stdin;\r?\n")
_HTML_CELL = regex(rb"<t[dh](?: [^<>]{0,200}+)?>(?:<\w{1,9}>)?([^<]*+)|</tr>")
# It matches all that it reads, even of a row that is cut short, so that nothing is read twice.
_TUPLE = regex(rb"(?s)[\s,]{0,80}\(((?:'(?:[^'\\]++|\\.?|'')*+'?|\([^()]{0,80}\)|[^'()]++)*+)\)?")
_OPEN_CELL = regex(rb"[,;] ?\"(?:[^\"]++|\"\")*+\Z")
_SQL_CELL = regex(rb"(?s)((?:'(?:[^'\\]++|\\.?|'')*+'?|[^,']++)*+)(?:,|\Z)")
_PADDING = b" \t\"'`*"


def read_table(text: Text, position: int) -> bool:
    """Whether `position` is in a header. If so, the rows under it are read."""
    if text.data.startswith(b"</th>", position):
        return _read_html(text, position)
    if text.already_read("table", position) or text.syntax is Syntax.DOTENV:
        return False
    data = text.data
    opening = data.rfind(b"(", text.read_to("columns"), position)
    text.mark_read("columns", position)
    if opening >= 0 and (insert := _INSERT.match(data, opening)):
        return _read_insert(text, insert)
    if opening >= 0 and (copy := _COPY.match(data, opening)):
        gutter = after_gutter(data, copy.end()) > copy.end() and not text.lead(opening).startswith(b"COPY")
        _read_rows(text, text.lines(copy.end(), gutter=gutter), _CELLS[b"\t"], _listed(copy[1]), Context.DATA)
        return True
    return not text.already_read("header", position) and _read_under_header(text, position)


def _read_under_header(text: Text, position: int) -> bool:
    data = text.data
    end = data.find(b"\n", position)
    text.mark_read("header", len(data) if end < 0 else end)
    start = data.rfind(b"\n", 0, position) + 1
    content = after_gutter(data, start)
    header = data[content:end].rstrip(b"\r")
    heads_file = start == 0 and text.file_name.endswith((".csv", ".tsv"))
    if end < 0 or (not heads_file and _NOT_IN_HEADER.search(header)):
        return False
    rows = text.lines(end + 1, gutter=content > start)
    first = next(rows, (0, b""))
    underlined = _RULE.fullmatch(first[1]) is not None
    cells = next((cells for mark, cells in _CELLS.items() if mark in header.strip()), None)
    if cells is None and not underlined and not text.file_name.endswith(".csv"):
        return False
    if not underlined and _is_list_in_code(text, header):
        return False
    cells = cells or _CELLS[b"|"]
    names = [header[left:right] for left, right in _split(cells, header, 0)]
    if not heads_file and sum(1 for name in names if _COLUMN_NAME.fullmatch(name)) < MIN_PLAIN_NAMES * len(
        names
    ):
        return False
    may_be_a_list = b", " in header and not heads_file
    _read_rows(text, chain([first], rows), cells, names, Context.CODE if may_be_a_list else Context.DATA)
    return underlined


def _is_list_in_code(text: Text, header: bytes) -> bool:
    """Imports, constants and arguments line up as rows do."""
    if header[:1] in b" \t" and header.rstrip().endswith(b","):
        return True
    is_program = text.syntax is Syntax.CODE and not text.file_name.endswith((".md", ".rst"))
    return is_program and (b" " in header or header.startswith(b"\t") or header.endswith(b","))


def _read_rows(
    text: Text,
    rows: Iterator[tuple[int, bytes]],
    cells: re.Pattern[bytes],
    names: list[bytes],
    context: Context,
) -> None:
    columns = _telling(text, names)
    # In a file that is all one table, a blank or short row does not end it.
    is_file = text.file_name.endswith((".csv", ".tsv"))
    for offset, row in rows if columns else ():
        if _RULE.fullmatch(row):
            continue
        if cells in (_CELLS[b","], _CELLS[b";"]) and row.count(b'"') % 2 and _OPEN_CELL.search(b"," + row):
            row = _whole_record(text.data, offset, rows)
        spans = _split(cells, row, offset)
        # A data frame prints its index under no header.
        extra = len(spans) - len(names)
        if row.strip() and (extra == 0 or (extra == 1 and cells is _CELLS[b"  "])):
            _take_row(text, columns, spans[extra:], context)
        elif not is_file and (row.strip() or cells is not _CELLS[b","]):
            break
        text.mark_read("table", offset + len(row))


def _whole_record(data: bytes, start: int, rows: Iterator[tuple[int, bytes]]) -> bytes:
    """A quoted cell may hold line breaks."""
    for offset, line in rows:
        if line.count(b'"') % 2:
            return data[start : offset + len(line)]
    return data[start:]


def _read_html(text: Text, position: int) -> bool:
    if text.already_read("html", position):
        return True
    data = text.data
    start = data.rfind(b"<tr", text.read_to("html"), position)
    end = data.find(b"</table>", position)
    end = len(data) if end < 0 else end
    text.mark_read("html", end)
    rows: list[list[Span]] = [[]]
    for cell in _HTML_CELL.finditer(data, position if start < 0 else start, end):
        if cell[1] is None:
            rows.append([])
        else:
            rows[-1].append(cell.span(1))
    columns = _telling(text, [data[left:right].strip() for left, right in rows[0]])
    for spans in rows[1:]:
        if len(spans) == len(rows[0]):
            _take_row(text, columns, spans, Context.DATA)
    return True


def _listed(columns: bytes) -> list[bytes]:
    return [name.strip(_PADDING + b"\r\n") for name in columns.split(b",")]


def _read_insert(text: Text, insert: re.Match[bytes]) -> bool:
    names = _listed(insert[1])
    columns, position = _telling(text, names), insert.end()
    while row := _TUPLE.match(text.data, position):
        spans = _split(_SQL_CELL, row[1], row.start(1))
        if len(spans) == len(names):
            _take_row(text, columns, spans, Context.DATA)
        position = row.end()
    text.mark_read("table", position)
    return True


def _telling(text: Text, names: list[bytes]) -> list[tuple[int, str, Role]]:
    labels = enumerate(name[-MAX_NAME:].partition(b" (")[0].decode(errors="replace") for name in names)
    return [(index, label, role) for index, label in labels if (role := text.words.role_of(label))]


def _take_row(text: Text, columns: list[tuple[int, str, Role]], spans: list[Span], context: Context) -> None:
    for index, name, role in columns:
        value = text.data[slice(*spans[index])]
        if not is_expression(value, context) and not is_wording(value):
            take(text, spans[index], role, context, "table-value", name=name)


def _split(cells: re.Pattern[bytes], line: bytes, offset: int) -> list[Span]:
    spans = []
    for cell in cells.finditer(line):
        start = offset + cell.end(1) - len(cell[1].lstrip(_PADDING))
        spans.append((start, start + len(cell[1].strip(_PADDING))))
        if cell.end(1) == len(line):
            break
    return spans
