"""Turn the nodes of a script into words, running the substitutions in them."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from interlock.calls.shell.effects import Effects
from interlock.calls.shell.words import (
    MAX_ALTERNATIVES,
    NOTHING,
    Word,
    expand_braces,
    joined,
    merged,
    unescape,
    unescape_c,
    unescape_quoted,
    unknown_word,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_FIELD_BREAK = "\0"
_SPECIAL = re.compile(r"[\\$`*?\[{\s;&|<>()'\"]")
_OPERATOR = re.compile(r"[ \t\n;&|<>()'\"]")
_EXPANSION = re.compile(
    r"\\.|`((?:[^`\\]++|\\.)*+)(`?)|\$\(|\$\[|\$\{([^{}]*+)\}|\$\{|\$(\w+|[@*])", re.DOTALL
)
_PARAMETER = re.compile(r"#?(\w+|[@*?#$!])(?:(:?[-+?])|[#%/^,]|$)")
_PLAIN_PART = re.compile(r"#?\w+(?:\[[\d@*]+\]|:[-\d :]+)")
_NAME = re.compile(r"(!?)(\w+)")
_SUBSTRING = re.compile(r":(\d{0,9}| -\d{1,9})(?::(-?\d{1,9}))?")
_PARENTHESIS = re.compile(r"\\.|[()]", re.DOTALL)
_BACKTICKED = re.compile(r"`((?:[^`\\]++|\\.)*+)`", re.DOTALL)
_ESCAPE_IN_BACKTICKS = re.compile(r"\\([$`\\])")
_LITERALS = frozenset({"word", "number", "variable_name", "test_operator", "extglob_pattern", "regex"})


class Expander:
    def __init__(
        self,
        effects: Effects,
        source: bytes,
        run_script: Callable[[Word, Word], Word],
        run_inside: Callable[["Node"], Word],
    ) -> None:
        self._effects = effects
        self._source = source
        self._run_script = run_script
        self._run_inside = run_inside

    def text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte].decode("utf-8", "replace")

    def words(self, nodes: list["Node"]) -> list[Word]:
        """Nodes that touch, or that only a line continuation parts, are one word to bash."""
        groups: list[list[Node]] = []
        end = -1
        for node in nodes:
            gap = self._source[end : node.start_byte] if groups else b" "
            if gap != b" " and groups and not gap.replace(b"\\\n", b""):
                groups[-1].append(node)
            else:
                if gap != b" " and b"\n" in gap.replace(b"\\\n", b""):
                    self._effects.give_up()
                groups.append([node])
            end = node.end_byte
        self._effects.spend(len(nodes))
        if any(self._source[group[0].start_byte : group[0].start_byte + 1] == b"#" for group in groups):
            self._effects.give_up()
        return [word for group in groups for word in self._fields(group)]

    def value(self, nodes: list["Node"]) -> Word:
        """One word, as on the right of an assignment."""
        fields = self._fields(nodes, splits=not self._effects.machine) if nodes else [NOTHING]
        if len(fields) == 1:
            return fields[0]
        return fields[0].part(" ".join(word.text for word in fields)) if fields else NOTHING

    def interpolate(self, text: str) -> Word:
        """Expand text in which quotes mean nothing: a here-document, or what the grammar took for plain."""
        if "\\\n" in text:
            text = re.sub(r"(\\\\)|\\\n", r"\1", text)
        pieces: list[Word] = []
        position = 0
        while found := _EXPANSION.search(text, position):
            self._effects.spend()
            pieces.append(Word(text[position : found.start()]))
            piece, position = self._expansion(text, found)
            pieces.append(piece)
        return _concatenated([*pieces, Word(text[position:])])

    def _expansion(self, text: str, found: re.Match[str]) -> tuple[Word, int]:
        opener = found[0]
        if opener[0] == "\\":
            return Word(unescape_quoted(opener)), found.end()
        if opener[0] == "`":
            if not found[2]:
                self._effects.give_up()
            return self._backticks(found[1]), found.end()
        if opener == "$(":
            return self._parenthesised(text, found.end())
        if opener in ("$[", "${"):
            self._effects.escape()
            return unknown_word(), found.end()
        return self._parameter(found[4] or found[3]), found.end()

    def _parenthesised(self, text: str, start: int) -> tuple[Word, int]:
        depth, end = 1, len(text)
        for mark in _PARENTHESIS.finditer(text, start):
            self._effects.spend()
            depth += {"(": 1, ")": -1}.get(mark[0], 0)
            if not depth:
                end = mark.start()
                break
        script = text[start:end]
        if depth or "#" in script:
            self._effects.give_up()
        if script.startswith("("):
            self._effects.evaluate(script)
        return self._substituted(script), end + 1

    def _parameter(self, inside: str) -> Word:
        """`${...}`. The forms that are not matched here (`!x`, `x@P`, `x[i]`, `x:i`, `x=y`) can run code."""
        effects = self._effects
        form = _PARAMETER.match(inside)
        rest = self.interpolate(inside[form.end() :] if form else inside)
        if form is None or "<(" in inside or ">(" in inside:
            effects.local = False
            effects.escapes |= not _PLAIN_PART.fullmatch(inside)
            return self._other_form(inside, rest)
        value = effects.variable(form[1])
        if form[1] == inside:
            return value
        if inside[0] == "#" or form[2] in ("+", ":+"):
            return Word(
                f"${form[1]}" if inside[0] == "#" or not effects.machine else rest.text, True, rest.sources
            )
        is_default = form[2] in ("-", ":-")
        if effects.machine and value.sources:
            return value if is_default or form[2] else unknown_word(merged(value.sources, rest.sources))
        text = (rest.text if value.unknown else value.text) if is_default else f"${form[1]}"
        return Word(text, True, merged(value.sources, rest.sources))

    def _other_form(self, inside: str, rest: Word) -> Word:
        """`${!x}`, `${x:2:8}`, `${x[@]}` and the like hold the variable's value, or a part of it."""
        effects, named = self._effects, _NAME.match(inside)
        if named is None:
            return unknown_word(rest.sources)
        value = effects.variable(named[2])
        if named[1]:
            is_name = effects.machine and value.text.isidentifier() and named.end() == len(inside)
            return effects.variable(value.text) if is_name else unknown_word(effects.all_variables().sources)
        if effects.machine and inside.endswith(("[@]", "[*]")):
            return value
        bounds = _SUBSTRING.fullmatch(inside, named.end())
        if bounds and value.verbatim and not value.unknown:
            text = value.text[int(bounds[1] or 0) :][: int(bounds[2]) if bounds[2] else None]
            return Word(text, True, (replace(value.sources[0], kind="variable", value=text, filters=()),))
        return unknown_word(merged(value.sources, rest.sources))

    def _backticks(self, inside: str) -> Word:
        return self._substituted(_ESCAPE_IN_BACKTICKS.sub(r"\1", inside))

    def _substituted(self, script: str) -> Word:
        cwd = self._effects.cwd
        output = self._run_script(Word(script), NOTHING)
        self._effects.cwd = cwd
        return self._as_word(output)

    def _as_word(self, output: Word) -> Word:
        output = self._effects.settled(output)
        return Word(output.text.rstrip("\n"), True, output.sources, output.pattern, verbatim=output.verbatim)

    def _fields(self, nodes: list["Node"], *, splits: bool = True) -> list[Word]:
        first = nodes[0]
        if len(nodes) == 1:
            kind, text = first.type, self.text(first)
            if kind == "raw_string":
                return [Word(text[1:-1], written=text if text[1] == "~" else "")]
            if kind in _LITERALS and not _SPECIAL.search(text):
                return [Word(text)]
        leaves = [
            leaf for node in nodes for leaf in (node.children if node.type == "concatenation" else [node])
        ]
        self._effects.spend(len(leaves))
        word = _concatenated(
            [
                self._piece(leaf, following, splits=splits)
                for leaf, following in zip(leaves, [*leaves[1:], None], strict=True)
            ]
        )
        written = self._source[first.start_byte : nodes[-1].end_byte].decode("utf-8", "replace")
        texts: list[str] | None = [word.text]
        if "{" in word.text and any(
            leaf.type in ("word", "brace_expression") and "{" in self.text(leaf) for leaf in leaves
        ):
            texts = expand_braces(word.text)
        if texts is None:
            self._effects.give_up(f"braces in a command expand to more than {MAX_ALTERNATIVES} words")
            texts = [word.text]
        if _FIELD_BREAK in word.text:
            texts = [field for text in texts for field in text.split(_FIELD_BREAK) if field]
        self._effects.spend(len(texts) + len(texts) * len(word.text) // 1024)
        verbatim = word.verbatim and texts == [word.text]
        return [Word(text, word.computed, word.sources, word.pattern, written, verbatim) for text in texts]

    def _piece(self, node: "Node", following: "Node | None", *, splits: bool) -> Word:
        kind, text = node.type, self.text(node)
        if kind == "raw_string":
            return Word(text[1:-1])
        if kind == "ansi_c_string":
            return Word(unescape_c(text[2:-1]))
        if kind in ("string", "translated_string"):
            return self._quoted(node if kind == "string" else node.children[-1])
        if kind == "$":
            if following is not None and following.type != "string":
                self._effects.give_up()
            return Word("$" if following is None else "")
        if kind == "brace_expression":
            return Word(text, pattern=True)
        if kind in _LITERALS or not node.is_named:
            return self._bare(text.lstrip("\n"))
        value = self._dynamic(node, text)
        return replace(value, text=re.sub(r"[ \t\n]+", _FIELD_BREAK, value.text)) if splits else value

    def _bare(self, text: str) -> Word:
        unescaped = re.sub(r"\\.", "", text, flags=re.DOTALL) if "\\" in text else text
        if _OPERATOR.search(unescaped):
            self._effects.give_up()
        if "$" in unescaped or "`" in unescaped:
            return self.interpolate(text)
        return Word(unescape(text), pattern="*" in unescaped or "?" in unescaped or "[" in unescaped)

    def _quoted(self, node: "Node") -> Word:
        pieces: list[Word] = []
        position = node.start_byte + 1
        inner = [child for child in node.named_children if child.type != "string_content"]
        for child in [*inner, None]:
            start = child.start_byte if child else node.end_byte - 1
            plain = self._source[position:start].decode("utf-8", "replace")
            pieces.append(
                self.interpolate(plain) if "$" in plain or "`" in plain else Word(unescape_quoted(plain))
            )
            if child:
                text = self.text(child)
                pieces += [Word(text[: len(text) - len(text.lstrip())]), self._dynamic(child, text.lstrip())]
                position = child.end_byte
        return _concatenated(pieces)

    def _dynamic(self, node: "Node", text: str) -> Word:
        kind = node.type
        if kind in ("simple_expansion", "expansion"):
            if kind == "simple_expansion" and _OPERATOR.search(text):
                self._effects.give_up()
            return self.interpolate(text)
        if text.startswith("`"):
            if inside := _BACKTICKED.fullmatch(text):
                return self._backticks(inside[1])
            self._effects.give_up()
        elif kind not in ("command_substitution", "process_substitution") and re.search(
            r"[A-Za-z_]|.\$", text
        ):
            self._effects.evaluate(text)
        output = self._run_inside(node)
        if kind == "process_substitution":
            return Word("/dev/fd/63", False, output.sources)
        return self._as_word(output) if kind == "command_substitution" else unknown_word(output.sources)


def _concatenated(pieces: list[Word]) -> Word:
    filled = [piece for piece in pieces if piece != NOTHING]
    return filled[0] if len(filled) == 1 else joined(pieces, "")
