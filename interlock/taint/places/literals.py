"""Where a value starts and ends, in the ways that languages write one."""

import re

from interlock.taint.distinct import Span, looks_random
from interlock.taint.lazy import regex
from interlock.taint.text import GUTTER, Syntax, Text
from interlock.taint.values import MAX_VALUE, Context

MAX_BLOCK_LINES = 128

QUOTED = regex(
    rb"(?:[bru$@]|SecretStr\()?(?:\"\"\"([^\n]{0,%(n)d}?)\"\"\"|'{3}([^\n]{1,%(n)d}?)'{3}"
    rb"|\"(?!\"\")((?:[^\"\\\n]|\\.){0,%(n)d}+)\"|'(?!'')((?:[^'\\\n]|\\.|''){0,%(n)d}+)'"
    rb"|`([^`\n]{0,%(n)d}+)`)" % {b"n": MAX_VALUE}
)
_OVER_LINES = regex(rb"(\"\"\"|'{3}|\"|')(?!\s{0,2}(?:-----|[{\[]))([^\"']{8,%d}+)\1(?=\s|\Z)" % MAX_VALUE)
_WHOLE_LINE = regex(rb"(?m)^" + GUTTER + rb"[ \t]*+([^\s\\]++)\\?\r?$")
_NEXT_IN_BLOCK = regex(rb"\r?\n" + GUTTER + rb"[ \t]{1,80}+([\w+/=-]{16,%d}+)(?![^\r\n])" % MAX_VALUE)
_TO_SPACE = regex(rb"\S{0,%d}" % (MAX_VALUE + 1))
_INLINE = regex(rb"[^\s\"'`,;&<>|\\]{0,%d}" % (MAX_VALUE + 1))
_TO_QUOTE = regex(rb"[^\s\"'`\\]{0,%d}" % (MAX_VALUE + 1))
_ELEMENT_TEXT = regex(rb"([^<\r\n]{1,1024}?)(?:\]\]>)?\s{0,80}</")
_IN_BRACES = regex(rb"\{([^{}\n]{8,256})\}(?=[;\"'\r\n]|\Z)")
_DEFAULT = regex(rb"[-=]?([^{}\s]{0,1024}+)\}")
_MORE_WORDS = regex(rb"(?: (?!//)[^\s#;=]{1,40}+){1,12}+(?= *(?:[\r\n#]|\Z))")


def quoted_lines(data: bytes, start: int) -> list[Span]:
    """Of a string that runs over several lines, those that are one word each."""
    if not (string := _OVER_LINES.match(data, start)):
        return []
    offset = string.start(2)
    return [(offset + line.start(1), offset + line.end(1)) for line in _WHOLE_LINE.finditer(string[2])]


def rest_of_block(data: bytes, end: int) -> list[Span]:
    """The further lines of a key that was wrapped in a YAML block."""
    spans: list[Span] = []
    while len(spans) < MAX_BLOCK_LINES and (line := _NEXT_IN_BLOCK.match(data, end)):
        spans.append(line.span(1))
        end = line.end()
    return spans


def bare_value(text: Text, start: int, joint: str, lead: bytes, starts_line: bool, context: Context) -> Span:
    data = text.data
    if joint == "element":
        content = _ELEMENT_TEXT.match(data, start)
        return content.span(1) if content else (start, start)
    # ${PASSWORD:-default} in a shell, and ;Pwd={...} in ODBC.
    enclosed = _DEFAULT if lead.endswith(b"${") else _IN_BRACES if lead.endswith(b";") else None
    if enclosed and (inside := enclosed.match(data, start)):
        return inside.span(1)
    if lead.endswith((b'"', b"'")) and context is Context.SETTING:
        return start, _run_end(_TO_QUOTE, data, start)
    if joint in ("folded", "pair") or (starts_line and joint in ("sign", "space")):
        end = _run_end(_TO_SPACE, data, start)
        value = data[start:end]
        more = _MORE_WORDS.match(data, end) if joint == "sign" and not text.may_be_code else None
        if more and not looks_random(value, 12):
            return start, more.end()
        if text.syntax is Syntax.DOTENV:
            return start, end
        # With escapes it is a quoted document, which is read once they are undone.
        if b"\\n" not in value and b'",' not in value and not (b";" in value and value.count(b"=") > 1):
            return start, start + len(value.rstrip(b",;\"'" if context is not Context.SETTING else b"\"'"))
    end = _run_end(_INLINE, data, start)
    return start, start + len(data[start:end].rstrip(b".)]}:"))


def _run_end(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    run = pattern.match(data, start)
    return run.end() if run else start
