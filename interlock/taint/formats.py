"""Tokens in a vendor's format, as policies/catalog/formats/ lists them.

A format's keywords, pattern and samples all come from its shape:

    (sk|rk)_live_{alnum:20,24,247}

Plain text and `(a|b)` are fixed. `{alphabet:least,usual,most}` is a secret field, `<alphabet:...>` a
public one, and a single number is an exact length.
"""

import re
import string
from functools import cache, cached_property
from itertools import product

from msgspec import Struct
from msgspec.structs import replace

from interlock.matching.escapes import from_base64
from interlock.model.catalog import Catalog
from interlock.native import noise, words
from interlock.native.sieve import Cue
from interlock.taint.randomness import without, without_phrases
from interlock.taint.text import Candidate, KeywordReader, Rank, Span, Text

_ALNUM = string.ascii_letters + string.digits
ALPHABETS = {
    "alnum": _ALNUM,
    "base32": string.ascii_uppercase + "234567",
    "base58": _ALNUM.translate(dict.fromkeys(b"0OIl")),
    "base64": _ALNUM + "+/",
    "dashed": string.ascii_uppercase + string.digits + "-",
    "digit": string.digits,
    "dotted": _ALNUM + "_-.",
    "hex": string.digits + "abcdef",
    "letter": string.ascii_letters,
    "lower": string.ascii_lowercase + string.digits,
    "percent": _ALNUM + "+/%",
    "tilde": _ALNUM + "_-.~",
    "upper": string.ascii_uppercase + string.digits,
    "url": _ALNUM + "_-",
    "uuid": string.digits + "abcdef-",
    "word": _ALNUM + "_",
}
_PART = re.compile(r"([{<])(\w+):([\d,]+)[}>]|([^{<]+)")
_CHOICE = re.compile(r"\(([^)]*)\)")
_UNMISTAKABLE_PREFIX = 7
_MADE_UP_PREFIX = re.compile(r"gh[pousr]_|[A-Za-z0-9]{4,5}[_-]|AIzaSy")
_CAPITALS = re.compile(r"[A-Z]{4}")
_MIN_SLACK_LENGTH = 20
_LONG_FIELD = 512
# A token may follow an escape (`\n`, `%3D`, a terminal colour), though those end in a letter or digit.
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=%[0-9][0-9A-Fa-f])|(?<=\[[0-9]m)|(?<=[\[;][0-9][0-9]m)"


class Field(Struct, frozen=True):
    alphabet: str
    least: int
    usual: int
    most: int
    secret: bool

    @property
    def accepted(self) -> str:
        """Hex is issued in lower case, and is the same number in capitals."""
        return self.alphabet + "ABCDEF" if self.alphabet.startswith(ALPHABETS["hex"]) else self.alphabet


Segment = Field | tuple[str, ...]
"""A field, or the spellings of some fixed text."""


def parse(shape: str) -> list[Segment]:
    parts: list[Segment] = []
    for bracket, alphabet, lengths, fixed in _PART.findall(shape):
        if fixed:
            parts.append(_spellings(fixed))
        else:
            least, usual, most = (*map(int, lengths.split(",")),) * (1 if "," in lengths else 3)
            parts.append(Field(ALPHABETS[alphabet], least, usual, most, bracket == "{"))
    return _with_slack(parts)


def _with_slack(parts: list[Segment]) -> list[Segment]:
    """Vendors change lengths unannounced. Behind an unmistakable prefix, a token may be a little off."""
    match parts:
        case [tuple() as prefixes, *middle, Field(secret=True) as field] if _is_unmistakable(prefixes):
            least = max(min(field.least, _MIN_SLACK_LENGTH), field.least * 4 // 5)
            return [prefixes, *middle, replace(field, least=least, most=field.most * 5 // 4)]
    return parts


def _is_unmistakable(prefixes: tuple[str, ...]) -> bool:
    """No word ends so, and no name of an ordinary thing starts so."""
    return all(len(one) >= _UNMISTAKABLE_PREFIX or _MADE_UP_PREFIX.fullmatch(one) for one in prefixes)


def keywords(parts: list[Segment]) -> tuple[str, ...]:
    """The spellings of the first fixed text. Every token holds one, so nothing else is searched for."""
    return next(part for part in parts if not isinstance(part, Field))


def _after_keyword(parts: list[Segment]) -> Field | None:
    rest = parts[parts.index(keywords(parts)) + 1 :]
    return rest[0] if rest and isinstance(rest[0], Field) else None


def _lead_pattern(parts: list[Segment]) -> re.Pattern[bytes] | None:
    """For a shape that starts with a field, that field at the end of what precedes the keyword."""
    first = parts[0]
    if not isinstance(first, Field):
        return None
    alphabet = f"[{re.escape(first.accepted)}]"
    return re.compile(rf"(?<!{alphabet}){alphabet}{{{first.least},{first.most}}}+\Z".encode())


def pattern(parts: list[Segment]) -> re.Pattern[bytes]:
    """Each secret field is a group. Every repeat is bounded, so one attempt takes bounded time."""
    first, last = parts[0], parts[-1]
    if any(isinstance(part, Field) and part.most > _LONG_FIELD for part in parts):
        # Or a text made of the prefix would be read to the field's end once for each repeat.
        before = rf"(?:(?<![\w+-])|{_AFTER_ESCAPE})"
    elif isinstance(first, Field):
        before = ""
    elif not _is_unmistakable(first):
        # Capitals mark a start as well as a space does.
        glue = (
            "A-Z" if all(map(_CAPITALS.match, first)) else "A-Za-z0-9" if min(map(len, first)) > 3 else r"\w"
        )
        before = rf"(?:(?<![{glue}])|{_AFTER_ESCAPE})"
    else:
        before = ""
    after = f"(?![{re.escape(last.alphabet)}A-Za-z0-9])" if isinstance(last, Field) else ""
    return re.compile((before + "".join(map(_expression, parts)) + after).encode())


def _expression(part: Segment) -> str:
    if not isinstance(part, Field):
        return f"(?:{'|'.join(map(re.escape, part))})"
    run = f"[{re.escape(part.accepted)}]{{{part.least},{part.most}}}"
    return f"({run})" if part.secret else run


def _spellings(fixed: str) -> tuple[str, ...]:
    if "(" not in fixed:
        return (fixed,)
    return tuple(map("".join, product(*(piece.split("|") for piece in _CHOICE.split(fixed)))))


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
    published: tuple[tuple[str, str], ...]
    """Where one that is otherwise secret is not: a pattern that ends at it, and text that stands near it."""


class Shape:
    """One shape of a format, compiled when its keyword is first seen."""

    def __init__(self, known: Format, text: str) -> None:
        self.format = known
        self.text = text
        self.parts = parse(text)

    def find(self, data: bytes, start: int) -> re.Match[bytes] | None:
        """The token whose keyword is at `start`."""
        if self._lead is None:
            return self._pattern.match(data, start)
        lead = self._lead.search(data, max(0, start - MAX_LEAD), start)
        return self._pattern.match(data, lead.start()) if lead else None

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return pattern(self.parts)

    @cached_property
    def _lead(self) -> re.Pattern[bytes] | None:
        return _lead_pattern(self.parts)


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
                tuple((place["after"], place.get("near", "")) for place in entry.get("published", ())),
            )
            for document in catalog.folder("formats").values()
            for name, entry in document.items()
        ]
        self.tenants = {known.id: known.tenants for known in self.all if known.tenants}
        self.with_hosts = frozenset(known.id for known in self.all if known.hosts)
        self.hosts = frozenset(host for known in self.all for host in known.hosts)
        self._by_variable = {variable: known for known in self.all for variable in known.variables}
        self.by_keyword: dict[bytes, list[Shape]] = {}
        for known in self.all:
            for text in known.shapes:
                shape = Shape(known, text)
                for keyword in keywords(shape.parts):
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


_MIN_NOISE = 4
_SHORT = 20
_NEAR = 600


def vendor_cue(keyword: bytes, shapes: list[Shape]) -> Cue:
    """What every token of the shapes that share `keyword` has in common."""
    fields = [field for shape in shapes if (field := _after_keyword(shape.parts))]
    if len(fields) < len(shapes):
        return Cue(keyword)
    return Cue(
        keyword, "".join(field.accepted for field in fields).encode(), min(field.least for field in fields)
    )


def vendor_reader(shapes: list[Shape]) -> KeywordReader:
    """For the shapes that share one keyword."""

    def read(text: Text, start: int, _: int) -> None:
        data = text.data
        for shape in shapes:
            token = shape.find(data, start)
            if token is None:
                continue
            known = shape.format
            (start, end), *fields = token.regs
            spans = (
                [] if known.public or _is_published(data, token, known) else _own_spans(text, fields, known)
            )
            find = Candidate(start, end, known.id, Rank.FORMAT, spans, "", known.hosts)
            if spans and data.startswith(b"https://", start):
                find.signed_url = token[0].decode()
            # A placeholder is noted too, so that no other reader takes it.
            text.finds.append(find)
            text.tokens[start] = find
            return

    return read


def _is_published(data: bytes, token: re.Match[bytes], known: Format) -> bool:
    """Keys that every visitor of a site gets, though they look like their vendors' secret ones."""
    start = max(0, token.start() - _NEAR)
    for after, near in known.published:
        is_behind = re.search(
            f"(?:{after})\\Z".encode(), data[max(0, token.start() - MAX_LEAD) : token.start()]
        )
        if is_behind and re.search(near.encode(), data[start : token.end() + _NEAR]):
            return True
    if token[0].startswith(b"eyJ") and token[0].count(b".") == 2:  # Supabase's key for anonymous visitors
        claims = from_base64(token[0].split(b".")[1])
        return b'"role":"anon"' in claims and b'"iss":"supabase' in claims
    return False


def _own_spans(text: Text, fields: list[Span], known: Format) -> list[Span]:
    data = text.data
    for fixed in known.fixed:
        if (position := data.find(fixed, fields[0][0], fields[-1][1])) >= 0:
            fields = without(fields, [(position, position + len(fixed))])
    own = b"-".join([data[start:end] for start, end in fields])
    if text.words.is_placeholder(own) or own.startswith(known.examples):
        return []
    random, total = noise(own)
    # A short run of capitals spells words by chance too often to be held to a share.
    if total <= _SHORT and own.isupper():
        return fields if random >= 2 or _is_chance_spelling(own) else []
    return fields if random >= _MIN_NOISE and random >= total * 0.3 else []


def _is_chance_spelling(own: bytes) -> bool:
    in_words = sum(end - start for start, end in words(own))
    return in_words >= len(own) - _MIN_NOISE and bool(without_phrases(own, [(0, len(own))]))
