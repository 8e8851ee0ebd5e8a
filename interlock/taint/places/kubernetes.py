"""The entries of a Kubernetes Secret, in YAML or JSON, which are secret under any name."""

from interlock.taint.encodings import from_base64, is_text
from interlock.taint.lazy import regex
from interlock.taint.names import Role, role_of
from interlock.taint.places.take import take, take_encoded
from interlock.taint.text import GUTTER, Rank, Reader, Text
from interlock.taint.values import Context

_KIND = "kubernetes-secret"
_NEW_LINE = rb"[ \t]*+\r?\n" + GUTTER
_DATA = regex(
    rb"\b(data|stringData)(?:[\"']: ?\{([^{}]*+)\}|:((?:"
    + _NEW_LINE
    + rb"( +)[^\n]*+)(?:\n"
    + GUTTER
    + rb"\4[^\n]*+)*+))"
)
_ENTRY = regex(rb"(?<![\w.-])([\w.-]{1,253}+)[\"']?: *+[\"']?([^\s\"',]{8,}+)")
_PLAIN_ENTRIES = regex(
    r"(?i)(?:user(?:name)?|host(?:name)?|name(?:space)?|database|id|url|crt|pub|region|bucket)\Z"
)


def _read_secret(text: Text, start: int, _: int) -> None:
    """`kind` may come before or after `data`, so the whole text is read, once."""
    if text.already_read(_KIND, start):
        return
    text.mark_read(_KIND, len(text.data))
    for block in _DATA.finditer(text.data):
        group = 2 if block[2] is not None else 3
        for entry in _ENTRY.finditer(text.data, *block.span(group)):
            name = entry[1].decode()
            role = role_of(name, True)
            plain = from_base64(entry[2]) if block[1] == b"data" else b""
            if is_text(plain):
                text.inner[plain] = None
            if not role and _PLAIN_ENTRIES.search(name):
                continue
            if is_text(plain):
                context = Context.SETTING if role else Context.CODE
                take_encoded(text, entry.span(2), plain.strip(), context, _KIND, name=name, rank=Rank.PLACE)
            elif block[1] == b"stringData":
                take(
                    text, entry.span(2), role or Role.KEY, Context.SETTING, _KIND, name=name, rank=Rank.PLACE
                )
            elif plain:
                take(
                    text, entry.span(2), role or Role.UNKNOWN, Context.CODE, _KIND, name=name, rank=Rank.PLACE
                )


READERS: dict[bytes, Reader] = dict.fromkeys(
    (b"kind: Secret", b'kind: "Secret', b'"kind": "Secret', b'"kind":"Secret', b"'kind': 'Secret"),
    _read_secret,
)
