"""Blank the places in a call where a credential belongs, so that what is left shows any other use of it."""

import re
from collections.abc import Callable, Iterable

import msgspec

from interlock.calls.commands import ARGUMENT_LISTS, commands_in
from interlock.calls.kinds import Kind, kind_of, words_of
from interlock.calls.shell.analysis import analyse
from interlock.calls.shell.effects import Effects, Login
from interlock.calls.shell.programs import load_programs
from interlock.calls.urls import is_url, user_info
from interlock.model.catalog import Catalog
from interlock.model.values import Json, JsonObject

_MAX_DEPTH = 4
_MAX_CREDENTIALS = 64
_CREDENTIAL_WORDS = frozenset(
    [
        "token",
        "apikey",
        "password",
        "passwd",
        "secret",
        "auth",
        "authorization",
        "authentication",
        "bearer",
        "credential",
        "credentials",
        "pat",
    ]
)
_KEY_WORDS = frozenset({"api", "access", "secret", "auth", "private", "subscription"})
_OPTION_GROUPS = frozenset({"options", "config", "request", "requests", "init", "connection", "settings"})
_VARIABLE = re.compile(r"\$\{?(\w+)")
_EXPORTS = re.compile(r"export |set (?:\S+ )*?(?:-[a-z]*a|allexport)")
_SHOWS_VARIABLES = re.compile(
    r"(?:set|export|readonly|env)\Z|(?:export|readonly) -|printenv\b"
    r"|curl .*--variable|(?:jq|gh) .*(?<![\w./-])(?:env|ENV)\b|.*(?:/environ|ENVIRON)\b",
    re.DOTALL,
)
_EXPANSION = re.compile(r"\$(?:([A-Za-z]\w*)|\{([A-Za-z]\w*)\})|[$`!]|[<>]\(")

IsHome = Callable[[str], bool]
"""Whether the secret in question may be presented to a `HOST:PORT`."""


def shows_variables(parts: Iterable[str]) -> bool:
    """Whether one of these simple commands can read a variable with no `$` before its name."""
    return any(map(_SHOWS_VARIABLES.match, parts))


def without_credentials(arguments: Json, catalog: Catalog, is_home: IsHome = lambda _: True) -> Json:
    """A copy without auth headers, user-info in URLs, and arguments, options and variables that log in.

    A body or a query is never a credential's place, whatever its fields are called.
    """
    return _blank_object(arguments, catalog, is_home, 0) if isinstance(arguments, dict) else arguments


def without_logins(arguments: Json, name: str, catalog: Catalog, is_home: IsHome) -> Json:
    """The same for a call that goes elsewhere too: only what the command `name` presents at home."""
    if not isinstance(arguments, dict) or name not in arguments:
        return arguments
    blanked = dict(arguments)
    _blank_command(blanked, name, catalog, is_home)
    return blanked


def _blank_object(holder: JsonObject, catalog: Catalog, is_home: IsHome, depth: int) -> JsonObject:
    blanked = dict(holder)
    for name, value in holder.items():
        words, kind = words_of(name), kind_of(name)
        if words[-1:] in (["header"], ["headers"]) and not _names_credential(words[:-1]):
            blanked[name] = _blank_headers(value, catalog)
        elif _names_credential(words[:-1] if words[-1:] == ["header"] else words):
            blanked[name] = ""
        elif kind is Kind.COMMAND:
            _blank_command(blanked, name, catalog, is_home)
        elif isinstance(value, str) and kind is not Kind.TEXT and is_url(value):
            blanked[name] = value.replace(user_info(value), "", 1)
        elif isinstance(value, dict) and name in _OPTION_GROUPS and depth < _MAX_DEPTH:
            blanked[name] = _blank_object(value, catalog, is_home, depth + 1)
        elif isinstance(value, list) and name in _OPTION_GROUPS and depth < _MAX_DEPTH:
            blanked[name] = [
                _blank_object(one, catalog, is_home, depth + 1) if isinstance(one, dict) else one
                for one in value
            ]
    return blanked


def _names_credential(words: list[str]) -> bool:
    if words[-1:] == ["id"]:
        return words[-3:-1] == ["access", "key"]
    return bool(words) and (
        words[-1] in _CREDENTIAL_WORDS or (words[-1] == "key" and bool(_KEY_WORDS & set(words)))
    )


def _blank_headers(headers: Json, catalog: Catalog) -> Json:
    """They come as a map or its JSON, `Name: value` lines, pairs, or objects with a name and a value."""

    def is_credential(name: Json) -> bool:
        return isinstance(name, str) and bool(load_programs(catalog).credential_headers.match(name.strip()))

    def blank(header: Json) -> Json:
        match header:
            case str() if header.startswith("{") and (parsed := _flat_map(header)):
                return blank(parsed)
            case str():
                return "\n".join(
                    line
                    for line in header.split("\n")
                    if not (":" in line and is_credential(line.partition(":")[0]))
                )
            case [name, str()] if is_credential(name):
                return [name, ""]
            case {"name": name, "value": _} | {"key": name, "value": _} if is_credential(name):
                return header | {"value": ""}
            case dict():
                return {name: "" if is_credential(name) else value for name, value in header.items()}
        return header

    return list(map(blank, headers)) if isinstance(headers, list) else blank(headers)


def _flat_map(text: str) -> dict[str, str]:
    """Empty unless the map holds all that the text does: a repeated name would hide a value."""
    try:
        parsed = msgspec.json.decode(text, type=dict[str, str])
    except (msgspec.DecodeError, UnicodeError):
        return {}
    return parsed if text.count('"') == 4 * len(parsed) else {}


def _blank_command(holder: JsonObject, name: str, catalog: Catalog, is_home: IsHome) -> None:
    """Removes each credential once, so that a second copy of it, say in the body, stays."""
    for command in commands_in(holder, name)[:_MAX_CREDENTIALS]:
        effects = analyse(command, catalog)
        line = command if isinstance(command, str) else " ".join(command)
        stays_home = all(is_home(destination.endpoint) for destination in effects.destinations)
        if not effects.understood or not (stays_home or _runs_apart(effects, line)):
            continue
        logins = [login for login in effects.logins if _is_at_home(login, is_home)]
        texts = [word.written if word.computed else word.text for one in logins for word in one.credentials]
        # Another client would take the same variable to its own host.
        strays = {
            name for login in effects.logins if not _is_at_home(login, is_home) for name in login.variables
        }
        taken = [name for login in logins for name in login.variables]
        texts += _held_in_variables(effects, line, texts, taken, strays)
        # A loop meets one credential many times; repeats count only where no loop can be behind them.
        for text in dict.fromkeys(texts) if effects.looped else texts[:_MAX_CREDENTIALS]:
            if text:
                _remove_once(holder, (name, *ARGUMENT_LISTS), text)


def _is_at_home(login: Login, is_home: IsHome) -> bool:
    return bool(login.endpoints) and all(map(is_home, login.endpoints))


def _runs_apart(effects: Effects, line: str) -> bool:
    """Whether no program can learn what another was given: by a pipe, a file, or the shell's memory."""
    names = {found[1] or found[2] or "" for found in _EXPANSION.finditer(line)}
    is_plain = all(
        name in effects.variables and not effects.variables[name].computed and not name.startswith("BASH")
        for name in names
    )
    uses_files = any(use.reads or use.writes for use in effects.paths)
    return is_plain and effects.local and not effects.relays and not uses_files


def _held_in_variables(
    effects: Effects, line: str, credentials: list[str], taken: list[str], strays: set[str]
) -> list[str]:
    """The values of the variables that only credentials use."""
    in_credentials = _VARIABLE.findall(" ".join(credentials))
    exports = any(map(_EXPORTS.match, effects.parts))
    if "${!" in line or (exports and not effects.local) or shows_variables(effects.parts):
        return []
    everywhere = _VARIABLE.findall(line)
    return [
        effects.variables[name].text
        for name in dict.fromkeys((in_credentials + taken)[:_MAX_CREDENTIALS])
        if name in effects.variables
        and name not in strays
        and everywhere.count(name) == in_credentials.count(name)
    ]


def _remove_once(holder: JsonObject, names: tuple[str, ...], text: str) -> None:
    for name in names:
        value = holder.get(name)
        items = value if isinstance(value, list) else [value]
        for index, item in enumerate(items):
            if isinstance(item, str) and text in item:
                shorter = item.replace(text, "", 1)
                holder[name] = [*items[:index], shorter, *items[index + 1 :]] if items is value else shorter
                return
