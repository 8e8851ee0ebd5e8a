"""`rules.paths`: which files a call may touch."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice, product

from interlock.calls.globs import glob_escape, name_matcher
from interlock.calls.paths import is_within, path_matcher, resolve_path
from interlock.calls.reach import PathUse
from interlock.rules.call import Call
from interlock.rules.objection import Objection
from interlock.rules.sections import Breach, Section, forbidding, object_to

MAX_EXPANSIONS = 64
"""How many readings of one wildcard path are tried."""
_MAX_DEPTH = 32


def check_paths(section: Section, call: Call, user_home: str) -> list[Objection]:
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
                found = forbidding(patterns, partial(_forbids, path, user_home))
                if found:
                    breaches.append(Breach(_subject(use, path), found[0], _entry(judged), found[1]))
        if patterns.allow and not (
            use.guessed and not use.raw.startswith(("/", "~", "..")) and len(spellings) == 1
        ):
            breaches += [
                Breach(_subject(use, path), "allow", _entry(path))
                for path in spellings[1:] or spellings
                if not is_allowed(path) or path.startswith(("../", "$"))
                if _entry(path) not in patterns.allow
            ]
    return object_to(section, breaches, call)


def _forbids(path: str, user_home: str, pattern: str) -> bool:
    return path_matcher((pattern,), user_home, ignore_case=True)(path)


def _subject(use: PathUse, path: str) -> str:
    return f"The path {path}" if path == use.raw else f"The path {use.raw}, which reaches {path},"


def _entry(path: str) -> str:
    if len(path) > 4096 or path in (".", "/") or "${" in path:
        return ""
    return glob_escape(path) if path.startswith(("/", "~/")) else f"**/{glob_escape(path)}"


def _covered(use: PathUse, call: Call, patterns: tuple[str, ...], user_home: str) -> Iterator[str]:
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
