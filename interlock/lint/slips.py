"""Checks for values that are read otherwise than they look: YAML words, variables, globs and regexes."""

import os
import re
from collections.abc import Iterator

from interlock.lint.patterns import share_matched
from interlock.lint.rules import Problems, values_of_kind
from interlock.policy.environment import misspelt_variables
from interlock.policy.loader import LoadedPolicy
from interlock.policy.resolve import protects
from interlock.policy.schema import schema_at
from interlock.policy.syntax import surprise
from interlock.policy.tree import Node, Span, quoted

_TYPOGRAPHIC_QUOTES = ("\u201c", "\u201e", "\u2018")


def yaml_surprise(loaded: LoadedPolicy) -> Problems:
    for source, document in loaded.documents.items():
        for path, node in document.walk() if document and not source.preset else ():
            key, label = str(path[-1]) if path else "", node.key_span
            if label and label.end_column - label.column == len(key) and (reading := surprise(key)):
                yield label, f"Other YAML tools read the key `{key}` as {reading}.", "Put quotes around it."
            word = node.written if node.unquoted else None
            schema = schema_at(path) if word else {}
            if not word or not schema:
                continue
            if word.startswith(_TYPOGRAPHIC_QUOTES):
                yield node.span, "Curly quotes become part of the value.", "Use straight quotes."
            elif (reading := surprise(word)) and schema.get("type") == "boolean":
                yield node.span, f"`{word}` is {reading} here, but text in YAML 1.2.", f"Write `{reading}`."
            elif reading and (schema.get("x-kind") == "text" or isinstance(node.value, str)):
                message = f"Other YAML tools read `{word}` as {reading}; Interlock keeps the text."
                yield node.span, message, f'Write "{word}", with the quotes.'


def variable_syntax(loaded: LoadedPolicy) -> Problems:
    """The loader refuses the sure cases."""
    for node, is_sure, message, fix in misspelt_variables(loaded.tree):
        if not is_sure:
            yield node.span, message, fix


def command_with_arguments(loaded: LoadedPolicy) -> Problems:
    for _, node in values_of_kind(loaded.tree, "program"):
        program, _, rest = (node.written or "").partition(" ")
        if rest and ("/" not in program or " -" in f" {rest}"):
            yield (
                node.span,
                "`command` names one program, and no shell splits it.",
                "Move the rest to `args`.",
            )


def unclear_path(loaded: LoadedPolicy) -> Problems:
    for path, node in values_of_kind(loaded.tree, "glob"):
        glob, file = node.written or "/", node.span.source.path
        if not protects(path) or not file or glob.startswith(("/", "~", "*", "$")):
            continue
        first, _, rest = glob.rstrip("/").partition("/")
        if first in (".", ".."):
            continue
        fix = f"Write {quoted(f'**/{glob}')} for every folder, or {quoted(f'./{glob}')} for this one."
        if not rest:
            yield node.span, f"{quoted(glob)} names no folder, so it is taken to mean any.", fix
        elif first.startswith(".") and not os.path.exists(file.parent / first):
            message = f"{quoted(glob)} matches only beside this file, where there is no {quoted(first)}."
            yield node.span, message, fix


_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?\]?[^]]*\]")
_ONLY_IN_A_REGEX = re.compile(r"\\|[.\])][*+{]|\w\+|\(\?")
_WILDCARD = re.compile(r"[^.\0)}]\*|[^*+]\?\?")
# A search gains nothing from a repeat at its end. Only base64's padding is written that way.
_TRAILING_STAR = re.compile(r"[\w/:@ -]\*\$?$")


def glob_as_regex(loaded: LoadedPolicy) -> Problems:
    for _, node in values_of_kind(loaded.tree, "regex"):
        bare = _ESCAPE_OR_CLASS.sub("\0", node.value)
        knows_regex = _ONLY_IN_A_REGEX.search(node.value)
        if _TRAILING_STAR.search(bare) or (not knows_regex and _WILDCARD.search(bare)):
            yield (
                node.span,
                "This is a regular expression, where `*` and `?` only repeat the character before them.",
                "Write `.*` for any text and `.` for any character. For a secret, say what it is made of, "
                "as in `BADGE-[A-Za-z0-9]{20}`.",
            )


_REGEX = re.compile(r"^\^|\$$|\\[.dwsb]|\|[^ ]|[.\]]\+|\]\{\d|\(\?|\(\.\*\)")
# In a path, `.*` is any hidden file. After a word it is an ending, as in `.env.*` and `192.168.*`.
_ANY_TEXT = re.compile(r"(?:^|[-_/@])\.\*")
_ANY_TEXT_IN_A_PATH = re.compile(r"^\.\*.|[-_]\.\*")


def _names(tree: Node) -> Iterator[tuple[Span, str]]:
    nodes = [node for kind in ("host", "tool") for _, node in values_of_kind(tree, kind)]
    nodes += [*tree.each("secrets", "ignore"), *tree.each("rules", "recipients", "allow")]
    nodes += [flow.value["secret"] for flow in tree.each("allow_flows")]
    yield from ((node.span, node.value) for node in nodes)
    for section in filter(None, (tree.get("tool_tags"), tree.get("rules", "tools"))):
        yield from ((node.label, str(key)) for key, node in section.children())


def regex_as_glob(loaded: LoadedPolicy) -> Problems:
    paths = ((node.span, node.written or node.value) for _, node in values_of_kind(loaded.tree, "glob"))
    for globs, any_text in ((paths, _ANY_TEXT_IN_A_PATH), (_names(loaded.tree), _ANY_TEXT)):
        for span, glob in globs:
            if _REGEX.search(glob) or any_text.search(glob):
                yield (
                    span,
                    "This is a glob, where the signs of a regular expression stand for themselves.",
                    "Write `*` for any text and `{a,b}` for a choice, with no `^`, `$` or `\\`.",
                )


_ORDINARY_TEXT = (
    "The meeting moved to Tuesday afternoon.",
    "please review the attached documentation",
    '{"status": "ok", "count": 1042}',
    "def parse(arguments): return arguments[0]",
    "Order 58213 shipped on 2024-03-18",
    "hello",
)
_ORDINARY_COMMANDS = ("ls", "git status", "make test", "cat README.md", "python build.py", "pwd")


def broad_pattern(loaded: LoadedPolicy) -> Problems:
    for path, node in values_of_kind(loaded.tree, "regex"):
        if path[-1] == "regex" and share_matched(node.value, _ORDINARY_TEXT) >= 0.3:
            fix = "Add a fixed prefix and a length, as in `BADGE-[A-Za-z0-9]{20}`."
            yield node.span, "This pattern matches ordinary text, so nearly anything trips it.", fix
        elif path[-2] == "deny" and share_matched(node.value, _ORDINARY_COMMANDS) == 1:
            fix = "Look for an empty alternative or a stray `*`, and anchor it with `^`."
            yield node.span, "This pattern matches nearly any command.", fix
