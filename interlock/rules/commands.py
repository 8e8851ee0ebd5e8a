"""`rules.commands`: which commands a call may run."""

import re
from collections.abc import Callable
from functools import lru_cache, partial

import re2

from interlock.calls.reach import Command
from interlock.model.rules import Patterns
from interlock.rules.call import Call
from interlock.rules.objection import Objection
from interlock.rules.sections import Breach, Section, forbidding, object_to

_MAX_EXACT_ENTRY = 300


def check_commands(section: Section, call: Call) -> list[Objection]:
    patterns = section.patterns
    breaches = []
    for command in call.reach.commands:
        breaches += _forbidden(patterns, command)
        if patterns.allow:
            breaches += _unlisted(patterns, command)
    return object_to(section, breaches, call)


def _forbidden(patterns: Patterns, command: Command) -> list[Breach]:
    is_forbidden, is_exempt = _searcher(patterns.deny + patterns.ask), _searcher(patterns.exempt)
    breaches = []
    settled: list[str] = []
    for text in dict.fromkeys((*command.parts, *command.spellings, command.line)):
        if not is_forbidden(text):
            continue
        # A line is not refused again for a command in it that has had its own answer.
        rest = text
        for part in settled[:16] if text not in command.parts else ():
            rest = rest.replace(part, "")
        found = None if is_exempt(text) else forbidding(patterns, partial(_occurs_in, rest))
        if found:
            breaches.append(Breach(f"The command `{text}`", found[0], _entry(text), found[1]))
        if not found or found[0] == "deny":
            settled.append(text)
    return breaches


def _unlisted(patterns: Patterns, command: Command) -> list[Breach]:
    """Every simple command must be listed: `^ls` does not let `ls; rm x` through."""
    if not command.understood:
        return [Breach(f"What `{command.line}` would run cannot be told, so it", "allow", "")]
    is_allowed = _searcher(patterns.allow)
    texts = command.parts or (command.line,)
    return [Breach(f"The command `{text}`", "allow", _entry(text)) for text in texts if not is_allowed(text)]


def _entry(text: str) -> str:
    if len(text) > _MAX_EXACT_ENTRY or not text.replace("\n", "").isprintable():
        return ""
    return "^" + re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text).replace("\n", r"\n") + "$"


def _occurs_in(text: str, pattern: str) -> bool:
    return _searcher((pattern,))(text)


@lru_cache(1024)
def _searcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    if not patterns:
        return lambda text: False
    options = re2.Options()
    options.never_capture = True
    compiled = re2.compile("|".join(f"(?:{pattern})" for pattern in patterns).encode(), options)
    return lambda text: compiled.search(text.encode("utf-8", "replace")) is not None
