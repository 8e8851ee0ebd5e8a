"""Whether a value in a telling place is a secret, or a placeholder, a reference or a word.

The last step of every place: judge the value, and note it with what it decodes to.
"""

import html
from enum import IntEnum
from urllib.parse import unquote_to_bytes

from interlock.native import Sieve, noise, unescape
from interlock.native.sieve import Cue
from interlock.taint.encodings import from_base64, is_text
from interlock.taint.names import Role
from interlock.taint.randomness import MIN_LENGTH, is_passphrase, looks_random
from interlock.taint.text import LONG_RUN, Find, Rank, Span, Text, is_template, regex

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


_MARKERS = (
    "example placeholder redacted change replace dummy sample sesame your fake here todo insert mock xxx"
)
_MARKER_SIEVE = Sieve([Cue(marker.encode()) for marker in _MARKERS.split()])
_PLACEHOLDER = regex(
    rb"example|placeholder|redacted|change[-_ ]?(?:me|this|it)|replace[-_ ]?(?:me|this|with)"
    rb"|dummy|sample|open sesame|xxxxx"
    rb"|(?<![^-_ ])(?:your|fake|here|todo|insert|mock|xxx+)(?![^-_ ])|your(?:api|key|token|secret|pass|own)"
)
_EXAMPLE = regex(rb"[Ee]xample|[Ss]ample")
_REFERENCE = regex(
    rb"\$\{[\w!#]+[}:.-]|\$\([a-z]+[ )]|\A\$\([A-Za-z_.]+\)\Z|\{\{ ?[.$]?[a-zA-Z_]{3}"
    rb"|a-zA-Z|A-Za-z|\[(?:0-9|a-z)|\{% |<%=|%\(\w+\)s|[:/ =]%s(?!\w)|#\{[\w.]+\}"
    rb"|\{[a-z_.]{3,}\}|\*\*\*|\.\.\.|\xe2\x80[\xa2\xa6]"
)
_NO_CREDENTIAL = regex(
    rb"""(?x)
    \$(?:[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*|env:\w+)(?:\Z|[/:.]) | %\w+%\Z | <[\w .:/-]+>\Z
    | \[[a-zA-Z][\w .:-]*\]\Z | \{\w*\}\Z | __\w+__\Z | @[\w.]+@\Z
    | [a-z][a-z0-9+.]{1,20}:// | (?:arn|vault|file|env|ref|urn|classpath|npm|workspace|link|unix|github):
    | (?:nth-[a-z-]+|not|is|has|where|rgba?|hsla?)\( | [~^<>=]{0,2}\d{1,4}\.\d{1,4}\.\d
    | (?i:n?var(?:char|binary)2?|n?char(?:acter)?|binary|string)\(\d+\)\Z
    | ENC[\[(] | Ag[A-D][\w+/]{680} | AQ[A-D][A-Za-z0-9+/]{360} | AQICAH | encrypted:B
    | !(?:vault|Ref|Sub|ENV)\b
    | (?:~|\.\.?)/ | [A-Z]:\\ | /(?:[a-z._-]{2,}|Users|Library)/ | projects/[\w-]+/
    | [\w./-]+\.(?:pem|key|crt|json|ya?ml|txt|p12|pfx|jks|pub|py|js|html
        |com|org|net|io|local|internal)\Z
    | [\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}\Z
    | \$(?:2[abxy]|[156y]|apr1|argon2\w*|scrypt|pbkdf2[\w-]*)\$
    | (?:pbkdf2|argon2|bcrypt|scrypt|sha1|md5|crypt)\w*\$
    | (?:sha\d+|md5|h1|pbkdf2|scrypt)[:-] | \{S?SHA\d*\} | SCRAM-SHA
    | ssh-(?:rsa|ed25519|dss) | ecdsa-sha2 | AAAA[BCE][23] | -----BEGIN | LS0tLS1CRUdJTi
    | \d{4}-\d\d-\d\d | v?\d+(?:\.\d+)+(?:[-+:][\w.]+)?\Z
    | 0x(?:[0-9a-fA-F]{40}|[0-9a-fA-F]{1,16}[UL]{0,3},?)\Z
    """
)
_HASH_OR_UUID = regex(rb"(?:[a-z]{1,12}[-_:]|0x)?[0-9a-fA-F:-]{8,}")
_ONE_TOKEN = regex(rb"[\w+/.~-]+={0,2}")
_OBJECT_ID = regex(
    rb"(?:asst|vs|thread|file|price|prod|plan|cus|sub|prj|proj|team|org|user|ws)[-_][A-Za-z0-9]{12,32}"
    rb"|(?:app|tbl|viw)[A-Za-z0-9]{14}"
)
"""How services name their objects."""
_LONG_RUN = regex(rb"[A-Za-z0-9]{12}")
_EXPRESSION = regex(rb"[-*&!@$]{0,2}[A-Za-z_]\w*(?:[(\[]|(?:\.|->|::)[A-Za-z_])|[(\[{]")
_NOT_IN_CODE = regex(rb"\d[!@#$%^&?]|.[!@#$%^]\w*\d|\.\d+\Z|\)\w")
_DATED_WORDS = regex(rb"[A-Za-z.]+\d{2,}")
_TERM = regex(
    rb"(?i:sha-?(?:1|256|384|512)|md5|base(?:32|64)|utf-?(?:8|16)|u?int(?:8|16|32|64)|oauth2|auth0|[2m]fa"
    rb"|pbkdf2|hmac|x509|aes-?(?:128|256)|[rhe]s256|ed25519|argon2|ipv[46])|(?:(?<=[-_])v|(?<=[a-z])V)\d(?!\d)"
)
_STRONG = regex(rb"(?=[^a-z]*[a-z])(?=[^A-Z]*[A-Z])(?=\D*\d)[\w.+-]*[!@#$%^&*][\w!@#$%^&*?.+-]*")
_CONSTANT = regex(rb"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
_SENTENCE = regex(
    rb"\A[A-Z\x80-\xff][^\s\d@$]* "
    rb"|(?<!\S)(?:a|an|and|are|at|be|for|from|if|in|is|must|no|not|of|or|the|to|too|with)(?!\S)"
)
_LABEL = regex(rb"[A-Z]?(?:[a-z]*+(?:[\x80-\xff]|\\u[0-9a-fA-F]{4}))++[a-z]*+[!?:.]?|[A-Z][a-z]++[?:.]?")
_DIGIT_IN_WORD = regex(rb"[A-Za-z]\d+[A-Za-z!@#$%]")
_STOCK_WORD = regex(
    rb"password|passwd|pass|pwd|secret|token|key|api|access|auth|bearer|admin(?:istrator)?|root"
    rb"|user(?:name)?|guest|test(?:ing)?|dev(?:elopment)?|prod(?:uction)?|local(?:host)?|demo|default"
    rb"|postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|redis|rabbitmq|minio|django|insecure|foo|bar|baz|abc|xyz"
    rb"|qwerty|some|new|old|wrong|invalid|valid|bad|my|the|not|none|null|true|false|undefined|required"
    rb"|optional|string|value|app(?:lication)?|db|database|client|enabled|disabled|unset|empty|hidden"
    rb"|encrypted|environment|configured|unspecified"
)
_NAMES_ITSELF = regex(rb"passw|secret|token|test")
_LETTER_GROUPS = regex(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SYMBOL = regex(rb"[!@#$%^&*+=?~]")
_NOT_DIGITS = bytes(code for code in range(256) if not bytes([code]).isdigit())
_MIN_LETTERS_ONLY = 11
_MIN_UNNAMED_NOISE = 14
_MIN_ONE_CASE_NOISE = 16
_MAX_DICEWARE = 44


def is_placeholder(value: bytes) -> bool:
    lower = value.lower()
    return bool(_MARKER_SIEVE.hits(lower, 0, len(lower)) and _PLACEHOLDER.search(lower))


def without_example(value: bytes) -> bytes:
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


def is_secret(value: bytes, role: Role, context: Context) -> bool:
    if role is Role.NONE or len(value) < MIN_LENGTH:
        return False
    if len(value) > JUDGED_BYTES:
        return b" " not in value and is_secret(value[:JUDGED_BYTES], role, context)
    if role is Role.UNKNOWN and not _could_be_unnamed_key(value):
        return False
    if _NO_CREDENTIAL.match(value) or _REFERENCE.search(value) or is_placeholder(value):
        return False
    if b" " in value:
        return role is Role.PASSWORD and _is_passphrase(value, context)
    if not value.isascii():
        return (
            role is Role.PASSWORD
            and (
                context is Context.SETTING or (context is Context.DATA and _SYMBOL.search(value) is not None)
            )
            and _is_chosen(value, context)
        )
    own, total = noise(value)
    if own < _MIN_UNNAMED_NOISE and _is_technical_name(value):
        return False
    digits = len(value.translate(None, _NOT_DIGITS))
    # Run-together words in one case, such as `keyfilepwd`, are easily taken for noise.
    is_one_case = value.isalpha() and (value.islower() or value.isupper())
    least = _MIN_ONE_CASE_NOISE if is_one_case else _MIN_UNNAMED_NOISE if role <= Role.KEY else 10
    if own >= least and 2 * own >= total and own > digits:
        return True
    if role >= Role.KEY and own >= 16 and total > digits and is_hash_or_uuid(value):
        return True
    if role is Role.PASSWORD:
        return _is_chosen(value, context)
    if role >= Role.KEY and _STRONG.fullmatch(value):
        return (role is Role.TOKEN or context is Context.SETTING) and _is_chosen(
            value, min(context, Context.DATA)
        )
    return (
        role is Role.TOKEN and context is Context.SETTING and digits > 1 and _is_chosen(value, Context.DATA)
    )


def _is_technical_name(value: bytes) -> bool:
    """Words and terms, such as `Uint8Array` or `oauth2-proxy-v7`."""
    words, terms = _TERM.subn(b"_", value)
    return bool(terms) and words.translate(None, b"_-.").isalpha() and noise(words)[0] <= 3


def _is_passphrase(value: bytes, context: Context) -> bool:
    if context is Context.DATA and not _SENTENCE.search(value):
        is_diceware = (
            len(value) <= _MAX_DICEWARE
            and value.count(b" ") >= 3
            and value.replace(b" ", b"").isalpha()
            and value.islower()
        )
        return (is_diceware or _DIGIT_IN_WORD.search(value) is not None) and _is_chosen(
            value, Context.SETTING
        )
    return context is Context.SETTING and _is_chosen(value, context)


def _could_be_unnamed_key(value: bytes) -> bool:
    is_token = bool(_ONE_TOKEN.fullmatch(value) and _LONG_RUN.search(value))
    return is_token and not is_hash_or_uuid(value) and not _OBJECT_ID.fullmatch(value)


def _is_chosen(value: bytes, context: Context) -> bool:
    """A password that a person thought of, and not one that everybody types."""
    words = [word.lower() for word in _LETTER_GROUPS.findall(value)]
    letters = b"".join(words)
    digits = value.translate(None, _NOT_DIGITS)
    has_symbol = _SYMBOL.search(value) is not None
    if not letters:
        return context is Context.SETTING and (noise(value)[0] >= MIN_LENGTH or not value.isascii())
    if not digits and not has_symbol:
        if context is not Context.SETTING or _NAMES_ITSELF.search(letters):
            return False
        if any(map(_STOCK_WORD.fullmatch, words)) or not _STOCK_WORD.sub(b"", letters):
            return False
        return len(value) >= _MIN_LETTERS_ONLY or looks_random(value, 5)
    only_stock = not _STOCK_WORD.sub(b"", letters)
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
