"""Tokens in a vendor's format."""

from interlock.taint.distinct import Span, noise, without
from interlock.taint.formats import Format, Shape
from interlock.taint.text import Find, Rank, Reader, Text
from interlock.taint.values import is_placeholder

_MIN_NOISE = 4
_SHORT = 20


def vendor_reader(shapes: list[Shape]) -> Reader:
    """For the shapes that share one keyword."""

    def read(text: Text, start: int, _: int) -> None:
        data = text.data
        for shape in shapes:
            token = shape.find(data, start)
            if token is None:
                continue
            known = shape.format
            spans = [] if known.public else _own_spans(data, list(token.regs[1:]), known)
            find = Find(*token.span(), known.id, Rank.FORMAT, spans, hosts=known.hosts)
            if spans and token[0].startswith(b"https://"):
                find.signed_url = token[0].decode()
            # A placeholder is noted too, so that no other reader takes it.
            text.finds.append(find)
            text.tokens[token.span()] = find
            return

    return read


def _own_spans(data: bytes, fields: list[Span], known: Format) -> list[Span]:
    for fixed in known.fixed:
        if (position := data.find(fixed, fields[0][0], fields[-1][1])) >= 0:
            fields = without(fields, [(position, position + len(fixed))])
    own = b"-".join([data[start:end] for start, end in fields])
    if is_placeholder(own) or own.startswith(known.examples):
        return []
    random, total = noise(own)
    # A short run of capitals spells words by chance too often to be held to a share.
    needed = 2 if total <= _SHORT and own.isupper() else max(_MIN_NOISE, total * 0.3)
    return fields if random >= needed else []
