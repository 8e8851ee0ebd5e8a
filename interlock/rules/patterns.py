"""`rules.paths`, `rules.commands` and `rules.hosts`: what a call may touch, run and contact.

All three have the same lists. `deny` and `ask` forbid what they match, unless `exempt` matches it too. An
`allow` list that is not empty forbids all that it does not match. The most specific entry of `rules.tools`
replaces the general lists for its tool.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice, product
from typing import Literal

import re2
from msgspec import Struct

from interlock.calls.globs import glob_escape, name_matcher, tool_matches
from interlock.calls.hosts import Destination, clean_url, host_matches, split_url
from interlock.calls.paths import is_within, path_matcher, resolve_path
from interlock.calls.reach import Command, PathUse
from interlock.model.decision import Finding
from interlock.model.rules import Patterns, Rules, ToolRules
from interlock.rules.call import ToolCall
from interlock.rules.findings import MAX_FIX_ENTRIES, fix_yaml, nested, violation, waiver

SectionName = Literal["paths", "commands", "hosts"]


class PatternLists(Struct, frozen=True):
    name: SectionName
    patterns: Patterns
    keys: tuple[str, ...]
    """Where it stands in the policy."""


class _Breach(Struct, frozen=True):
    subject: str
    """In words, such as "The path /etc/shadow"."""
    broken: Literal["deny", "ask", "allow"]
    entry: str
    """The pattern that would let it through; empty if none can."""
    index: int = 0
    destination: str = ""


def overrides_for(rules: Rules, server: str, tool: str) -> list[tuple[str, ToolRules]]:
    """The matching entries of `rules.tools`, the most specific last."""
    matching = [entry for entry in rules.tools.items() if tool_matches(entry[0], server, tool)]
    return sorted(
        matching, key=lambda entry: (set(entry[0]).isdisjoint("*?["), len(entry[0].replace("*", "")))
    )


def section_for(rules: Rules, name: SectionName, call: ToolCall) -> PatternLists | None:
    """None when it forbids nothing."""
    patterns: Patterns = getattr(rules, name)
    keys: tuple[str, ...] = ("rules", name)
    for pattern, override in overrides_for(rules, call.server, call.tool) if rules.tools else ():
        if getattr(override, name) is not None:
            patterns, keys = getattr(override, name), ("rules", "tools", pattern, name)
    return PatternLists(name, patterns, keys) if patterns.allow or patterns.deny or patterns.ask else None


def _forbidding(
    patterns: Patterns, matches: Callable[[str], bool]
) -> tuple[Literal["deny", "ask"], int] | None:
    """The first entry of `deny`, or else of `ask`, that matches."""
    for index, pattern in enumerate(patterns.deny):
        if matches(pattern):
            return "deny", index
    return next((("ask", index) for index, pattern in enumerate(patterns.ask) if matches(pattern)), None)


def _finding_for(section: PatternLists, breaches: Sequence[_Breach], call: ToolCall) -> list[Finding]:
    """The message names the gravest breach, and the fix covers them all."""
    if not breaches:
        return []
    gravest = min(breaches, key=lambda breach: ("deny", "allow", "ask").index(breach.broken))
    key = ".".join((*section.keys, gravest.broken))
    if gravest.broken == "allow":
        message = f"{gravest.subject} is not in {key}."
    else:
        message = (
            f"{gravest.subject} matches {getattr(section.patterns, gravest.broken)[gravest.index]} in {key}."
        )
        key += f".{gravest.index}"
    additions: dict[str, list[str]] = {}
    for name, entry in dict.fromkeys(
        ("allow" if one.broken == "allow" else "exempt", one.entry) for one in breaches
    ):
        additions.setdefault(name, []).append(entry)
    listable = all(all(entries) and len(entries) <= MAX_FIX_ENTRIES for entries in additions.values())
    fix = (
        fix_yaml(nested(section.keys, additions))
        if listable
        else waiver(section.name, call.server, call.tool)
    )
    return [violation(section.name, message, key, fix, gravest.broken == "ask", gravest.destination)]


MAX_EXPANSIONS = 64
"""How many readings of one wildcard path are tried."""
_MAX_DEPTH = 32


def check_paths(section: PatternLists, call: ToolCall, user_home: str) -> list[Finding]:
    patterns = section.patterns
    # Some file systems ignore case, so a refusal must too.
    is_forbidden = path_matcher(patterns.deny + patterns.ask, user_home, ignore_case=True)
    is_exempt = path_matcher(patterns.exempt, user_home)
    is_allowed = path_matcher(patterns.allow, user_home)
    breaches = []
    for use in call.reach.paths:
        spellings = call.spellings(use)
        covered = _covered(use, call, patterns.deny + patterns.ask, user_home)
        for path in (*spellings, *covered):
            judged = path if path in spellings else use.path
            if is_forbidden(path) and not is_exempt(path) and not is_exempt(judged):
                found = _forbidding(patterns, partial(_forbids, path, user_home))
                if found:
                    breaches.append(_Breach(_subject(use, path), found[0], _path_entry(judged), found[1]))
        if patterns.allow and not (
            use.guessed and not use.raw.startswith(("/", "~", "..")) and len(spellings) == 1
        ):
            breaches += [
                _Breach(_subject(use, path), "allow", _path_entry(path))
                for path in spellings[1:] or spellings
                if not is_allowed(path) or path.startswith(("../", "$"))
                if _path_entry(path) not in patterns.allow
            ]
    return _finding_for(section, breaches, call)


def _forbids(path: str, user_home: str, pattern: str) -> bool:
    return path_matcher((pattern,), user_home, ignore_case=True)(path)


def _subject(use: PathUse, path: str) -> str:
    return f"The path {path}" if path == use.raw else f"The path {use.raw}, which reaches {path},"


def _path_entry(path: str) -> str:
    if len(path) > 4096 or path in (".", "/") or "${" in path:
        return ""
    return glob_escape(path) if path.startswith(("/", "~/")) else f"**/{glob_escape(path)}"


def _covered(use: PathUse, call: ToolCall, patterns: tuple[str, ...], user_home: str) -> Iterator[str]:
    """Forbidden paths that the use takes in without naming them. The disk is not consulted."""
    if use.pattern and (use.reads or use.writes):
        for pattern in patterns:
            yield from _expansions(use.path, pattern)
    if not use.recursive:
        return
    folder = use.path.removesuffix("*") if use.pattern and use.path.endswith("/*") else use.path
    # A search through a hidden folder, such as ~/.aws, is aimed at what that holds.
    if call.takes_whole(use) or (use.reads and "/." in folder):
        for pattern in patterns:
            example = _example(pattern, user_home)
            hidden = folder != use.path and example.startswith(folder + ".")
            if (
                example
                and example != use.path
                and not hidden
                and is_within(example, folder.rstrip("/") or "/")
            ):
                yield example


def _expansions(path: str, pattern: str) -> Iterator[str]:
    """`~/.ss?/id_*` may be `~/.ssh/id_*`. A leading `*` is too vague to be a pattern's first name."""
    names = [name for name in pattern.split("/") if name and set(name).isdisjoint("*?[{")]
    choices = []
    for part in path[:1024].split("/", _MAX_DEPTH):
        if set(part).isdisjoint("*?[") or part == "**":
            choices.append([part])
            continue
        candidates = [name for name in names[1:] if name[0] != "."] if part[0] == "*" else names
        choices.append([*filter(name_matcher(part), candidates), part])
    return map("/".join, islice(product(*choices), MAX_EXPANSIONS))


@lru_cache(1024)
def _example(pattern: str, user_home: str) -> str:
    """Where a pattern is sure to apply. A hidden folder at any depth is expected in the home folder."""
    if pattern.startswith("**/.") and "/" in pattern[3:]:
        pattern = "~" + pattern[2:]
    pattern = pattern.removesuffix("/**")
    is_literal = pattern.startswith(("/", "~")) and set(pattern).isdisjoint("*?[{")
    return resolve_path(pattern, "", user_home) if is_literal else ""


_MAX_EXACT_ENTRY = 300


def check_commands(section: PatternLists, call: ToolCall) -> list[Finding]:
    patterns = section.patterns
    breaches = []
    for command in call.reach.commands:
        breaches += _forbidden(patterns, command)
        if patterns.allow:
            breaches += _unlisted(patterns, command)
    return _finding_for(section, breaches, call)


def _forbidden(patterns: Patterns, command: Command) -> list[_Breach]:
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
        found = None if is_exempt(text) else _forbidding(patterns, partial(_occurs_in, rest))
        if found:
            breaches.append(_Breach(f"The command `{text}`", found[0], _command_entry(text), found[1]))
        if not found or found[0] == "deny":
            settled.append(text)
    return breaches


def _unlisted(patterns: Patterns, command: Command) -> list[_Breach]:
    """Every simple command must be listed: `^ls` does not let `ls; rm x` through."""
    if not command.understood:
        return [_Breach(f"What `{command.line}` would run cannot be told, so it", "allow", "")]
    is_allowed = _searcher(patterns.allow)
    texts = command.parts or (command.line,)
    return [
        _Breach(f"The command `{text}`", "allow", _command_entry(text))
        for text in texts
        if not is_allowed(text)
    ]


def _command_entry(text: str) -> str:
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


_MAX_READINGS = 16


def check_hosts(section: PatternLists, call: ToolCall) -> list[Finding]:
    patterns = section.patterns
    breaches = []
    for destination in call.reach.destinations:
        if destination.kind == "address":
            continue
        host = destination.host
        subject = f"The host {host}" if host else f"The host of {destination.raw} cannot be told, so it"
        readings = [destination.endpoint] if host else _readings(destination)
        found = _forbidding(patterns, partial(_matches_any, readings))
        if found and not (host and is_host_listed(patterns.exempt, destination)):
            breaches.append(_Breach(subject, found[0], host, found[1], host))
        if patterns.allow and not is_host_listed(patterns.allow, destination):
            breaches.append(_Breach(subject, "allow", host, destination=host))
    return _finding_for(section, breaches, call)


def is_host_listed(patterns: Sequence[str], destination: Destination) -> bool:
    return any(host_matches(pattern, destination.endpoint) for pattern in patterns)


def _matches_any(endpoints: Sequence[str], pattern: str) -> bool:
    return any(host_matches(pattern, endpoint) for endpoint in endpoints)


def _readings(destination: Destination) -> list[str]:
    """Whatever some client might take for the host."""
    authority = split_url(clean_url(destination.raw))[1]
    pieces = re.split(r"[\\@\s,;{}]|%00", authority, maxsplit=_MAX_READINGS)
    return [*pieces, *(piece.partition(":")[0] for piece in pieces)]
