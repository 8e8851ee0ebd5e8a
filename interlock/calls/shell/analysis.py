"""Analyse one command line or argument vector.

A script's statements are walked in order, and each one's output is passed to whatever takes it in. Every
branch is taken. Where the grammar is known to read a script otherwise than bash, the walk goes on as best it
can, and the command counts as not understood.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from interlock.calls.shell.effects import MAX_STEPS, Effects, OutOfStepsError
from interlock.calls.shell.expansion import Expander
from interlock.calls.shell.flow import Follower, send
from interlock.calls.shell.network import connect_device
from interlock.calls.shell.parsing import parse_script
from interlock.calls.shell.words import (
    NOTHING,
    UNKNOWN,
    Word,
    merged,
    positional,
    sources_of,
    unknown_word,
)
from interlock.model.catalog import Catalog

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_LOOP_VALUES = 16
MAX_SPELLING = 256
VARIABLES_PER_STEP = 8

_REDIRECTS = frozenset({"file_redirect", "herestring_redirect", "heredoc_redirect"})
_WORDS = frozenset(
    {"word", "number", "regex", "extglob_pattern", "concatenation", "brace_expression"}
    | {"string", "raw_string", "ansi_c_string", "translated_string"}
    | {
        "simple_expansion",
        "expansion",
        "arithmetic_expansion",
        "command_substitution",
        "process_substitution",
    }
)
_SUBSTITUTING = frozenset({"string", "command_substitution", "process_substitution"})
_BRANCHING = frozenset(
    {"if_statement", "elif_clause", "else_clause", "case_item", "while_statement", "function_definition"}
    | {"c_style_for_statement"}
)
_Target = tuple[list["Node"], str]
"""The nodes of a redirection's target, and its operator, with a 2 before it for standard error."""
_STANDARD_STREAMS = ("0", "1", "2")
_SOCKET_DEVICES = ("/dev/tcp/", "/dev/udp/")
_EVALUATING_TEST = re.compile(r"\s-(?:v|R|eq|ne|lt|le|gt|ge)\s")
_BEFORE_COMMENT = re.compile(rb"(?:^|[^\\][ \t\n;&|(]|^[ \t\n(])\Z")


def analyse(
    command: str | Sequence[str],
    catalog: Catalog,
    *,
    argument: str = "",
    cwd: str = "",
    user_home: str = "",
    environment: Mapping[str, str] = {},
    steps: int = MAX_STEPS,
) -> Effects:
    return follow(Effects(catalog, argument, cwd, user_home, steps), command, environment)


def follow(effects: Effects, command: str | Sequence[str], environment: Mapping[str, str]) -> Effects:
    effects.given = tuple(environment.items())
    try:
        effects.spend(len(environment) // VARIABLES_PER_STEP)
        prefix = {name: Word(value) for name, value in environment.items()}
        if isinstance(command, str):
            for name, value in prefix.items():
                effects.assign(name, value)
            effects.environment.export(prefix)
            effects.spend()
            _run_script(effects, Word(command), NOTHING)
        else:
            Follower(effects, partial(_run_script, effects)).invoke(list(map(Word, command)), NOTHING, prefix)
        effects.finish()
    except OutOfStepsError:
        effects.give_up(f"the commands in a call take more than {MAX_STEPS:,} steps to follow")
    return effects


def command_line(command: str | Sequence[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def _run_script(effects: Effects, script: Word, stdin: Word) -> Word:
    if script.computed:
        effects.give_up()
    if effects.is_too_deep():
        return unknown_word()
    effects.depth += 1
    output = _Walker(effects, script.text).run(stdin)
    effects.depth -= 1
    return output


class _Walker:
    def __init__(self, effects: Effects, text: str) -> None:
        self._effects = effects
        self._script = parse_script(text)
        self._piped = NOTHING
        nested = partial(_run_script, effects)
        self._expander = Expander(effects, self._script.source, nested, self._inside)
        self._invoker = Follower(effects, nested, self._script)
        self._functions: dict[str, Node] = {}

    def run(self, stdin: Word) -> Word:
        script = self._script
        self._effects.spend(4 + len(script.source) // 32)
        if script.cut_short:
            self._effects.give_up("a command is too long or too intricate to parse whole")
        elif not script.sound:
            self._effects.give_up()
        return self._statement(script.root, stdin)

    def _statement(self, node: "Node", stdin: Word, redirects: Sequence["Node"] = ()) -> Word:
        effects = self._effects
        effects.spend()
        if effects.is_too_deep():
            return unknown_word()
        effects.depth += 1
        kind = node.type
        if kind in ("command", "declaration_command", "unset_command"):
            output = self._command(node, stdin, redirects)
        elif kind == "redirected_statement":
            body = node.child_by_field_name("body")
            own = [*(child for child in node.named_children if child != body), *redirects]
            output = self._statement(body, stdin, own) if body else self._redirected(None, stdin, own)
        elif kind in ("list", "pipeline"):
            output = self._chain(node, stdin, redirects)
        elif redirects:
            output = self._redirected(node, stdin, redirects)
        elif kind in _BRANCHING:
            with self._perhaps():
                output = self._compound(node, stdin)
        else:
            output = self._compound(node, stdin)
        effects.depth -= 1
        return output

    @contextmanager
    def _perhaps(self) -> Iterator[None]:
        """Round statements that may not run. Nothing after them may rely on what they replaced."""
        effects = self._effects
        replaced = effects.replaced
        effects.conditional += 1
        try:
            yield
        finally:
            effects.conditional -= 1
            effects.replaced = replaced

    def _chain(self, node: "Node", stdin: Word, redirects: Sequence["Node"]) -> Word:
        """The grammar hangs a redirection on the whole chain. It belongs to the last command."""
        effects, kind = self._effects, node.type
        members: list[Node] = []
        has_alternative = False
        while node.type == kind and node.named_child_count:
            has_alternative |= any(child.type == "||" for child in node.children)
            node, *later = node.named_children
            members += reversed(later)
        members = [node, *reversed(members)]
        if kind == "list":
            outputs = [self._statement(node, stdin)]
            certain = effects.replaced
            with self._perhaps():
                for member in members[1:]:
                    effects.replaced = certain if has_alternative else effects.replaced
                    outputs.append(self._statement(member, stdin, redirects if member is members[-1] else ()))
            return _in_sequence(outputs)
        outputs = []
        stages: list[str] = []
        for member in members:
            known, cwd = len(effects.parts), effects.cwd
            output = self._statement(member, stdin, redirects if member is members[-1] else ())
            outputs.append(output)
            if member.type != "comment":
                stdin, effects.cwd = output, cwd
                stages += effects.parts[known:][-1:]
        effects.spellings.append(" | ".join(stages))
        return outputs[-1]

    def _compound(self, node: "Node", stdin: Word) -> Word:
        effects, kind = self._effects, node.type
        if kind == "variable_assignment":
            effects.assign(*self._assignment(node))
            return NOTHING
        if kind in _WORDS:
            return unknown_word(self._expander.value([node]).sources)
        if kind in _REDIRECTS:
            return self._redirected(None, stdin, [node])
        if kind == "comment":
            if not _BEFORE_COMMENT.search(self._script.source[max(node.start_byte - 2, 0) : node.start_byte]):
                effects.give_up()
            return NOTHING
        if kind == "function_definition":
            effects.relays = True  # its body is walked here, without the input that a call gives it
            effects.escape()  # and it may stand in for any known program
            if (name := node.child_by_field_name("name")) and (body := node.child_by_field_name("body")):
                self._functions[self._expander.text(name)] = body
        if kind in ("while_statement", "for_statement", "c_style_for_statement"):
            effects.environment.repeats = True
        if kind == "for_statement":
            return self._loop(node, stdin)
        if kind == "ERROR":
            loose = [
                child.children[0] if child.type == "command_name" else child for child in node.named_children
            ]
            self._invoker.invoke(
                self._expander.words([one for one in loose if one.type in _WORDS]), stdin, {}
            )
            return _in_sequence([self._statement(one, stdin) for one in loose if one.type not in _WORDS])
        if self._evaluates(node):
            effects.evaluate(self._arithmetic(node))
        elif kind == "test_command" and node.children[0].type == "[":
            words = self._expander.words(_test_operands(node)[1:-1])
            self._invoker.check_test(words)
            return unknown_word(sources_of(words))
        cwd = effects.cwd
        output = _in_sequence([self._statement(child, stdin) for child in node.named_children])
        if kind == "subshell":
            effects.cwd = cwd
        return output

    def _evaluates(self, node: "Node") -> bool:
        """Arithmetic runs any substitution that a variable's value holds in a subscript."""
        kind = node.type
        if kind == "test_command":
            text = self._expander.text(node)
            single = not text.startswith("[[")
            return bool(_EVALUATING_TEST.search(text) and (not single or "-v" in text)) or (
                single and re.search(r"[\n;&|<>]", text) is not None
            )
        is_arithmetic = kind == "compound_statement" and node.children[0].type == "(("
        return is_arithmetic or kind in ("c_style_for_statement", "subscript", "array")

    def _arithmetic(self, node: "Node") -> str:
        """The part of such a node that is evaluated."""
        text = self._expander.text(node)
        if node.type == "c_style_for_statement":
            return text[len("for") :].partition("))")[0]
        if node.type == "subscript" or node.type == "array":
            return text[text.find("[") :] if "[" in text else ""
        return text

    def _loop(self, node: "Node", stdin: Word) -> Word:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = self._expander.words(node.children_by_field_name("value")) or [unknown_word()]
        if variable is None or body is None:
            return NOTHING
        if len(values) > MAX_LOOP_VALUES:
            rest = values[MAX_LOOP_VALUES:]
            files = (merged(one.sources, self._effects.touch(one, guessed=True)) for one in rest)
            values[MAX_LOOP_VALUES:] = [unknown_word(merged(*files))]
        outputs, name = [], self._expander.text(variable)
        self._effects.looped = True
        for value in values:
            self._effects.variables[name] = NOTHING
            self._effects.assign(name, value)
            outputs.append(self._statement(body, stdin))
        return _in_sequence(outputs)

    def _inside(self, node: "Node") -> Word:
        cwd = self._effects.cwd
        stdin = self._piped if node.children and node.children[0].type == ">(" else NOTHING
        output = _in_sequence([self._statement(child, stdin) for child in node.named_children])
        self._effects.cwd = cwd
        return output

    def _assignment(self, node: "Node") -> tuple[str, Word]:
        name_node, operator, *value_nodes = node.children
        name = self._expander.text(name_node)
        if name_node.type == "subscript":
            self._statement(name_node, NOTHING)
        if value_nodes and value_nodes[0].start_byte != operator.end_byte:
            self._effects.give_up()
        if self._effects.machine and value_nodes and value_nodes[0].type == "array":
            value = positional(self._expander.words(value_nodes[0].named_children))["@"]
            value = value.part("\0" + value.text)
        else:
            value = self._expander.value(value_nodes)
        if operator.type == "+=":
            earlier = self._effects.variable(name)
            value = Word(earlier.text + value.text, True, merged(earlier.sources, value.sources))
        return name, value

    def _command(self, node: "Node", stdin: Word, outer: Sequence["Node"]) -> Word:
        prefix: dict[str, Word] = {}
        nodes: list[Node] = []
        redirects: list[Node] = []
        for child in node.children:
            kind = child.type
            if kind == "command_name":
                nodes += child.children
            elif kind == "variable_assignment":
                prefix.update([self._assignment(child)])
                if child.next_sibling and not self._gap(child, child.next_sibling):
                    self._effects.give_up()
            elif kind in _REDIRECTS:
                redirects.append(child)
            elif kind in ("subshell", "comment", "ERROR"):
                self._statement(child, stdin)
            else:
                nodes.append(child)
        stdin, targets, strays = self._open([*redirects, *outer], stdin)
        if any(child.type in _SUBSTITUTING for child in nodes[1:4]):
            # Its parts no longer show what a substitution ran, as in `sh -c "$(curl ...)"`.
            written = self._script.source[nodes[0].start_byte : nodes[-1].end_byte]
            if b"$(" in written or b"<(" in written:
                self._effects.spellings.append(written[:MAX_SPELLING].decode("utf-8", "replace"))
        self._piped = stdin
        output = NOTHING
        if node.type == "declaration_command":
            strays += map(Word, prefix)  # without them it would read as a listing of every variable
        for line in self._split_lines(nodes):
            words = self._expander.words(line) + strays
            output = self._invoker.invoke(words, stdin, prefix)
            if words and words[0].text in self._functions:
                output = self._call(words, stdin)
        return self._close(targets, output)

    def _call(self, words: list[Word], stdin: Word) -> Word:
        """A function that calls itself is followed once."""
        body = self._functions.pop(words[0].text)
        self._effects.variables.update(positional(words[1:]))
        output = self._statement(body, stdin)
        self._functions[words[0].text] = body
        return output

    def _split_lines(self, nodes: list["Node"]) -> list[list["Node"]]:
        """The grammar joins a line that starts with a backslash to the line before."""
        lines: list[list[Node]] = [[]]
        for node in nodes:
            if self._script.source[node.start_byte : node.start_byte + 1] == b"\n":
                lines.append([])
            lines[-1].append(node)
        return lines

    def _redirected(self, node: "Node | None", stdin: Word, redirects: Sequence["Node"]) -> Word:
        stdin, targets, strays = self._open(redirects, stdin)
        output = self._statement(node, stdin) if node else stdin
        return self._close(targets, self._invoker.invoke(strays, output, {}))

    def _open(self, redirects: Sequence["Node"], stdin: Word) -> tuple[Word, list[_Target], list[Word]]:
        """The command's input, its output targets, and the arguments that stand after a redirection."""
        targets: list[_Target] = []
        strays: list[Word] = []
        for redirect in redirects:
            nodes = [one for one in redirect.named_children if one.type not in ("file_descriptor", "ERROR")]
            if not nodes or redirect.type not in ("file_redirect", "herestring_redirect"):
                self._effects.give_up()
                for node in nodes:
                    self._statement(node, stdin)
                continue
            operator = "".join(self._expander.text(one) for one in redirect.children if not one.is_named)
            gaps = [self._gap(one, following) for one, following in pairwise(redirect.children)]
            if any(gap.strip(b" \t") for gap in gaps):
                self._effects.give_up()
            length = 1 + len(list(takewhile(lambda pair: not self._gap(*pair), pairwise(nodes))))
            if ">" in operator:
                targets.append(
                    (nodes[:length], "2" * self._expander.text(redirect).startswith("2>") + operator)
                )
            else:
                stdin = self._input(nodes[:length], operator, stdin)
            strays += self._expander.words(nodes[length:])
        return stdin, targets, strays

    def _gap(self, node: "Node", following: "Node") -> bytes:
        return self._script.source[node.end_byte : following.start_byte].replace(b"\\\n", b"")

    def _input(self, nodes: list["Node"], operator: str, stdin: Word) -> Word:
        if heredoc := self._script.heredocs.get(nodes[0].start_byte):
            word = self._expander.interpolate(heredoc.body) if heredoc.expands else Word(heredoc.body)
        else:
            word = self._expander.value(nodes)
            if operator != "<<<":
                files = self._effects.touch(word) if self._is_file(word, operator) else ()
                word = Word(UNKNOWN, True, files, verbatim=len(files) == 1 and not files[0].enciphered)
        verbatim = word.verbatim and not stdin.sources
        return Word(word.text, word.computed, merged(stdin.sources, word.sources), verbatim=verbatim)

    def _close(self, targets: list[_Target], output: Word) -> Word:
        effects = self._effects
        self._piped = output
        for nodes, operator in targets:
            word = self._expander.value(nodes)
            if self._is_file(word, operator):
                sources = () if operator.startswith("2") else output.sources
                path = effects.write(word, sources, replaces=operator in (">", ">|", "&>"))
                if path and not output.unknown and (effects.machine or path.endswith("/.gitignore")):
                    effects.spend((len(effects.texts.get(path, "")) + len(output.text)) // 4096)
                    effects.texts[path] = f"{effects.texts.get(path, '')}{output.text}\n"
            elif effects.network and word.text not in _STANDARD_STREAMS:
                effects.note_uploaded(output.sources)
                effects.sends = True
                send(effects, [Word("nc"), word], NOTHING, output.sources)
        return output

    def _is_file(self, word: Word, operator: str) -> bool:
        """False for a socket or a descriptor. One above 2 may be a socket that an earlier call opened."""
        if word.text.startswith(_SOCKET_DEVICES):
            connect_device(self._effects, word)
            send(self._effects, [Word("nc"), word], NOTHING, ())
            return False
        is_descriptor = operator.endswith("&") and word.text.rstrip("-").isdigit()
        if is_descriptor and word.text not in _STANDARD_STREAMS:
            self._effects.local = False
        elif word.computed or word.pattern:
            self._invoker.check_redirection(word)
        return not is_descriptor


def _test_operands(node: "Node") -> list["Node"]:
    """`[` is an ordinary command to bash, though the grammar reads an expression in it."""
    operands, pending = [], [node]
    while pending:
        node = pending.pop()
        if node.type == "test_command" or (node.type.endswith("_expression") and node.type not in _WORDS):
            pending += reversed(node.children)
        else:
            operands.append(node)
    return operands


def _in_sequence(outputs: list[Word]) -> Word:
    outputs = [output for output in outputs if output.text or output.sources]
    if len(outputs) <= 1:
        return outputs[0] if outputs else NOTHING
    return unknown_word(sources_of(outputs))
