"""Find credentials written into a policy, and keep them out of what lint prints."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from interlock.model.policy import Secrets
from interlock.model.values import utf8
from interlock.policy.catalog import load_catalog
from interlock.policy.environment import AUTH_SCHEME, CREDENTIAL_WORD, VARIABLE
from interlock.policy.tree import KeyPath, Node, PolicySource, Span

MIN_CREDENTIAL_LENGTH = 8
MAX_CREDENTIALS = 200
_CREDENTIAL_NAME = re.compile(rf"{CREDENTIAL_WORD}$", re.IGNORECASE)
_INSIDE_VALUE = re.compile(
    rf"://[^/\s:@]{{0,99}}:([^/\s@]+)@|{CREDENTIAL_WORD}(?:=|: )(?:Bearer )?([^\s&]+)", re.I
)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_LONG_NAME = re.compile(r"[A-Za-z0-9_~+.-]{16,}")
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]{1,22}|[A-Z]{1,15}|[0-9]{1,11}|[A-Z]{2}[0-9]{13,32}")
_TOKEN_CUE = re.compile(r"-----BEGIN|PuTTY|://[^/\s]{0,300}@|Bearer [^$]|_[A-Za-z0-9+/]{24}")
_PLACEHOLDER = re.compile(r"^(?:[/~.<$]|https?://)|your|example|change.?me|placeholder|xxxx|\*\*\*", re.I)
_MAYBE_CREDENTIAL = re.compile(
    rf"""{CREDENTIAL_WORD}s?["']?(?:[:=]|(?<=["']),) *\[?["']?([^\s,"'\]{{}}][^,"'\]}}]*)|://[^/\s:@]{{0,99}}:([^/\s@]+)@"""
    r"|([A-Za-z0-9+=]{16,})",
    re.IGNORECASE,
)


def written_credentials(source: PolicySource, document: Node | None) -> Iterator[tuple[Span, str]]:
    """Known formats anywhere in the text, comments included, then values known by their place."""
    for value in _known_formats(source):
        first_line = value.partition("\n")[0]
        start = source.text.find(value)
        start = start if start >= 0 else source.text.find(first_line)
        if start >= 0:
            yield source.span(start, start + len(first_line)), value
    previous = ""
    for path, node in document.walk() if document else ():
        text = node.written or ""
        for value in _by_place(path, text, previous):
            if len(value) >= MIN_CREDENTIAL_LENGTH and not _PLACEHOLDER.search(value):
                yield node.span, value
        previous = text


def may_hold_token(text: str) -> bool:
    """False for a text of plain words and numbers, which spares most runs the loading of every format."""
    parts = _LONG_RUN.findall(text)
    parts += [part for name in _LONG_NAME.findall(text) for part in re.findall(r"[A-Za-z0-9]+", name)]
    return bool(_TOKEN_CUE.search(text)) or not all(map(_WORD_OR_NUMBER.fullmatch, parts))


@lru_cache(64)
def _known_formats(source: PolicySource) -> list[str]:
    if not may_hold_token(source.text):
        return []
    from interlock.taint.extractor import Extractor
    from interlock.taint.source import Author, Source

    extraction = Extractor(load_catalog(), Secrets()).extract_bytes(
        utf8(source.text), Source(author=Author.MANUAL)
    )
    values = [secret.value.decode(errors="replace") for secret in extraction.secrets[:MAX_CREDENTIALS]]
    return values + re.findall(r"(?<=PRIVATE KEY-----)\s+([A-Za-z0-9+/][A-Za-z0-9+/=\s]{40,})", source.text)


def _by_place(path: KeyPath, text: str, previous: str) -> Iterator[str]:
    if not text or path[:1] not in (("servers",), ("transport",), ("alerts",), ("scope",)):
        return
    literal = VARIABLE.sub(lambda match: match["default"] or "$", text)
    for match in _INSIDE_VALUE.finditer(literal):
        yield match[1] or match[2]
    name = previous if "args" in path and previous.startswith("-") else str(path[-1])
    if ("tokens" in path and name != "name") or path == ("scope", "key") or _CREDENTIAL_NAME.search(name):
        yield AUTH_SCHEME.sub("", literal)
    if "hooks.slack.com/services/" in literal:
        yield literal.rpartition("/")[2]


class CredentialMasker:
    """Overwrites with as many stars as it hides, so that columns still line up."""

    def __init__(self, documents: Iterable[tuple[PolicySource, Node | None]]) -> None:
        values = {
            value for source, document in documents for _, value in written_credentials(source, document)
        }
        pieces = {piece for value in values for piece in (value, *value.split()) if len(piece) >= 4}
        self._pieces = sorted(pieces, key=len, reverse=True)

    def text(self, text: str) -> str:
        for piece in self._pieces:
            text = text.replace(piece, "*" * len(piece))
        return text

    def line(self, line: str) -> str:
        """Also hides what only might be a credential: the line may be one that could not be parsed."""
        return _MAYBE_CREDENTIAL.sub(_hide, self.text(line))


def _hide(match: re.Match[str]) -> str:
    group = match.lastindex or 0
    value = match[group]
    is_word = value.replace("-", "").isalpha() and value.islower()
    is_variable = VARIABLE.fullmatch(AUTH_SCHEME.sub("", value + "}")) and ":-" not in value
    # A long plain word, and the kind that a flow names, are no credentials.
    if is_variable or (is_word and (value == match[0] or match[0].startswith("secret:"))):
        return match[0]
    start, end = (position - match.start() for position in match.span(group))
    return match[0][:start] + "*" * len(value) + match[0][end:]
