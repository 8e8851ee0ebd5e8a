"""Find the secrets in a result. Start reading here.

A result is taken apart into texts (structure.py). Each is scanned (scanner.py), and so is whatever it wraps:
escapes, base64 and archives. A text that is confidential is also a secret from end to end.
"""

from collections.abc import Collection
from contextlib import suppress
from hashlib import blake2b
from itertools import pairwise

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock.matching.budget import Budget, may_unpack_to
from interlock.matching.containers import CANNOT_OPEN, UnpackedFile, unpack
from interlock.matching.escapes import from_base64
from interlock.matching.pieces import PASSAGE
from interlock.model.catalog import Catalog
from interlock.model.events import ServerStart
from interlock.model.policy import Secrets
from interlock.model.secret import Secret
from interlock.model.values import Json, utf8
from interlock.native import escaped_lines, unescape
from interlock.taint import encodings
from interlock.taint.pages import Pages
from interlock.taint.places.assignments import name_before
from interlock.taint.places.http import read_path_steps, url_around
from interlock.taint.places.positions import read_by_file_name
from interlock.taint.places.wallets import read_short_text
from interlock.taint.randomness import MIN_LENGTH, looks_random, without, without_filler
from interlock.taint.scanner import Detectors, settle
from interlock.taint.source import Author, Source, spans_from
from interlock.taint.structure import Texts, sole_text
from interlock.taint.text import Candidate, Rank, Text, after_gutter


class Extraction(Struct, frozen=True):
    secrets: tuple[Secret, ...] = ()
    unchecked: tuple[str, ...] = ()
    """The caps that kept part of the result from being searched, in words."""


_NOTHING = Extraction()


class Extractor:
    """One for each session, since it remembers where pages broke off. Everything costly is shared."""

    def __init__(self, catalog: Catalog, secrets: Secrets) -> None:
        self._detectors = Detectors(catalog, secrets)
        self._pages = Pages()

    def extract(self, value: Json, source: Source) -> Extraction:
        text = sole_text(value)
        if text is not None and len(text) < MIN_LENGTH:
            return _NOTHING
        search = _Search(self._detectors, source)
        if text is None:
            return self._finish(search, source, search.read_value(value))
        page = utf8(text)
        search.read_text(page, source.path, 0, whole=source.whole)
        return self._finish(search, source, page)

    def extract_bytes(self, content: bytes, source: Source) -> Extraction:
        search = _Search(self._detectors, source)
        search.read_bytes(content, source.path, whole=source.whole)
        return self._finish(search, source, content)

    def ignores(self, kind: str, name: str) -> bool:
        return self._detectors.ignores(kind, name)

    def configured(self, start: ServerStart) -> tuple[Secret, ...]:
        """The credentials in a server's environment, arguments, address and headers."""
        flags = [{flag: value} for flag, value in pairwise(start.command) if flag.startswith("--")]
        search = _Search(self._detectors, Source(path="server.conf"))
        search.read_value([start.env, start.headers, flags, list(start.command), start.url])
        search.read_address(start.url)
        return tuple(search.found.values())

    def _finish(self, search: "_Search", source: Source, page: bytes) -> Extraction:
        if source.stream and page and (joined := self._pages.turn(source.stream, page, search.find)):
            search.keep(*joined)
        # An archive that cannot be opened shows the agent nothing either, and is refused if it is sent on.
        caps = tuple(cap for cap in search.budget.exceeded if cap not in CANNOT_OPEN)
        return Extraction(tuple(search.found.values()), caps)


MAX_DEPTH = 32
"""Layers of base64, archives and escapes."""
MIN_BINARY = 96
"""Less than this much base64 that is not text is a hash or a key, and not a file."""
FIND_COST = 1024
"""Each secret found in an archive counts as so many unpacked bytes, or a small one could bring millions."""


class _Search:
    """Of one result."""

    __slots__ = ("_detectors", "_ignored", "_in_archives", "_read", "_size", "_source", "budget", "found")

    def __init__(self, detectors: Detectors, source: Source) -> None:
        self._detectors = detectors
        self._source = source
        self._ignored: set[bytes] = set()
        self._read: set[tuple[bytes, str]] = set()
        """The inner texts so far. Several ways may lead to one, and a disguise undone twice leads back."""
        self._size = self._in_archives = 0
        self.budget = Budget(0)
        self.found: dict[bytes, Secret] = {}

    def read_value(self, value: Json, depth: int = 0) -> bytes:
        """Returns the main text."""
        texts = Texts(value, self._detectors.words)
        path, whole = self._source.path, self._source.whole and depth == 0
        documents = [utf8(document) for document in texts.documents]
        if texts.lines:
            self.read_text(utf8("\n".join(texts.lines)), path, depth)
        for document in documents:
            self.read_text(document, path, depth, whole=whole)
        if texts.short:
            self.read_text(utf8("\n".join(texts.short)), path, depth, whole=whole, is_gathered=True)
        for blob, address in texts.blobs:
            if content := from_base64(utf8(blob).translate(None, b"\r\n")):
                documents.append(content)
                self.read_bytes(content, path or address, depth, whole=whole)
            else:
                self.read_text(utf8(blob), path, depth, whole=whole)
        return max(documents, key=len) if documents else utf8(max(texts.short, key=len, default=""))

    def read_bytes(self, content: bytes, path: str, depth: int = 0, *, whole: bool = False) -> None:
        self._allow_unpacking(self._size + (0 if depth else len(content)))

        def read_part(part: UnpackedFile) -> None:
            self._in_archives += 1
            self.read_text(part.content, part.name or path.rpartition(".")[0], depth + 1, whole=whole)
            self._in_archives -= 1

        unpack(content, self.budget, read_part)
        self.read_text(content, path, depth, whole=whole)

    def read_address(self, url: str) -> None:
        """A hosted server's address often has its key as a step of the path."""
        text = Text(utf8(url), "", self._detectors.words)
        read_path_steps(text)
        self.keep(text, settle(text))

    def find(
        self, data: bytes, path: str | None = None, *, is_gathered: bool = False
    ) -> tuple[Text, list[Candidate]]:
        detectors, by_place = self._detectors, self._source.author is not Author.MANUAL
        path = self._source.path if path is None else path
        text = Text(data, path, detectors.words)
        text.is_gathered = is_gathered
        (detectors.scanner if by_place else detectors.scanner_of_formats).read(text)
        for pattern in detectors.patterns:
            pattern.read(text)
        if path and by_place:
            read_by_file_name(text, path)
        if by_place:
            read_short_text(text)
        return text, settle(text)

    def keep(self, text: Text, finds: list[Candidate]) -> None:
        data, detectors = text.data, self._detectors
        for find in finds:
            start = find.start
            value = data[start : find.end]
            if known := self.found.get(value):
                # A password may stand alone first, and then in the URL that says whose it is.
                if find.hosts and not known.hosts:
                    self.found[value] = replace(known, hosts=find.hosts)
                continue
            if value in self._ignored:
                continue
            find.name = find.name or name_before(data, start)
            if find.rank > Rank.FORMAT and (vendor := detectors.formats.named(find.name)):
                find.kind, find.hosts = vendor.id, vendor.hosts
            if detectors.ignored_globs and detectors.ignores(find.kind, find.name):
                self._ignored.update((value, *(form for form, _ in find.decoded)))
                continue
            if not find.signed_url and data[start - 1 : start] == b"=" and (url := url_around(text, start)):
                find.signed_url = (
                    url[0].decode(errors="replace").replace("&amp;", "&").replace("\\u0026", "&")
                )
            if self._add(value, [(left - start, right - start) for left, right in find.spans], find):
                for form, form_spans in find.decoded:
                    self._add(form, form_spans, find)

    def _add(self, value: bytes, spans: list[tuple[int, int]], find: Candidate) -> bool:
        spans = spans_from(self._source.author, value, without_filler(value, spans), find)
        if spans and value not in self.found:
            self.found[value] = Secret(
                value, find.kind, tuple(spans), find.name, find.hosts, False, find.signed_url
            )
        return bool(spans)

    def read_text(
        self, content: bytes, path: str, depth: int, *, whole: bool = False, is_gathered: bool = False
    ) -> None:
        if len(content) < MIN_LENGTH:
            return
        if not depth:
            self._size += len(content)
        elif not whole and not self._is_new(content, path):
            return
        elif depth > MAX_DEPTH:
            self.budget.note(f"encodings nested more than {MAX_DEPTH} deep")
            return
        data = encodings.as_text(content)
        text, finds = self.find(data, path, is_gathered=is_gathered)
        # Decoded first: a value that a vendor's format fits should be known by it.
        for inner in text.inner:
            self.read_text(inner, "", depth + 1)
        for plain in text.undisguised:
            self._is_new(data, path)
            self.read_text(plain, path, depth + 1)
        if finds:
            self.keep(text, finds)
            if self._in_archives:
                self.budget.spend(FIND_COST * len(finds))
        self._read_wrapped(text, depth)
        if whole and not self._detectors.ignores(WHOLE_TEXT):
            for secret in _whole_secrets(content) + (
                _whole_secrets(data) if encodings.wide_encoding(content) else []
            ):
                if rest := _without_credentials(secret, self.found.values()):
                    self.found.setdefault(rest.value, rest)

    def _is_new(self, content: bytes, path: str) -> bool:
        key = (blake2b(content, digest_size=16).digest(), path)
        is_new = key not in self._read
        self._read.add(key)
        return is_new

    def _read_wrapped(self, text: Text, depth: int) -> None:
        data, seen = text.data, text.inner
        if (lines := escaped_lines(data)) and (plain := unescape(lines)) != data:
            self.read_text(plain, "", depth + 1)
        for content in encodings.decoded_runs(data):
            if content not in seen and (len(content) >= MIN_BINARY or _is_file(content)):
                seen[content] = None
                self.read_bytes(content, "", depth + 1)
        if depth == 0 and (text.has_structure or data.startswith(b"[[")):
            with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                self.read_value(msgspec.json.decode(data), depth + 1)

    def _allow_unpacking(self, size: int) -> None:
        more = may_unpack_to(size) - self.budget.max_bytes
        if more > 0:
            self.budget.max_bytes += more
            self.budget.bytes_left += more


def _is_file(content: bytes) -> bool:
    return (
        content.startswith(b"\x1f\x8b")
        or bool(encodings.wide_encoding(content))
        or encodings.is_text(content)
    )


WHOLE_TEXT = "whole-text"
MIN_TEXT = 32
"""A shorter result is as likely to be `No rows found.` as anything worth keeping."""
MAX_COMPARED_BYTES = 256 * 1024 * 1024
"""A text's size times the number of its credentials. Beyond this they stay part of the text as well."""


def _whole_secrets(content: bytes) -> list[Secret]:
    """The text, and the text as an agent would quote it: without line numbers or JSON's escapes."""
    forms = [content, _without_line_numbers(content)]
    if content.startswith((b"{", b"[", b'"')) and b"\\" in content:
        forms.append(unescape(content))
    secrets = []
    for form in dict.fromkeys(form.strip() for form in forms):
        is_token = MIN_LENGTH <= len(form) < 64 and len(form.split()) == 1 and looks_random(form)
        if (is_token or len(form) >= MIN_TEXT) and (spans := without_filler(form, [(0, len(form))])):
            secrets.append(Secret(form, WHOLE_TEXT, tuple(spans), whole_text=not is_token))
    return secrets


def _without_credentials(text: Secret, found: Collection[Secret]) -> Secret | None:
    """A credential answers for its own bytes, so a flow that is allowed for it is no leak of the text."""
    if len(text.value) * len(found) > MAX_COMPARED_BYTES:
        return text
    holes = []
    for secret in found:
        start = -1 if secret.kind == WHOLE_TEXT else text.value.find(secret.value)
        while start >= 0:
            holes.append((start, end := start + len(secret.value)))
            start = text.value.find(secret.value, end)
    if not holes:
        return text
    spans = without(text.spans, sorted(holes))
    is_passage = sum(end - start for start, end in spans) >= PASSAGE
    return replace(text, spans=tuple(spans), whole_text=True) if is_passage else None


def _without_line_numbers(content: bytes) -> bytes:
    first = content.split(b"\n", 4)[1:4]
    if not first or not all(after_gutter(line, 0) > 1 for line in first if line):
        return content
    return b"\n".join([line[after_gutter(line, 0) :] for line in content.split(b"\n")])
