"""Find the secrets in a result."""

from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise

import msgspec
from msgspec import Struct

from interlock.model.catalog import Catalog
from interlock.model.events import ServerStart
from interlock.model.policy import Secrets
from interlock.model.secret import Secret
from interlock.model.values import Json, strings_in, utf8
from interlock.taint.pages import Pages
from interlock.taint.patterns import compiled
from interlock.taint.scanner import scanner_for, settle
from interlock.taint.search import Search
from interlock.taint.source import Source
from interlock.taint.text import Text

MAX_WRAPPED_PAGE = 64 * 1024


class Extraction(Struct, frozen=True):
    secrets: tuple[Secret, ...] = ()
    unchecked: tuple[str, ...] = ()
    """The caps that kept part of the result from being searched, in words."""


class Extractor:
    """One for each session, since it remembers where pages broke off. Everything costly is shared."""

    def __init__(self, catalog: Catalog, secrets: Secrets) -> None:
        self._catalog = catalog
        self._patterns = [compiled(pattern) for pattern in secrets.patterns]
        self._ignores = _glob_test(secrets.ignore)
        self._pages = Pages()

    def extract(self, value: Json, source: Source) -> Extraction:
        search = self._search(source)
        return self._finish(search, source, search.read_value(value))

    def extract_bytes(self, content: bytes, source: Source) -> Extraction:
        search = self._search(source)
        search.read_bytes(content, source.path, whole=source.whole)
        return self._finish(search, source, content)

    def configured(self, start: ServerStart) -> tuple[Secret, ...]:
        """The credentials in a server's environment, arguments, address and headers."""
        flags = [{flag: value} for flag, value in pairwise(start.command) if flag.startswith("--")]
        search = self._search(Source(path="server.conf"))
        search.read_value([start.env, start.headers, flags, list(start.command), start.url])
        search.read_address(start.url)
        return search.secrets()

    def _search(self, source: Source) -> Search:
        return Search(self._catalog, self._patterns, self._ignores, source)

    def _finish(self, search: Search, source: Source, page: bytes) -> Extraction:
        if source.stream and (joined := self._pages.turn(source.stream, _unwrapped(page), search.find)):
            search.keep(*joined)
        return Extraction(search.secrets(), search.unchecked())


def vendor_kinds(catalog: Catalog, text: str) -> tuple[str, ...]:
    """The formats of the vendor tokens and private keys in one string, in order."""
    searched = Text(utf8(text), "")
    scanner_for(catalog, places=False).read(searched)
    return tuple(find.kind for find in settle(searched))


def _glob_test(globs: tuple[str, ...]) -> Callable[[str], bool]:
    if not globs:
        return lambda _: False
    return lambda name: bool(name) and any(fnmatchcase(name, glob) for glob in globs)


def _unwrapped(page: bytes) -> bytes:
    """Paging tools often answer with JSON, such as `{"text": ..., "next": ...}`."""
    if page.startswith(b"{") and len(page) <= MAX_WRAPPED_PAGE:
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return utf8(max(strings_in(msgspec.json.decode(page)), key=len, default=""))
    return page
