"""The facts in policies/catalog/references.yaml about what programs pass on."""

import re
from functools import cache

from msgspec import Struct, convert

from interlock.calls.shell.selection import Selection
from interlock.model.catalog import Catalog


class Printer(Struct, frozen=True):
    name: str
    command: str
    hosts: tuple[str, ...] = ()


class Passing:
    def __init__(self, catalog: Catalog) -> None:
        document = catalog.document("references")
        self.opaque = re.compile("|".join(document["opaque"]))
        self.ciphers = re.compile("|".join(document["ciphers"]))
        self.keep_links = re.compile("|".join(document["keep_links"]))
        self.endings: dict[str, list[str]] = document["endings"]
        selections = convert(document["selections"], dict[str, Selection])
        self.selections = {name: one for names, one in selections.items() for name in names.split()}
        self._printers = convert(document["printers"], list[Printer])
        self._any_printer = re.compile("|".join(f"({printer.command})" for printer in self._printers))
        self._about = re.compile(document["about"])

    def printer(self, command: str) -> Printer | None:
        found = self._any_printer.match(command)
        return (
            self._printers[(found.lastindex or 0) - 1] if found and not self._about.search(command) else None
        )


load_passing = cache(Passing)
