"""Find the secrets in a result."""

import re

import re2
from msgspec import Struct

from interlock.model.catalog import Catalog
from interlock.model.events import ServerStart
from interlock.model.policy import Secrets
from interlock.model.secret import Secret
from interlock.model.values import Json, strings_in, utf8
from interlock.taint.formats import formats_of
from interlock.taint.source import Source

_PLACES = {
    "private-key": re.compile(
        rb"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+([\w+/=\s]{40,9000})-----END [A-Z ]+-----"
    ),
    "putty-key": re.compile(rb"Private-Lines: \d+\s+([\w+/=\s]{40,9000})\sPrivate-MAC"),
    "bearer-token": re.compile(rb"(?<=Bearer )([\w.~+/-]{20,2000})"),
    "dotenv-value": re.compile(rb"(?:(?<=KEY=)|(?<=TOKEN=)|(?<=SECRET=)|(?<=PASSWORD=))([^\s\"']{8,2000})"),
}


class Extraction(Struct, frozen=True):
    secrets: tuple[Secret, ...] = ()
    unchecked: tuple[str, ...] = ()
    """The caps that kept part of the result from being searched, in words."""


class Extractor:
    def __init__(self, catalog: Catalog, secrets: Secrets) -> None:
        self._formats = formats_of(catalog)
        self._patterns = [(item, re2.compile(item.regex.encode())) for item in secrets.patterns]

    def extract(self, value: Json, source: Source) -> Extraction:
        return self.extract_bytes(utf8("\n".join(dict.fromkeys(strings_in(value)))), source)

    def extract_bytes(self, content: bytes, source: Source) -> Extraction:
        searches = [(item.id, item.hosts, pattern) for item, pattern in self._patterns]
        for keyword, shapes in self._formats.by_keyword.items():
            if keyword in content:
                searches += [(shape.format.id, shape.format.hosts, shape.pattern) for shape in shapes]
        if not source.fetched:
            searches += [(kind, (), pattern) for kind, pattern in _PLACES.items()]
        found: dict[bytes, Secret] = {}
        for kind, hosts, pattern in searches:
            for match in pattern.finditer(content):
                start, end = match.span(1 if pattern.groups else 0)
                spans = ((start - match.start(), end - match.start()),)
                found.setdefault(match[0], Secret(match[0], kind, spans, hosts=hosts))
        if source.whole and len(content) >= 64:
            found.setdefault(content, Secret(content, "whole-text", ((0, len(content)),), whole_text=True))
        return Extraction(tuple(found.values()))

    def configured(self, start: ServerStart) -> tuple[Secret, ...]:
        lines = [f"{name}={value}" for name, value in (start.env | start.headers).items()]
        return self.extract([*lines, *start.command, start.url], Source()).secrets
