"""The vendor formats of policies/catalog/formats/."""

import re
from functools import cache, cached_property

from msgspec import Struct

from interlock.model.catalog import Catalog
from interlock.taint import shapes

MAX_LEAD = 64
"""How far before its keyword a token may start."""


class Format(Struct, frozen=True):
    id: str
    shapes: tuple[str, ...]
    hosts: tuple[str, ...]
    tenants: tuple[str, ...]
    """Globs of the vendor's hosts that belong to one customer each."""
    variables: tuple[str, ...]
    """Names under which the vendor's tools keep the credential, which tell its vendor when no prefix does."""
    fixed: tuple[bytes, ...]
    """Text that all its tokens share, somewhere inside a secret field."""
    examples: tuple[bytes, ...]
    """How the secret part starts in the tokens of the vendor's documentation."""
    public: bool
    """It looks like a credential and is meant to be published."""


class Shape:
    """One shape of a format, compiled when its keyword is first seen."""

    def __init__(self, known: Format, text: str) -> None:
        self.format = known
        self.text = text
        self.parts = shapes.parse(text)

    def find(self, data: bytes, start: int) -> re.Match[bytes] | None:
        """The token whose keyword is at `start`."""
        if self._lead is None:
            return self._pattern.match(data, start)
        lead = self._lead.search(data, max(0, start - MAX_LEAD), start)
        return self._pattern.match(data, lead.start()) if lead else None

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return shapes.pattern(self.parts)

    @cached_property
    def _lead(self) -> re.Pattern[bytes] | None:
        return shapes.lead_pattern(self.parts)


class Formats:
    def __init__(self, catalog: Catalog) -> None:
        self.all = [
            Format(
                name,
                (entry["shape"],) if isinstance(entry.get("shape"), str) else tuple(entry.get("shape", ())),
                tuple(entry.get("hosts", ())),
                tuple(entry.get("tenants", ())),
                tuple(entry.get("variables", ())),
                tuple(text.encode() for text in entry.get("fixed", ())),
                tuple(text.encode() for text in entry.get("examples", ())),
                entry.get("public", False),
            )
            for document in catalog.folder("formats").values()
            for name, entry in document.items()
        ]
        self.tenants = {known.id: known.tenants for known in self.all if known.tenants}
        self.hosts = frozenset(host for known in self.all for host in known.hosts)
        self._by_variable = {variable: known for known in self.all for variable in known.variables}
        self.by_keyword: dict[bytes, list[Shape]] = {}
        for known in self.all:
            for text in known.shapes:
                shape = Shape(known, text)
                for keyword in shapes.keywords(shape.parts):
                    self.by_keyword.setdefault(keyword.encode(), []).append(shape)
        for sharing in self.by_keyword.values():
            # The narrowest shape is tried first: hex fits every wider alphabet, and one field fits several.
            sharing.sort(key=lambda shape: ("{hex" not in shape.text, -len(shape.parts)))

    def named(self, name: str) -> Format | None:
        """The format of a value without a prefix, from the variable that holds it."""
        return self._by_variable.get(name.upper().replace("-", "_"))


@cache
def formats_of(catalog: Catalog) -> Formats:
    return Formats(catalog)
