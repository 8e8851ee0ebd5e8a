"""How far the text of a word that is computed at run time can be relied on.

The walk takes every branch, and keeps a variable's last value. That is a fair guess at which files a command
touches, but no ground for an exemption: after `u=stranger; false && u=vendor`, it takes `$u` for the
vendor. A variable is settled only if the script sets it in one place, to a literal, on the way to every use.
"""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from interlock.calls.shell.effects import Effects
from interlock.calls.shell.parsing import Script
from interlock.calls.shell.words import Word

if TYPE_CHECKING:
    from tree_sitter import Node

_NUMBER = r"\$[?#$]|\$\(\([^()'\"]*\)\)"
_TOKEN = re.compile(
    _NUMBER + r"""|\\.|['"]|\$(?:([A-Za-z]\w*)|\{([A-Za-z]\w*)\})|[$`]|[^\\'"$`]+""", re.DOTALL
)
_USE = re.compile(rb"\$\{?([A-Za-z]\w*)")
_QUOTED_WHOLE = re.compile(
    r'[^"$`]*+"(?:[^"\\$`]|\\.|\$\((?:[^()]++|\([^()]*+\))*+\)|\$(?!\())*+"[^"$`]*+', re.DOTALL
)
_COMMIT_IDS = re.compile(r"\$\(git rev-list (?:--all|HEAD)(?: \| head(?: -n ?| -)\d+)?\)")
_BLOCKS = ("program", "do_group", "compound_statement", "subshell")
_WILDCARDS = ("*", "?", "[")
_KEPT_BY_SHELL = re.compile(r"BASH\w*|REPLY|OLDPWD|OPTARG|MAPFILE")


class Certainty:
    """For the words of one script, or of an argument vector if there is none."""

    def __init__(self, effects: Effects, script: Script | None) -> None:
        self._effects = effects
        self._script = script

    def is_settled(self, word: Word) -> bool:
        """Whether its text is what the program will be given."""
        return not word.computed or (self._doubt(word) is None and not word.unknown)

    def certain_start(self, word: Word) -> str:
        """The part of it before anything that is not settled."""
        if self.is_settled(word):
            return word.text
        doubt = self._doubt(word)
        return word.text.partition("$")[0] if doubt is None else doubt[0]

    def may_be_option(self, word: Word) -> bool:
        """A wildcard may be one too, since a file can be called `--to-command=...`."""
        start = self.certain_start(word)
        if word.pattern and start.startswith(_WILDCARDS):
            return True
        if start.startswith("--"):
            return (word.pattern or not self.is_settled(word)) and not re.match(r"[\w-]+=", start)
        return not self.is_settled(word) and (len(start) < 2 if start.startswith("-") else not start)

    def is_doubted(self, word: Word) -> bool:
        """Whether the command itself works out some of it, in a way that is not followed."""
        return word.computed and self._doubt(word) is not None

    def may_split(self, word: Word) -> bool:
        """Whether it may turn into several words, of any kind."""
        doubt = self._doubt(word) if word.computed else None
        return doubt is not None and doubt[1]

    def _doubt(self, word: Word) -> tuple[str, bool] | None:
        """The text before the first expansion that is in doubt, and whether one is outside quotes.

        A variable that the command never sets is the user's own, and is not in doubt.
        """
        written = word.written
        if not written:
            return "", True
        if _COMMIT_IDS.fullmatch(written):
            return "0", False  # however many they are, none is an option
        self._effects.spend(1 + len(written) // 64)
        start, quote, doubted, splits = "", "", False, False
        for token in _TOKEN.finditer(written):
            text, name = token[0], token[1] or token[2]
            if quote == "'" and text.endswith("'"):
                quote, text = "", text[:-1]
            elif quote == "'":
                pass
            elif text in ("'", '"') and quote in ("", text):
                quote, text = "" if quote else text, ""
            elif name and self._is_trusted(name):
                text = self._effects.variable(name).text
            elif name:
                doubted = True
                splits = splits or not (quote or self._effects.environment.rely_on_number(name))
            elif text[0] == "$" and len(text) > 1:
                doubted = True  # a number
            elif text in ("$", "`"):
                # Quotes nest from here on, so only the plainest form is taken for one word.
                is_whole = (
                    quote and "@" not in written[token.start() :][:3] and _QUOTED_WHOLE.fullmatch(written)
                )
                return start.partition("$")[0], splits or not is_whole or "$@" in written or "${@" in written
            elif text[0] == "\\" or (not quote and "{" in text):
                start += "" if doubted else "$"  # the text goes on in another form
            if not doubted:
                start += text
        return (start.partition("$")[0], splits) if doubted else None

    def _is_trusted(self, name: str) -> bool:
        environment = self._effects.environment
        if _KEPT_BY_SHELL.fullmatch(name):
            return False
        if name not in self._settled:
            is_users = not environment.was_set(name)
            if is_users:
                environment.rely_on(name, 0)
            return is_users
        if self._effects.variables.get(name, Word("", True)).computed:
            return False
        return environment.rely_on(name, None if self._settled[name] else 1)

    @cached_property
    def _settled(self) -> dict[str, bool]:
        """The names that are set once and before every use, each with whether a `for` loop sets it."""
        if self._script is None:
            return {}
        source = self._script.source
        self._effects.spend(len(source) // 64)
        places: dict[bytes, list[Node]] = {}
        pending = [self._script.root]
        while pending:
            node = pending.pop()
            pending += node.named_children
            if node.type in ("variable_assignment", "for_statement"):
                name = node.child_by_field_name("name") or node.child_by_field_name("variable")
                if name is not None:
                    places.setdefault(source[name.start_byte : name.end_byte], []).append(node)
        spans = {name: _span(nodes[0]) for name, nodes in places.items() if len(nodes) == 1}
        for use in _USE.finditer(source):
            if use[1] in spans and use.start() not in spans[use[1]]:
                del spans[use[1]]
        return {name.decode(errors="replace"): places[name][0].type == "for_statement" for name in spans}


def _span(node: "Node") -> range:
    """The stretch of the script that only runs after this assignment has."""
    if node.type == "for_statement":
        body = node.child_by_field_name("body")
        return range(body.start_byte, body.end_byte) if body else range(0)
    if node.parent and node.parent.type == "declaration_command":
        node = node.parent
        # `local` fails outside a function, and so does any of them with a wrong option.
        if node.children[0].type != "export" or any(child.type == "word" for child in node.children):
            return range(0)
    start, conditional = node.end_byte, False
    while (parent := node.parent) and parent.type == "list":
        is_first = parent.children[0] == node
        if parent.children[1].type != "&&" and (conditional or not is_first):
            break
        conditional, node = conditional or not is_first, parent
    in_background = node.next_sibling is not None and node.next_sibling.type == "&"
    if parent is None or parent.type not in _BLOCKS or conditional or in_background:
        return range(start, node.end_byte)
    return range(start, parent.end_byte)
