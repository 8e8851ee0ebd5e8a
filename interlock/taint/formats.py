"""The vendor formats of policies/catalog/formats/."""

import re
from functools import cache, cached_property

from msgspec import Struct

from interlock.model.catalog import Catalog
from interlock.taint import shapes


class Format(Struct, frozen=True):
    id: str
    shapes: tuple[str, ...]
    hosts: tuple[str, ...]
    variables: tuple[str, ...]
    """Names under which the vendor's tools keep the credential, which tell its vendor when no prefix does."""
    fixed: tuple[bytes, ...]
    """Text that all its tokens share, somewhere inside a secret field."""
    public: bool
    """It looks like a credential and is meant to be published."""


class Shape:
    """One shape of a format, compiled when its keyword is first seen."""

    def __init__(self, known: Format, text: str) -> None:
        self.format = known
        self.text = text

    @cached_property
    def pattern(self) -> re.Pattern[bytes]:
        return shapes.pattern(shapes.parse(self.text))

    @cached_property
    def reach_back(self) -> int:
        """How far before its keyword a token may start."""
        return sum(field.most for field in shapes.lead(shapes.parse(self.text)))


class Formats:
    def __init__(self, catalog: Catalog) -> None:
        self.all = [
            Format(
                name,
                (entry["shape"],) if isinstance(entry.get("shape"), str) else tuple(entry.get("shape", ())),
                tuple(entry.get("hosts", ())),
                tuple(entry.get("variables", ())),
                tuple(text.encode() for text in entry.get("fixed", ())),
                entry.get("public", False),
            )
            for document in catalog.folder("formats").values()
            for name, entry in document.items()
        ]
        self.by_variable = {variable: known for known in self.all for variable in known.variables}
        self.by_keyword: dict[bytes, list[Shape]] = {}
        for known in self.all:
            for text in known.shapes:
                shape = Shape(known, text)
                for keyword in shapes.keywords(text):
                    self.by_keyword.setdefault(keyword.encode(), []).append(shape)


@cache
def formats_of(catalog: Catalog) -> Formats:
    return Formats(catalog)
