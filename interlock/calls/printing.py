"""What a call says about the one bare value that it returns, as `printenv DB_PASSWORD` does."""

import re
from contextlib import suppress
from functools import cache, lru_cache

import msgspec

from interlock.calls.reach import Command
from interlock.model.catalog import Catalog
from interlock.model.values import Json
from interlock.text.words import words_of

MAX_COMMAND_LENGTH = 512
_SECRET = "secret"
_NAMED_IN_QUERY = re.compile(r"[?&](?:field|key|name)=([\w-]{1,96})")
_LAST_NAME_IN_SCRIPT = re.compile(
    r"([\w-]++)[]'\"`)]*+(?:\??\.(?:value|textContent|innerText|trim\(\)))*+[\s;}]*+\Z"
)
_SCRIPTS_RESULT = re.compile(r"(?:### Result|Script ran on page and returned:\n```json)\n(\"[^\n]++)")
"""As Playwright and Chrome DevTools give it."""
_PREAMBLE = re.compile(
    r"(?:\s*+% Total[^\n]*+\n[^\n]*+\n(?:\s*+\d[^\r\n]{40,}+)++"
    r"|\s*+HTTP/[\d.]++ 2\d\d[^\n]*+\n(?:[\w-]++:[^\n]*+\n)*+"
    r"|(?:Content type [^\n]*+\n)?Contents of \S++\n)++"
)
"""What may come before a body: curl's meter, a response's headers, and the fetch server's heading."""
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
        self.getters = frozenset(document["getters"])
        self.settings = frozenset(document["settings"])
        self.about_a_secret = frozenset(document["about_a_secret"])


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


def name_in_address(url: str, catalog: Catalog) -> str:
    """The same for a service's address, such as `/v1/kv/db/password?raw` or `/secrets/mailer`."""
    if asked := _NAMED_IN_QUERY.search(url):
        return asked[1]
    *folders, last = url.partition("?")[0].rstrip("/").removesuffix(".txt").split("/")[1:] or [""]
    is_stored = (
        not {"secret", "secrets"}.isdisjoint(folders) and last not in _printers(catalog).about_a_secret
    )
    return _SECRET if is_stored else last[-MAX_COMMAND_LENGTH:] if "." not in last else ""


def name_of_result(tool: str, arguments: Json, catalog: Catalog) -> str:
    """The same for a tool such as `get_secret`, or one that gets a value by its `key` or `name`."""
    if "evaluate" in tool and isinstance(arguments, dict):
        named = _LAST_NAME_IN_SCRIPT.search(str(arguments.get("function"))[-MAX_COMMAND_LENGTH:])
        return named[1] if named else ""
    asked = _asked_by(tool, _printers(catalog))
    if asked is None or asked or not isinstance(arguments, dict):
        return asked or ""
    name = arguments.get("field") or arguments.get("key") or arguments.get("name")
    return name[-MAX_COMMAND_LENGTH:].rpartition(":")[2] if isinstance(name, str) else ""


@lru_cache(4096)
def _asked_by(tool: str, printers: _Printers) -> str | None:
    """None if the tool gets no stored value, and empty if its name does not say which."""
    words = [word for word in words_of(tool) if word != "value"]
    if printers.getters.isdisjoint(words):
        return None
    if words[-1] in ("secret", "password"):
        return _SECRET
    return "" if words[-1] in printers.getters | printers.settings else None


def bare_value(output: str, name: str) -> str:
    if result := _SCRIPTS_RESULT.match(output):
        output = result[1]
    if preamble := _PREAMBLE.match(output):
        output = output[preamble.end() :]
    if name == _SECRET and output.startswith("{"):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            record = msgspec.json.decode(output)
            while isinstance(record.get("data"), dict):
                record = record["data"]
            value = record.get("value")
            output = value if isinstance(value, str) else ""
    word = _BARE.fullmatch(output)
    return word[2] if word and name.lower() not in word[2].lower() else ""
