"""Find the secrets in a result."""

from itertools import pairwise

from msgspec import Struct

from interlock.model.catalog import Catalog
from interlock.model.events import ServerStart
from interlock.model.policy import Secrets
from interlock.model.secret import Secret
from interlock.model.values import Json, utf8
from interlock.taint.distinct import MIN_LENGTH
from interlock.taint.knowledge import Knowledge
from interlock.taint.pages import Pages
from interlock.taint.search import Search
from interlock.taint.source import Source
from interlock.taint.structure import sole_text


class Extraction(Struct, frozen=True):
    secrets: tuple[Secret, ...] = ()
    unchecked: tuple[str, ...] = ()
    """The caps that kept part of the result from being searched, in words."""


_NOTHING = Extraction()


class Extractor:
    """One for each session, since it remembers where pages broke off. Everything costly is shared."""

    def __init__(self, catalog: Catalog, secrets: Secrets) -> None:
        self._knowledge = Knowledge(catalog, secrets)
        self._pages = Pages()

    def extract(self, value: Json, source: Source) -> Extraction:
        text = sole_text(value)
        if text is not None and len(text) < MIN_LENGTH:
            return _NOTHING
        search = Search(self._knowledge, source)
        if text is None:
            return self._finish(search, source, search.read_value(value))
        page = utf8(text)
        search.read_text(page, source.path, 0, whole=source.whole)
        return self._finish(search, source, page)

    def extract_bytes(self, content: bytes, source: Source) -> Extraction:
        search = Search(self._knowledge, source)
        search.read_bytes(content, source.path, whole=source.whole)
        return self._finish(search, source, content)

    def ignores(self, kind: str, name: str) -> bool:
        return self._knowledge.ignores(kind, name)

    def configured(self, start: ServerStart) -> tuple[Secret, ...]:
        """The credentials in a server's environment, arguments, address and headers."""
        flags = [{flag: value} for flag, value in pairwise(start.command) if flag.startswith("--")]
        search = Search(self._knowledge, Source(path="server.conf"))
        search.read_value([start.env, start.headers, flags, list(start.command), start.url])
        search.read_address(start.url)
        return tuple(search.found.values())

    def _finish(self, search: Search, source: Source, page: bytes) -> Extraction:
        if source.stream and page and (joined := self._pages.turn(source.stream, page, search.find)):
            search.keep(*joined)
        return Extraction(tuple(search.found.values()), tuple(search.budget.exceeded))
