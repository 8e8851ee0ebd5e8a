"""Tokens in a vendor's format."""

import re

from interlock.taint.distinct import Span, without
from interlock.taint.encodings import from_base64
from interlock.taint.formats import Format, Shape
from interlock.taint.kernels import noise, words
from interlock.taint.kernels.cue import Cue
from interlock.taint.phrases import without_phrases
from interlock.taint.shapes import after_keyword
from interlock.taint.text import Find, Rank, Reader, Text
from interlock.taint.values import is_placeholder

_MIN_NOISE = 4
_SHORT = 20
_NEAR = 200
_RANK = Rank.FORMAT


def vendor_cue(keyword: bytes, shapes: list[Shape]) -> Cue:
    """What every token of the shapes that share `keyword` has in common."""
    fields = [field for shape in shapes if (field := after_keyword(shape.parts))]
    if len(fields) < len(shapes):
        return Cue(keyword)
    return Cue(
        keyword, "".join(field.accepted for field in fields).encode(), min(field.least for field in fields)
    )


def vendor_reader(shapes: list[Shape]) -> Reader:
    """For the shapes that share one keyword."""

    def read(text: Text, start: int, _: int) -> None:
        data = text.data
        for shape in shapes:
            token = shape.find(data, start)
            if token is None:
                continue
            known = shape.format
            (start, end), *fields = token.regs
            spans = [] if known.public or _is_published(data, token) else _own_spans(data, fields, known)
            find = Find(start, end, known.id, _RANK, spans, "", known.hosts)
            if spans and data.startswith(b"https://", start):
                find.signed_url = token[0].decode()
            # A placeholder is noted too, so that no other reader takes it.
            text.finds.append(find)
            text.tokens[start] = find
            return

    return read


def _is_published(data: bytes, token: re.Match[bytes]) -> bool:
    """Two keys that every visitor of a site gets, though they look like their vendors' secret ones."""
    if token[0].startswith(b"AIza"):  # in a Firebase app's configuration
        lead = data[max(0, token.start() - 12) : token.start()]
        return (
            b"apiKey" in lead and b"authDomain" in data[max(0, token.start() - _NEAR) : token.end() + _NEAR]
        )
    if token[0].startswith(b"eyJ") and token[0].count(b".") == 2:  # Supabase's key for anonymous visitors
        claims = from_base64(token[0].split(b".")[1])
        return b'"role":"anon"' in claims and b'"iss":"supabase' in claims
    return False


def _own_spans(data: bytes, fields: list[Span], known: Format) -> list[Span]:
    for fixed in known.fixed:
        if (position := data.find(fixed, fields[0][0], fields[-1][1])) >= 0:
            fields = without(fields, [(position, position + len(fixed))])
    if len(fields) == 1:
        own = data[fields[0][0] : fields[0][1]]
    else:
        own = b"-".join([data[start:end] for start, end in fields])
    if is_placeholder(own) or own.startswith(known.examples):
        return []
    random, total = noise(own)
    # A short run of capitals spells words by chance too often to be held to a share.
    if total <= _SHORT and own.isupper():
        return fields if random >= 2 or _is_chance_spelling(own) else []
    return fields if random >= _MIN_NOISE and random >= total * 0.3 else []


def _is_chance_spelling(own: bytes) -> bool:
    in_words = sum(end - start for start, end in words(own))
    return in_words >= len(own) - _MIN_NOISE and bool(without_phrases(own, [(0, len(own))]))
