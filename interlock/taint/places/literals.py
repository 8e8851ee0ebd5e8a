"""Where a value starts and ends, in the ways that languages write one."""

from interlock.taint.distinct import Span, looks_random
from interlock.taint.lazy import regex
from interlock.taint.text import GUTTER, Syntax, Text
from interlock.taint.values import Context

# No value is too long. A quoted one ends where the next could start, and a bare one is read only once.
QUOTED = regex(
    rb"(?:[bru$@]|SecretStr\()?(?:\"\"\"([^\n]*?)\"\"\"|'{3}([^\n]+?)'{3}"
    rb"|\"(?!\"\")((?:[^\"\\\n]++|\\.)*+)\"|'(?!'')((?:[^'\\\n]++|\\.|'')*+)'"
    rb"|`([^`\n]*+)`)"
)
_OVER_LINES = regex(rb"(\"\"\"|'{3}|\"|')(?!\s{0,2}(?:-----|[{\[]))([^\"']{8,}+)\1(?=\s|\Z)")
_WHOLE_LINE = regex(rb"(?m)^" + GUTTER + rb"[ \t]*+([^\s\\]++)\\?\r?$")
_NEXT_IN_BLOCK = regex(rb"\r?\n" + GUTTER + rb"[ \t]{1,80}+([\w+/=-]{16,}+)(?![^\r\n])")
_TO_SPACE = regex(rb"\S*")
_INLINE = regex(rb"[^\s\"'`,;&<>|\\]*")
_TO_QUOTE = regex(rb"[^\s\"'`\\]*")
_TO_TAG = regex(rb"[^<\r\n]*")
_CLOSING_TAG = regex(rb"\s{0,80}</")
_IN_BRACES = regex(rb"\{([^{}\n]{8,}+)\}(?=[;\"'\r\n]|\Z)")
_DEFAULT = regex(rb"[-=]?([^{}\s]*+)\}")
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
    while line := _NEXT_IN_BLOCK.match(data, end):
        spans.append(line.span(1))
        end = line.end()
    return spans


def bare_value(text: Text, start: int, joint: str, lead: bytes, starts_line: bool, context: Context) -> Span:
    data = text.data
    if joint == "element":
        end = text.run_end(_TO_TAG, start)
        content = data[start:end].rstrip().removesuffix(b"]]>") if _CLOSING_TAG.match(data, end) else b""
        return start, start + len(content)
    # ${PASSWORD:-default} in a shell, and ;Pwd={...} in ODBC.
    enclosed = _DEFAULT if lead.endswith(b"${") else _IN_BRACES if lead.endswith(b";") else None
    if enclosed and (inside := enclosed.match(data, start)):
        return inside.span(1)
    if lead.endswith((b'"', b"'")) and context is Context.SETTING:
        return start, text.run_end(_TO_QUOTE, start)
    if joint in ("folded", "pair") or (starts_line and joint in ("sign", "space")):
        end = text.run_end(_TO_SPACE, start)
        value = data[start:end]
        more = _MORE_WORDS.match(data, end) if joint == "sign" and not text.may_be_code else None
        if more and not looks_random(value, 12):
            return start, more.end()
        if text.syntax is Syntax.DOTENV:
            return start, end
        # With escapes it is a quoted document, which is read once they are undone.
        if b"\\n" not in value and b'",' not in value and not (b";" in value and value.count(b"=") > 1):
            return start, start + len(value.rstrip(b",;\"'" if context is not Context.SETTING else b"\"'"))
    end = text.run_end(_INLINE, start)
    return start, start + len(data[start:end].rstrip(b".)]}:"))
