"""The last step of every place: judge the value, and note it with what it decodes to."""

import html
from urllib.parse import unquote_to_bytes

from interlock.taint.distinct import MIN_LENGTH, Span, looks_random
from interlock.taint.encodings import from_base64, is_text
from interlock.taint.kernels import unescape
from interlock.taint.lazy import regex
from interlock.taint.names import Role
from interlock.taint.phrases import is_passphrase
from interlock.taint.text import LONG_RUN, Find, Rank, Text, is_template
from interlock.taint.values import Context, is_secret, without_example

# An unknown vendor's prefix is as public as a known one's.
_PREFIX = regex(rb"(?:[a-z]{2,12}[_-]){1,3}(?=[^\s]{16})|base64:")
_PGP_KEY_ID = regex(rb"(?:0x)?(?:[0-9A-F]{16}|[0-9A-F]{40})!?")
"""What git keeps under `signingkey`."""
PASSWORD_NAME = regex(r"(?i)pass ?(?:w(?:or)?d|phrase)")
_LOGIN = regex(rb"[\w.@+$-]{0,64}:(?!//)")
_TEXT_IN_BASE64 = regex(rb"[I-Za-f][\w+/-]{7,}={0,2}")


def take(
    text: Text,
    span: Span,
    role: Role,
    context: Context,
    kind: str,
    *,
    name: str = "",
    hosts: tuple[str, ...] = (),
    rank: Rank = Rank.NAME,
) -> bool:
    if (token := text.tokens.get(span[0])) and token.end == span[1]:
        token.name = token.name or name
        return True
    start, end = span
    value = text.data[start:end]
    if role > Role.UNKNOWN and _TEXT_IN_BASE64.fullmatch(value):
        plain = from_base64(value).strip()
        if plain.isascii() and is_text(plain) and (len(plain) >= 12 or len(value) % 4 == 0):
            if take_encoded(text, span, plain, Context.SETTING, kind, name=name, rank=rank):
                return True
            if not looks_random(plain, 3):
                return False
    if value == name.encode() or (name == "signingkey" and _PGP_KEY_ID.fullmatch(value)):
        return False
    if (
        role is Role.UNKNOWN
        and len(value) > LONG_RUN
        and (context is not Context.SETTING or 0 < len(name) < 3)
    ):
        return False  # a file that a program embeds, which is decoded and searched
    # In a file, such words may be a form's selector or a message's id. In a service's answer they are not.
    if context is Context.DATA and not text.file_name and b"-" in value and is_passphrase(value):
        context = Context.SETTING if PASSWORD_NAME.search(name) else context
    is_live = context is Context.SETTING and b"ample" in value and not is_template(text)
    if not is_secret(without_example(value) if is_live else value, role, context):
        return False
    decoded = tuple((form, [(_public_prefix(form), len(form))]) for form in _unquoted_forms(value))
    text.finds.append(
        Find(start, end, kind, rank, [(start + _public_prefix(value), end)], name, hosts, "", decoded)
    )
    return True


def take_encoded(
    text: Text, span: Span, plain: bytes, context: Context, kind: str, *, name: str, rank: Rank
) -> bool:
    """A value that is stored as base64. In `user:password`, the user's name is public."""
    start, end = span
    text.inner[plain] = None
    login = _LOGIN.match(plain)
    password = plain[login.end() :] if login else plain
    if b"\n" in plain or plain.startswith(b"{") or not is_secret(password, Role.PASSWORD, context):
        return False
    public = len(plain) - len(password) + _public_prefix(password)
    decoded = ((password, [(_public_prefix(password), len(password))]),)
    own = (start + public * 4 // 3, start + len(text.data[start:end].rstrip(b"=")))
    text.finds.append(Find(start, end, kind, rank, [own], name, decoded=decoded))
    return True


def _public_prefix(value: bytes) -> int:
    prefix = _PREFIX.match(value)
    return prefix.end() if prefix and looks_random(value[prefix.end() :], 12) else 0


def _unquoted_forms(value: bytes) -> list[bytes]:
    forms = []
    if b"%" in value:
        forms.append(unquote_to_bytes(value))
    if b"\\" in value:
        forms.append(unescape(value))
    forms += [value.replace(quote * 2, quote) for quote in (b"'", b'"')]
    if b"&" in value and b";" in value and value.isascii():
        forms.append(html.unescape(value.decode()).encode())
    return [form for form in forms if form != value and len(form) >= MIN_LENGTH]
