"""Whether a value is a secret, from its name, its place and how it looks.

A reader finds a value, and says what its name promises (a `Role`) and how sure its place is (a `Context`).
`take` is every reader's last step: it asks the scoring table, and notes the value with what it decodes to.
"""

import html
from collections.abc import Callable
from enum import IntEnum
from urllib.parse import unquote_to_bytes

from interlock.matching.escapes import from_base64
from interlock.native import noise, unescape
from interlock.taint.encodings import is_text
from interlock.taint.randomness import MIN_LENGTH, is_english, is_passphrase, looks_random
from interlock.taint.text import LONG_RUN, Candidate, Rank, Span, Text, regex
from interlock.taint.vocabulary import Role, SecretWords

JUDGED_BYTES = 1024
"""A value of any length is judged by its start. Further on, chance would spell a placeholder."""


class Context(IntEnum):
    """How sure it is that the value is meant as it stands."""

    CODE = 0
    """It may be an expression, a test's fixture or prose."""
    DATA = 1
    """A field, a cell or a quoted string."""
    SETTING = 2
    """An environment variable, a credentials file or a connection string."""


_Look = Callable[[bytes, Context, SecretWords], bool]

_LOWER_WORDS = regex(rb" *+[a-z][a-z ]*+")
_EXAMPLE = regex(rb"[Ee]xample|[Ss]ample")
_HASH_OR_UUID = regex(rb"(?:[a-z]{1,12}[-_:]|0x)?[0-9a-fA-F:-]{8,}")
_ONE_TOKEN = regex(rb"[\w+/.~-]+={0,2}")
_LONG_RUN = regex(rb"[A-Za-z0-9]{12}")
_EXPRESSION = regex(rb"[-*&!@$]{0,2}[A-Za-z_]\w*(?:[(\[]|(?:\.|->|::)[A-Za-z_])|[(\[{]")
_NOT_IN_CODE = regex(rb"\d[!@#$%^&?]|.[!@#$%^]\w*\d|\.\d+\Z|\)\w")
_DATED_WORDS = regex(rb"[A-Za-z.]+\d{2,}")
_STRONG = regex(rb"(?=[^a-z]*[a-z])(?=[^A-Z]*[A-Z])(?=\D*\d)[\w.+-]*[!@#$%^&*][\w!@#$%^&*?.+-]*")
_CONSTANT = regex(rb"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
_SENTENCE = regex(
    rb"\A[A-Z\x80-\xff][^\s\d@$]* "
    rb"|(?<!\S)(?:a|an|and|are|at|be|for|from|if|in|is|must|no|not|of|or|the|to|too|with)(?!\S)"
)
_LABEL = regex(rb"[A-Z]?(?:[a-z]*+(?:[\x80-\xff]|\\u[0-9a-fA-F]{4}))++[a-z]*+[!?:.]?|[A-Z][a-z]++[?:.]?")
_DIGIT_IN_WORD = regex(rb"[A-Za-z]\d+[A-Za-z!@#$%]")
_NAMES_ITSELF = regex(rb"passw|secret|token|test")
_LETTER_GROUPS = regex(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SYMBOL = regex(rb"[!@#$%^&*+=?~]")
_NOT_DIGITS = bytes(code for code in range(256) if not bytes([code]).isdigit())
# An unknown vendor's prefix is as public as a known one's.
_PREFIX = regex(rb"(?:[a-z]{2,12}[_-]){1,3}(?=[^\s]{16})|base64:")
PGP_KEY_ID = regex(rb"(?:0x)?(?:[0-9A-F]{16}|[0-9A-F]{40})!?")
"""What git keeps under `signingkey`, and key servers list."""
PASSWORD_NAME = regex(r"(?i)pass ?(?:w(?:or)?d|phrase)")
_QUOTING = regex(rb"[%\\'\"&]")
_LOGIN = regex(rb"[\w.@+$-]{0,64}:(?!//)")
_TEXT_IN_BASE64 = regex(rb"[I-Za-f][\w+/-]{7,}={0,2}")

_MIN_LETTERS_ONLY = 11
_MIN_NAMED_NOISE = 10
_MIN_UNNAMED_NOISE = 14
_MIN_ONE_CASE_NOISE = 16
_MAX_DICEWARE = 44


def _without_example(value: bytes) -> bytes:
    """A live key may carry the name of a project called Example. Manuals write the word in capitals."""
    rest, marks = _EXAMPLE.subn(b"", value)
    return rest if marks and looks_random(rest, _MIN_UNNAMED_NOISE) else value


def is_hash_or_uuid(value: bytes) -> bool:
    return _HASH_OR_UUID.fullmatch(value) is not None


def is_expression(value: bytes, context: Context) -> bool:
    """For a value without quotes, outside a file of settings."""
    if not _EXPRESSION.match(value) or (_ONE_TOKEN.fullmatch(value) and looks_random(value, 20)):
        return False
    if context is Context.CODE or value.translate(None, b"\"'`") != value:
        return True
    return not (_NOT_IN_CODE.search(value) or (context is Context.SETTING and _DATED_WORDS.fullmatch(value)))


def is_wording(value: bytes) -> bool:
    """A label or a message, such as forms and their translations keep under the name `password`."""
    return (_SENTENCE.search(value) if b" " in value else _LABEL.fullmatch(value)) is not None


def _is_secret(value: bytes, role: Role, context: Context, words: SecretWords) -> bool:
    if role is Role.NONE or len(value) < MIN_LENGTH:
        return False
    if len(value) > JUDGED_BYTES:
        return b" " not in value and _is_secret(value[:JUDGED_BYTES], role, context, words)
    if (role is Role.UNKNOWN and not _could_be_unnamed_key(value, words)) or words.is_exception(value):
        return False
    if b" " in value or not value.isascii():
        return role is Role.PASSWORD and _is_typed(value, context, words)
    if noise(value)[0] < _MIN_UNNAMED_NOISE and _is_technical_name(value, words):
        return False
    for look, *places in _SCORES:
        least = places[role - Role.UNKNOWN]
        if least is not None and context >= least and look(value, context, words):
            return True
    return False


def _could_be_unnamed_key(value: bytes, words: SecretWords) -> bool:
    is_token = bool(_ONE_TOKEN.fullmatch(value) and _LONG_RUN.search(value))
    return is_token and not is_hash_or_uuid(value) and not words.object_id.fullmatch(value)


def _is_technical_name(value: bytes, words: SecretWords) -> bool:
    """Words and terms, such as `Uint8Array` or `oauth2-server-v7`."""
    rest, terms = words.term.subn(b"_", value)
    return bool(terms) and rest.translate(None, b"_-.").isalpha() and noise(rest)[0] <= 3


def _is_typed(value: bytes, context: Context, words: SecretWords) -> bool:
    """A password with spaces or in another script. Outside a setting, most such values are prose."""
    if context is not Context.DATA:
        return context is Context.SETTING and _is_chosen(value, context, words)
    if b" " not in value:
        return bool(_SYMBOL.search(value)) and _is_chosen(value, context, words)
    is_diceware = len(value) <= _MAX_DICEWARE and value.count(b" ") >= 3 and _LOWER_WORDS.fullmatch(value)
    stands_out = (is_diceware or _DIGIT_IN_WORD.search(value)) and not _SENTENCE.search(value)
    return bool(stands_out) and _is_chosen(value, Context.SETTING, words)


def _random(least: int) -> _Look:
    def look(value: bytes, _context: Context, _words: SecretWords) -> bool:
        own, total = noise(value)
        # Run-together words in one case, such as `keyfilepwd`, are easily taken for noise.
        is_one_case = value.isalpha() and (value.islower() or value.isupper())
        needed = _MIN_ONE_CASE_NOISE if is_one_case else least
        return own >= needed and 2 * own >= total and own > len(value.translate(None, _NOT_DIGITS))

    return look


def _is_hex(value: bytes, _context: Context, _words: SecretWords) -> bool:
    own, total = noise(value)
    return own >= 16 and total > len(value.translate(None, _NOT_DIGITS)) and is_hash_or_uuid(value)


def _is_strong(value: bytes, context: Context, words: SecretWords) -> bool:
    """Chosen, with both cases, a digit and a symbol."""
    return bool(_STRONG.fullmatch(value)) and _is_chosen(value, min(context, Context.DATA), words)


def _is_numbered(value: bytes, _context: Context, words: SecretWords) -> bool:
    """Chosen, with two digits or more."""
    return len(value.translate(None, _NOT_DIGITS)) > 1 and _is_chosen(value, Context.DATA, words)


def _is_gibberish(value: bytes, _context: Context, _words: SecretWords) -> bool:
    """Letters alone, which spell no word."""
    return (
        value.isalpha() and looks_random(value) and not is_english(value) and not _NAMES_ITSELF.search(value)
    )


def _is_chosen(value: bytes, context: Context, words: SecretWords) -> bool:
    """A password that a person thought of, and not one that everybody types."""
    groups = [word.lower() for word in _LETTER_GROUPS.findall(value)]
    letters = b"".join(groups)
    digits = value.translate(None, _NOT_DIGITS)
    has_symbol = _SYMBOL.search(value) is not None
    if not letters:
        return context is Context.SETTING and (noise(value)[0] >= MIN_LENGTH or not value.isascii())
    if not digits and not has_symbol:
        if context is not Context.SETTING or _NAMES_ITSELF.search(letters):
            return False
        if any(map(words.stock_word.fullmatch, groups)) or not words.stock_word.sub(b"", letters):
            return False
        return len(value) >= _MIN_LETTERS_ONLY or looks_random(value, 5)
    only_stock = not words.stock_word.sub(b"", letters)
    own_digits = len(digits) > 2 and digits not in b"01234567890"
    if context is Context.SETTING:
        return not only_stock or own_digits or (has_symbol and bool(digits))
    if _CONSTANT.fullmatch(value):
        return False
    if only_stock:
        return context is Context.DATA and own_digits and not value.islower()
    if not digits:
        return context is Context.DATA and looks_random(value, 6)
    if context is Context.DATA:
        return has_symbol or own_digits or not _NAMES_ITSELF.search(letters)
    return not _NAMES_ITSELF.search(letters) and (has_symbol or (b"_" not in value and len(digits) > 1))


# The scoring table. A row is a way that a value may look, and a column is what its name promises. A cell is
# the least sure place in which that is enough, and None means in none. A value is a secret if any row says
# so. So the more a name promises and the surer its place, the less random a value has to be.
_ANY, _DATA, _SETTING = Context
# fmt: off
_SCORES: tuple[tuple[_Look, Context | None, Context | None, Context | None, Context | None], ...] = (
    #                             UNKNOWN KEY       TOKEN     PASSWORD
    (_random(_MIN_NAMED_NOISE),   None,   None,     _ANY,     _ANY),
    (_random(_MIN_UNNAMED_NOISE), _ANY,   _ANY,     None,     None),
    (_is_hex,                     None,   _ANY,     _ANY,     _ANY),
    (_is_strong,                  None,   _SETTING, _ANY,     None),
    (_is_numbered,                None,   None,     _SETTING, None),
    (_is_gibberish,               None,   None,     None,     _DATA),
    (_is_chosen,                  None,   None,     None,     _ANY),
)
# fmt: on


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
    if value == name.encode() or (name == "signingkey" and PGP_KEY_ID.fullmatch(value)):
        return False
    if (
        role is Role.UNKNOWN
        and len(value) > LONG_RUN
        and (context is not Context.SETTING or 0 < len(name) < 3)
    ):
        return False  # a file that a program embeds, which is decoded and searched
    # In a file, such words may be a form's selector or a message's id. In a service's answer they are not.
    if context is Context.DATA and value.count(b"-") > 2 * bool(text.file_name) and is_passphrase(value):
        context = Context.SETTING if PASSWORD_NAME.search(name) else context
    is_live = context is Context.SETTING and b"ample" in value and not text.is_template
    if not _is_secret(_without_example(value) if is_live else value, role, context, text.words):
        return False
    decoded = tuple((form, [(_public_prefix(form), len(form))]) for form in _unquoted_forms(value))
    text.finds.append(
        Candidate(start, end, kind, rank, [(start + _public_prefix(value), end)], name, hosts, "", decoded)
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
    if (
        b"\n" in plain
        or plain.startswith(b"{")
        or not _is_secret(password, Role.PASSWORD, context, text.words)
    ):
        return False
    public = len(plain) - len(password) + _public_prefix(password)
    decoded = ((password, [(_public_prefix(password), len(password))]),)
    own = (start + public * 4 // 3, start + len(text.data[start:end].rstrip(b"=")))
    text.finds.append(Candidate(start, end, kind, rank, [own], name, decoded=decoded))
    return True


def _public_prefix(value: bytes) -> int:
    prefix = _PREFIX.match(value)
    return prefix.end() if prefix and looks_random(value[prefix.end() :], 12) else 0


def _unquoted_forms(value: bytes) -> list[bytes]:
    if not _QUOTING.search(value):
        return []
    forms = []
    if b"%" in value:
        forms.append(unquote_to_bytes(value))
    if b"\\" in value:
        forms.append(unescape(value))
    forms += [value.replace(quote * 2, quote) for quote in (b"'", b'"')]
    if b"&" in value and b";" in value and value.isascii():
        forms.append(html.unescape(value.decode()).encode())
    return [form for form in forms if form != value and len(form) >= MIN_LENGTH]
