"""What a command says about the one bare value that it prints, as `printenv DB_PASSWORD` does."""

import re
from functools import cache

from interlock.calls.reach import Command
from interlock.model.catalog import Catalog

MAX_COMMAND_LENGTH = 512
_BARE = re.compile(r"\s{0,9}+([\"']?+)(?![{\[]|[\w./-]++[=:][^=\s])(\S{8,8192}?)\1\s{0,9}")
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
            return "" if printers.about.search(part) else "secret"
    return ""


def bare_value(output: str, name: str) -> str:
    word = _BARE.fullmatch(output)
    return word[2] if word and name.lower() not in word[2].lower() else ""
