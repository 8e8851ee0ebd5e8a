"""Match the signatures of policies/catalog/injection.yaml, and a policy's own."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

import re2
from msgspec import Struct, convert

from interlock.model.catalog import Catalog
from interlock.model.rules import Signature
from interlock.model.values import utf8
from interlock.rules.inbound.canonical import canonical

MAX_CACHED_PATTERNS = 1024
MAX_AUTOMATON_BYTES = 32 * 1024 * 1024
EXCERPT_BYTES = 160
_FRAGMENT = re.compile(r"<<(\w+)>>")
_SPACE_OR_CLASS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]| ")


class _BuiltInSignature(Struct, frozen=True):
    id: str
    match: str
    near: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    within: int = 300


class SignatureMatch(Struct, frozen=True):
    signature: str
    excerpt: str
    """Canonical text. It ends between words, so that it holds no piece of a secret too short to scrub."""


@lru_cache(MAX_CACHED_PATTERNS)
def _compiled(pattern: str, *, ignore_case: bool = False) -> "re2._Regexp":
    options = re2.Options()
    options.case_sensitive = not ignore_case
    options.never_capture = True
    options.max_mem = MAX_AUTOMATON_BYTES
    options.log_errors = False
    return re2.compile(utf8(pattern), options)


@cache
def _built_in(catalog: Catalog) -> tuple[tuple[_BuiltInSignature, ...], str]:
    """The signatures with their fragments spelt out, and one pattern that any of them needs."""
    document = catalog.document("injection")

    def spelt_out(pattern: str) -> str:
        return _FRAGMENT.sub(
            lambda name: spelt_out(fragments[name[1]]) if name[1] in fragments else name[0], pattern
        )

    def expand(pattern: str) -> str:
        return _SPACE_OR_CLASS.sub(
            lambda part: r"[ \n]" if part[0] in (" ", "[ ]") else part[0], spelt_out(pattern)
        )

    fragments = document["fragments"]
    signatures = tuple(
        _BuiltInSignature(
            each.id,
            expand(each.match),
            tuple(map(expand, each.near)),
            tuple(map(expand, each.unless)),
            each.within,
        )
        for each in convert(document["signatures"], list[_BuiltInSignature])
    )
    return signatures, "|".join(f"(?:{signature.match})" for signature in signatures)


def find_injection(text: str, catalog: Catalog, own: Sequence[Signature] = ()) -> SignatureMatch | None:
    subject = utf8(canonical(text))
    signatures, any_of_them = _built_in(catalog)
    if _compiled(any_of_them).search(subject):
        for signature in signatures:
            if (start := _first_hit(signature, subject)) is not None:
                return _match(signature.id, subject, start)
    for added in own:
        if found := _compiled(added.regex, ignore_case=True).search(subject.replace(b"\n", b" ")):
            return _match(added.id, subject, found.start())
    return None


def _first_hit(signature: _BuiltInSignature, subject: bytes) -> int | None:
    for found in _compiled(signature.match).finditer(subject):
        around = subject[max(0, found.start() - signature.within) : found.end() + signature.within]
        if all(_compiled(pattern).search(around) for pattern in signature.near) and not any(
            _compiled(pattern).search(around) for pattern in signature.unless
        ):
            return int(found.start())
    return None


def _match(signature: str, subject: bytes, start: int) -> SignatureMatch:
    excerpt = b" ".join(subject[start : start + EXCERPT_BYTES].split())
    if start + EXCERPT_BYTES < len(subject):
        excerpt = excerpt.rpartition(b" ")[0]
    return SignatureMatch(signature, excerpt.decode("utf-8", "replace"))
