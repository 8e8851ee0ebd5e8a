"""Parse a script with tree-sitter, within a bound on the work.

Here-documents are lifted out first, by bash's own rule. The grammar ends them in other places than bash
does, misses substitutions in them, and takes quadratic time over their long lines.
"""

import re
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

from interlock.model.values import utf8

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_SCRIPT_BYTES = 16 * 1024 * 1024
"""Not counting here-documents."""
MAX_TOKENS = 256_000
"""Spaces and marks."""
MAX_PUNCTUATION = 64_000
MAX_BRACKETS = 8_000
"""The grammar takes time in the square of those that are never closed."""
MAX_HEREDOCS = 512
HEREDOC_MARK = "/dev/heredoc/"

_ALWAYS_AFFORDABLE_BYTES = 4096
_MAX_COLUMN_WORK = 20_000_000
_MAX_ATTEMPTS = 4
_HEREDOC = re.compile(
    rb"""(?<!<)<<(-?)[ \t]*((?:'[^'\n]{0,99}'|"[^"\n\\$]{0,99}"|\\?[^ \t\n;&|<>()'"\\$`]){1,99}+)"""
    rb"(?=[ \t\n;&|<>)])"
)
_QUOTING = re.compile(rb"""'([^']*)'|"([^"]*)"|\\(.)""")
_PLAIN_WORDS_AND_A_QUOTE = re.compile(
    rb"""((?:[^'"\\#`$<({\[]|\\.|\$\w|<(?!<))*+)(?:'[^']*+'|"(?:[^"\\`$]|\\.|\$\w)*+")""", re.DOTALL
)
_LINE_HOLDERS = frozenset(
    {"program", "list", "pipeline", "subshell", "compound_statement", "do_group", "if_statement"}
)


class Heredoc(Struct, frozen=True):
    body: str
    expands: bool


class Script(Struct, frozen=True):
    root: "Node"
    source: bytes
    """With each here-document replaced by a redirection from HEREDOC_MARK and a number."""
    heredocs: dict[int, Heredoc]
    """By the offset of that redirection's target."""
    sound: bool
    """Nothing suggests that bash would read it otherwise."""
    cut_short: bool


class _Lift(Struct, frozen=True):
    original_offset: int
    offset: int
    line_end: int
    heredoc: Heredoc


def parse_script(text: str) -> Script:
    from tree_sitter import Parser

    original = utf8(text)
    refuted: set[int] = set()
    while True:
        lifting = b"<<" in original and len(refuted) < _MAX_ATTEMPTS
        source, lifts = _lift_heredocs(original + b"\n", refuted) if lifting else (original, [])
        cut_short = not _affordable(source)
        if cut_short:
            source = source[:_ALWAYS_AFFORDABLE_BYTES]
            lifts = [lift for lift in lifts if lift.line_end < len(source)]
        root = Parser(_bash()).parse(source).root_node
        mistaken = next((lift for lift in lifts if not _is_redirection(root, lift)), None)
        if mistaken is None:
            break
        refuted.add(mistaken.original_offset)
    sound = not root.has_error and b"\0" not in source and all(_ends_line(root, lift) for lift in lifts)
    return Script(root, source, {lift.offset + 1: lift.heredoc for lift in lifts}, sound, cut_short)


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _affordable(source: bytes) -> bool:
    if len(source) <= _ALWAYS_AFFORDABLE_BYTES:
        return True
    if len(source) > MAX_SCRIPT_BYTES:
        return False
    code = _with_quotes_emptied(source)
    tokens, punctuation, brackets = (
        len(code) - len(code.translate(None, marks)) for marks in (b" \t\n;&>)}]", b"|$({[<`\"'", b"([")
    )
    if tokens + punctuation > MAX_TOKENS or brackets > MAX_BRACKETS:
        return False
    longest_line = max(map(len, source.split(b"\n"))) if b"<<" in code else 0
    return punctuation <= MAX_PUNCTUATION and punctuation * longest_line <= _MAX_COLUMN_WORK


def _with_quotes_emptied(source: bytes) -> bytes:
    """Quoted code or data is cheap to parse. This stops where it takes a parser to tell what is quoted."""
    kept, at = bytearray(), 0
    while found := _PLAIN_WORDS_AND_A_QUOTE.match(source, at):
        # Each line and variable between double quotes is a node.
        quoted = source[found.end(1) : found.end()]
        nodes = quoted.count(b"\n") + quoted.count(b"$") if quoted.startswith(b'"') else 0
        kept += found[1] + b"''" + b" " * nodes
        at = found.end()
    return bytes(kept) + source[at:]


def _lift_heredocs(text: bytes, refuted: set[int]) -> tuple[bytes, list[_Lift]]:
    source = bytearray()
    lifts: list[_Lift] = []
    position = tried = 0
    while tried < MAX_HEREDOCS and (first := _HEREDOC.search(text, position)):
        line_end = text.index(b"\n", first.end())
        body_start = line_end + 1
        on_this_line = []
        for opener in _HEREDOC.finditer(text, first.start(), line_end + 1):
            tried += 1
            if tried > MAX_HEREDOCS or opener.start() in refuted:
                continue
            if found := _read_body(text, body_start, opener):
                heredoc, body_start = found
                source += text[position : opener.start()]
                on_this_line.append((opener.start(), len(source), heredoc))
                source += b"<%s%d" % (HEREDOC_MARK.encode(), tried)
                position = opener.end()
        source += text[position : line_end + 1]
        lifts += [_Lift(start, offset, len(source) - 1, heredoc) for start, offset, heredoc in on_this_line]
        position = body_start
    return bytes(source) + text[position:], lifts


def _read_body(text: bytes, start: int, opener: re.Match[bytes]) -> tuple[Heredoc, int] | None:
    """The document that starts at `start`, and the offset after its last line."""
    delimiter = _QUOTING.sub(lambda quoted: quoted[quoted.lastindex or 0], opener[2])
    expands = delimiter == opener[2]
    closer = re.compile(b"\n" + (b"\t*" if opener[1] else b"") + re.escape(delimiter) + b"\n")
    end = closer.search(text, start - 1)
    if end is None:
        return None
    body = text[start : end.start() + 1]
    if expands and b"\\\n" in body:
        joined = re.sub(rb"(\\\\)|\\\n", rb"\1", body)
        if closer.search(b"\n" + joined) or not joined.endswith(b"\n"):
            return None
    return Heredoc(body.decode("utf-8", "replace"), expands), end.end()


def _is_redirection(root: "Node", lift: _Lift) -> bool:
    """False for a `<<` that was only text, inside quotes or a comment."""
    node = root.descendant_for_byte_range(lift.offset, lift.offset + 1)
    return (
        node is not None
        and node.parent is not None
        and (node.type, node.parent.type) == ("<", "file_redirect")
    )


def _ends_line(root: "Node", lift: _Lift) -> bool:
    """False if a quote or a backslash carries the line on, so that the body starts later than was assumed."""
    node = root.descendant_for_byte_range(lift.line_end, lift.line_end + 1)
    while node is not None and node.start_byte > lift.offset:
        if node.type not in _LINE_HOLDERS:
            return False
        node = node.parent
    before = root.descendant_for_byte_range(lift.offset, lift.line_end + 1)
    return before is None or before.type not in ("file_redirect", "command")
