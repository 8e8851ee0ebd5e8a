"""Secrets known by position: .netrc, .pgpass, files of one line, command lines, SQL and Kubernetes Secrets.

Also those that only the words before them name: passwords in other languages, and wallets' phrases.
"""

from interlock.matching.escapes import from_base64
from interlock.taint.encodings import is_text
from interlock.taint.places.tables import read_table
from interlock.taint.text import GUTTER, Candidate, KeywordReader, Rank, Syntax, Text, regex
from interlock.taint.values import Context, is_wording, take, take_encoded
from interlock.taint.vocabulary import Role, SecretWords

_ARGUMENT = rb"(?:\"([^\"\n]{8,})\"|'([^'\n]{8,})'|([^\s\"'\\]{8,}+)(?!\\))"
_SPACE = rb"(?:[ \t]{0,20}+\r?\n" + GUTTER + rb")?[ \t]{0,20}+"
_NETRC = (
    rb" {0,9}+(?:\S{1,255}+"
    + _SPACE
    + rb")?(?:(?:login|account|port)[ \t]{1,20}+\S{1,128}+"
    + _SPACE
    + rb"){0,3}password[ \t]+"
)
_NEARBY = rb"(?:[^\n]{0,300}? )??"
_SHELL_WORD = regex(
    rb"(?:[ \t]|\\\r?\n)*+"
    rb"""((?:(?<!\w)'[^']*+'|"(?:[^"\\]|\\.)*+"|\\[^\r\nn]|[^\s"\\;&|<`])++)"""
)
_PASSWORD_OPTIONS = {
    (b"curl ",): rb"(?:-u|--user) ?[\"']?[^\s:\"']{0,128}:([^\s\"'\\]{8,})",
    (b"mysql ", b"mysqldump ", b"mariadb "): rb"-p" + _ARGUMENT,
    (b"sshpass ", b"docker login "): rb"-p ?" + _ARGUMENT,
    (b"redis-cli ",): rb"-a " + _ARGUMENT,
}
_IN_COMMANDS = {
    (b"IDENTIFIED ", b"identified "): rb"(?i:(?:with \w{1,40} )?by )" + _ARGUMENT,
    (b"with password ", b"login password ", b"encrypted password "): rb"'([^'\n]{8,})'",
    (b"ConvertTo-SecureString ",): rb"(?:-\w{1,20} ){0,3}(?=[\"'])" + _ARGUMENT,
}
_IN_CALLS = {
    (b"login(", b"Credential(", b"Credentials(", b"BasicAuth(", b"auth=(", b"uthenticate(", b"Connection("): (
        rb"(?:[^\n,()]{1,200}+, ?){1,2}[\"']([^\s\"']{8,}+)[\"']\)"
    ),
    (b"USERPWD, ",): rb"\"[^\s:\"]{0,128}+:([^\s\"]{8,}+)\"",
}
_IN_FILES = {
    (b"machine ", b"default login ", b"machine\t"): _NETRC + _ARGUMENT,
    (b"BUNDLE_", b"npmAuthIdent"): rb"\w{0,100}+[:=] ?[\"']?[\w.@%-]{1,128}+:([^\s\"']{8,})",
    (b"jdbc:oracle:thin:",): rb"\w{1,128}+/([^\s@]{8,1024}+)@",
}
_LINES_OF = {
    **dict.fromkeys((".pgpass", "pgpass", "pgpass.conf"), rb"(?:[^\s:]{1,255}+:){4}(\S{8,})"),
    **dict.fromkeys(
        (".htpasswd", "htpasswd", ".passwd-s3fs", "passwd-s3fs", "rsyncd.secrets"),
        rb"(?:[^\s:]{1,255}+:){1,2}(\S{8,})",
    ),
    "sasl_passwd": rb"\S{1,255}+[ \t]++[^\s:]{1,255}+:(\S{8,})",
    "userlist.txt": rb"\"[^\"\n]{1,128}+\" +\"([^\"\n]{8,})\"",
}
_VALUE_BEFORE_NAME = regex(rb"\bvalue=\"([^\"<>]{8,}+)\"\s{1,80}(?:name|key)=\"([\w.-]{1,96})\"")
_PGPASS = regex(GUTTER + rb"[\w.*/-]{1,255}:(?:\d{2,5}|\*):[\w*.-]{1,64}:[\w*.@-]{1,64}:(\S{8,})")
_POSTGRES_PORTS = (b":5432:", b":5433:", b":5439:", b":6432:", b":6543:", b":*:")
_ONE_LINE = regex(rb"\s{0,9}" + GUTTER + rb"(\S{8,}+)\s{0,9}")


def read_by_file_name(text: Text, path: str) -> None:
    """Files whose name is all that says what they hold."""
    if expression := _LINES_OF.get(text.file_name):
        for entry in regex(rb"(?m)^" + GUTTER + expression).finditer(text.data):
            take(text, entry.span(1), Role.PASSWORD, Context.SETTING, "credential-file", rank=Rank.PLACE)
        return
    in_folder = Role.UNKNOWN if "/secrets/" in path else Role.NONE
    role = max(text.words.role_of(text.file_name.removesuffix(".txt"), True), in_folder)
    if role and text.syntax is Syntax.UNKNOWN and (line := _ONE_LINE.fullmatch(text.data)):
        take(text, line.span(1), role, Context.DATA, "credential-file", name=text.file_name)


def _read_pgpass(text: Text, start: int, _: int) -> None:
    if text.already_read("pgpass", start):
        return
    if entry := _PGPASS.match(text.data, start - len(text.lead(start))):
        text.mark_read("pgpass", entry.end())
        take(text, entry.span(1), Role.PASSWORD, Context.SETTING, "credential-file", rank=Rank.PLACE)


def _read_attributes(text: Text, start: int, _: int) -> None:
    if pair := _VALUE_BEFORE_NAME.match(text.data, start):
        name = pair[2].decode()
        take(text, pair.span(1), text.words.role_of(name), Context.DATA, "config-value", name=name)


def _reader(expression: bytes, kind: str, context: Context) -> KeywordReader:
    pattern, reader = regex(expression), expression.decode()

    def read(text: Text, _: int, end: int) -> None:
        if not text.already_read(reader, end) and (found := pattern.match(text.data, end)):
            text.mark_read(reader, found.end())
            take(text, found.span(found.lastindex or 0), Role.PASSWORD, context, kind, rank=Rank.PLACE)

    return read


def _option_reader(option: bytes) -> KeywordReader:
    """Near its program an option counts in any text. Further on, it must be a word of the same command."""
    read_nearby = _reader(_NEARBY + option, "command-password", Context.DATA)
    pattern, reader = regex(option), option.decode()

    def read(text: Text, start: int, end: int) -> None:
        read_nearby(text, start, end)
        if text.already_read(reader, end):
            return
        while word := _SHELL_WORD.match(text.data, end):
            end = word.end()
            if found := pattern.match(text.data, word.start(1)):
                if not text.already_read((_NEARBY + option).decode(), found.start()):
                    span = found.span(found.lastindex or 0)
                    take(text, span, Role.PASSWORD, Context.DATA, "command-password", rank=Rank.PLACE)
                break
        text.mark_read(reader, end)

    return read


_KUBERNETES = "kubernetes-secret"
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


def _read_kubernetes_secret(text: Text, start: int, _: int) -> None:
    """`kind` may come before or after `data`, so the whole text is read, once."""
    if text.already_read(_KUBERNETES, start):
        return
    text.mark_read(_KUBERNETES, len(text.data))
    for block in _DATA.finditer(text.data):
        group = 2 if block[2] is not None else 3
        for entry in _ENTRY.finditer(text.data, *block.span(group)):
            name = entry[1].decode()
            role = text.words.role_of(name, True)
            plain = from_base64(entry[2]) if block[1] == b"data" else b""
            if is_text(plain):
                text.inner[plain] = None
            if not role and _PLAIN_ENTRIES.search(name):
                continue
            if is_text(plain):
                context = Context.SETTING if role else Context.CODE
                take_encoded(
                    text, entry.span(2), plain.strip(), context, _KUBERNETES, name=name, rank=Rank.PLACE
                )
            elif block[1] == b"stringData":
                take(
                    text,
                    entry.span(2),
                    role or Role.KEY,
                    Context.SETTING,
                    _KUBERNETES,
                    name=name,
                    rank=Rank.PLACE,
                )
            elif plain:
                take(
                    text,
                    entry.span(2),
                    role or Role.UNKNOWN,
                    Context.CODE,
                    _KUBERNETES,
                    name=name,
                    rank=Rank.PLACE,
                )


PHRASE_LENGTHS = (12, 15, 18, 21, 24)
"""In words, as BIP 39 allows."""

_VALUE = regex(rb"[\"']? ?(?:[:=]|\xef\xbc\x9a) ?[\"']?([!#-&(-~]{8,256}+)(?![^\s\"'])")
_PHRASE = regex(
    rb"\w{0,12}+[\"']?(?: is)?\s{0,4}[:=(]?\s{0,4}[\"'`]?((?:[a-z]{3,8} ){11,23}[a-z]{3,8})(?! ?\w)"
)
_NOT_IN_A_PHRASE = frozenset(b"the and for are was with from not your which has".split())
"""Most sentences hold one of these, and BIP 39's list has none."""


def foreign_readers(words: SecretWords) -> dict[bytes, KeywordReader]:
    return {
        spelling.encode(): _read_password
        for word in sorted(words.foreign_passwords)
        for spelling in (word, word.capitalize(), word.upper())
    }


def _read_password(text: Text, start: int, end: int) -> None:
    if not read_table(text, end) and (value := _VALUE.match(text.data, end)) and not is_wording(value[1]):
        name = text.data[start:end].decode()
        take(text, value.span(1), Role.PASSWORD, Context.DATA, "config-value", name=name)


def _read_phrase(text: Text, _: int, end: int) -> None:
    if not (phrase := _PHRASE.match(text.data, end)):
        return
    words = phrase[1].split()
    # The phrases of test networks repeat one word.
    is_varied = len(set(words)) >= len(words) - 3
    if len(words) in PHRASE_LENGTHS and is_varied and _NOT_IN_A_PHRASE.isdisjoint(words):
        text.finds.append(Candidate(*phrase.span(1), "wallet-phrase", Rank.PLACE, [phrase.span(1)]))


READERS: dict[bytes, KeywordReader] = {
    **dict.fromkeys(_POSTGRES_PORTS, _read_pgpass),
    b'value="': _read_attributes,
    **{name: _option_reader(option) for names, option in _PASSWORD_OPTIONS.items() for name in names},
    **{
        keyword: _reader(expression, kind, context)
        for table, kind, context in (
            (_IN_COMMANDS, "command-password", Context.DATA),
            (_IN_CALLS, "command-password", Context.CODE),
            (_IN_FILES, "credential-file", Context.SETTING),
        )
        for keywords, expression in table.items()
        for keyword in keywords
    },
    **dict.fromkeys(
        (b"kind: Secret", b'kind: "Secret', b'"kind": "Secret', b'"kind":"Secret', b"'kind': 'Secret"),
        _read_kubernetes_secret,
    ),
    **dict.fromkeys(
        (b"nemonic", b"NEMONIC", b"d phrase", b"y phrase", b"Phrase", b"_phrase", b"PHRASE", b"seed words"),
        _read_phrase,
    ),
}
