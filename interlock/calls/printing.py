"""What a call says about the one bare value that it returns, as `printenv DB_PASSWORD` does."""

import re
from contextlib import suppress
from functools import cache, lru_cache

import msgspec

from interlock.calls.kinds import words_of
from interlock.calls.reach import Command
from interlock.model.catalog import Catalog
from interlock.model.values import Json

MAX_COMMAND_LENGTH = 512
_SECRET = "secret"
_SETTINGS = frozenset({"config", "env", "key", "parameter", "setting", "var", "variable"})
_GETTERS = frozenset({"get", "hget", "read", "access", "reveal", "retrieve"})
_ABOUT_A_SECRET = frozenset({"id", "name", "version", "user", "username", "host"})
_PROGRESS = re.compile(r"\s*+% Total[^\n]*+\n[^\n]*+\n(?:[\s]*+\d[^\r\n]{40,}+)++")
"""The meter that curl prints before its output."""
_BARE = re.compile(
    r"\s{0,9}+([\"']?+)(?![{\[]|\w{0,40}(?:Error|Exception)|[\w./-]++[=:][^=\s])(\S{8,}?)\1\s{0,9}"
)
"""One word that is neither a document nor a `name=value`, whose public parts must not be tainted."""


class _Printers:
    def __init__(self, catalog: Catalog) -> None:
        document = catalog.document("printers")
        self.by_name = re.compile("|".join(document["by_name"]))
        self.secrets = re.compile("|".join(document["secrets"]))
        self.about = re.compile(document["about"])
        self.programs = frozenset(document["programs"])


_printers = cache(_Printers)


def name_of_output(command: Command, catalog: Catalog) -> str:
    """Empty if it does not say."""
    printers = _printers(catalog)
    if not printers.programs.issuperset(command.programs):
        return ""
    for part in reversed(command.parts):
        if len(part) > MAX_COMMAND_LENGTH:
            continue
        if named := printers.by_name.match(part):
            return named[named.lastindex or 0]
        if printers.secrets.match(part):
            return "" if printers.about.search(part) else _SECRET
    return ""


def name_in_address(url: str) -> str:
    """The same for a service's address, such as `/v1/kv/db/password?raw` or `/secrets/mailer`."""
    *folders, last = url.partition("?")[0].rstrip("/").split("/")[1:] or [""]
    is_stored = not {"secret", "secrets"}.isdisjoint(folders) and last not in _ABOUT_A_SECRET
    return _SECRET if is_stored else last[-MAX_COMMAND_LENGTH:] if "." not in last else ""


def name_of_result(tool: str, arguments: Json) -> str:
    """The same for a tool such as `get_secret`, or one that gets a value by its `key` or `name`."""
    asked = _asked_by(tool)
    if asked is None or asked or not isinstance(arguments, dict):
        return asked or ""
    name = arguments.get("field") or arguments.get("key") or arguments.get("name")
    return name[-MAX_COMMAND_LENGTH:].rpartition(":")[2] if isinstance(name, str) else ""


@lru_cache(4096)
def _asked_by(tool: str) -> str | None:
    """None if the tool gets no stored value, and empty if its name does not say which."""
    words = [word for word in words_of(tool) if word != "value"]
    if _GETTERS.isdisjoint(words):
        return None
    if words[-1] in ("secret", "password"):
        return _SECRET
    return "" if words[-1] in _GETTERS | _SETTINGS else None


def bare_value(output: str, name: str) -> str:
    if meter := _PROGRESS.match(output):
        output = output[meter.end() :]
    if name == _SECRET and output.startswith("{"):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            value = msgspec.json.decode(output).get("value")
            output = value if isinstance(value, str) else ""
    word = _BARE.fullmatch(output)
    return word[2] if word and name.lower() not in word[2].lower() else ""
