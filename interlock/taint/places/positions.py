"""Secrets known by position: .netrc, .pgpass, files of one line, command lines, SQL and Kubernetes Secrets.

Also the arguments of a call that logs in, and passwords that are named in other languages.
"""

from interlock.matching.escapes import from_base64
from interlock.taint.encodings import is_text
from interlock.taint.places.tables import read_table
from interlock.taint.text import GUTTER, KeywordReader, Rank, Syntax, Text, regex
from interlock.taint.values import Context, is_hash_or_uuid, is_wording, take, take_encoded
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
    # Some APIs take their key as the user's name.
    (b"curl",): rb"(?:-u|--user) ?[\"']?((?=[\w-]*\d)[\w-]{20,}+):[\w]?(?![^\s\"'])",
    (b"mysql ", b"mysqldump ", b"mariadb "): rb"-p" + _ARGUMENT,
    (b"sshpass ", b"docker login ", b"podman login ", b"az login ", b"oc login "): rb"-p ?" + _ARGUMENT,
    (b"mongosh ", b"mongo ", b"mongodump ", b"mongorestore ", b"cqlsh "): rb"-p " + _ARGUMENT,
    (b"redis-cli ",): rb"-a " + _ARGUMENT,
    (b"sqlcmd ", b"mosquitto_pub ", b"mosquitto_sub ", b"ipmitool ", b"unzip "): rb"-P ?" + _ARGUMENT,
    (b"ldapsearch ", b"ldapadd ", b"ldapmodify "): rb"-w " + _ARGUMENT,
    (b"smbclient ",): rb"-U ?[\"']?[^\s%]{1,128}+%([^\s\"']{8,})",
    (b"sqlplus ",): rb"\w{1,128}+/([^\s@]{8,}+)",
    (b"net use ",): rb"/(?i:u|user):\S{1,128}+ (?!/)" + _ARGUMENT,
}
_IN_COMMANDS = {
    (b"IDENTIFIED ", b"identified "): rb"(?i:(?:with \w{1,40} )?by )" + _ARGUMENT,
    (b"with password ", b"login password ", b"encrypted password "): rb"'([^'\n]{8,})'",
    (b"USERPWD, ", b"USERPWD => "): rb"[\"'][^\s:\"']{0,128}+:([^\s\"']{8,}+)[\"']",
    (b"htpasswd -",): rb"[a-zA-Z]{0,4}b[a-zA-Z]{0,4} (?:\S{1,255}+ ){1,2}" + _ARGUMENT + rb"(?![^\r\n])",
    (b"echo ",): rb"(?:-n )?[\"']?(?:[\w.-]{1,64}+:)?([^\s\"']{8,}+)[\"']?"
    rb" ?\|[^\n|]{0,120}?(?:chpasswd|-stdin|sudo -S)",
    (b"accounts: [",): rb"[\"']((?:0x)?[0-9a-fA-F]{64})[\"']",
    (b"net user ",): rb"\w{1,64}+ (?!/)" + _ARGUMENT,
    (b"rabbitmqctl ",): rb"(?:add_user|change_password) \S{1,128}+ " + _ARGUMENT,
    (b"snmp-server community ", b"rocommunity ", b"rwcommunity ", b"isakmp key ", b"-server key "): _ARGUMENT,
    (b" password 0 ", b" secret 0 ", b"enable password ", b"enable secret "): _ARGUMENT,
    (b"ConvertTo-SecureString ",): rb"(?:-\w{1,20} ){0,3}(?=[\"'])" + _ARGUMENT,
}
_IN_FILES = {
    (b"machine ", b"default login ", b"machine\t"): _NETRC + _ARGUMENT,
    (b"BUNDLE_", b"npmAuthIdent"): rb"\w{0,100}+[:=] ?[\"']?[\w.@%-]{1,128}+:([^\s\"']{8,})",
    (
        b"<D>",
        b"<P>",
        b"<Q>",
        b"<DP>",
        b"<DQ>",
        b"<InverseQ>",
    ): rb"([A-Za-z0-9+/]{80,}+={0,2})</",  # .NET's RSA key
    (b"BEGIN OpenVPN Static key V1-----",): rb"\s{1,2}((?:[0-9a-f]{32}\s{1,2})+[0-9a-f]{32})",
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
    if text.file_name.endswith((".csv", ".tsv")):
        read_table(text, 0)  # Its header may say `Password (shared)`, which elsewhere is no header.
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


_CALLED = regex(rb"(?!or[s(])\w{0,24}+(?: ?= ?| )?\((?=[^\n()]{0,400}?[\"'][^\s\"']{8})")
_CALL_ARGUMENT = regex(
    rb"\s{0,80}+(?:(?:(?:key ?[=:] ?)?[bu@]?([\"'])([^\n\"']{0,1024}+)\1(?:\.\w{1,12}\(\))?"
    rb"|(?:[^\n,()]|\([^\n()]{0,80}+\)){1,200}+)\s{0,80}+)([,)])"
)
_TAKES_A_LOGIN = (
    *(b"ogin", b"ogIn", b"ogon", b"ignIn", b"sign_in", b"redential", b"Auth", b"auth", b"onnect"),
    *(b"PDO", b"mysqli", b"FTP", b"_bind", b"tore.load", b"WiFi.begin"),
)
_TAKES_A_KEY = (
    *(b"Client", b"Api(", b"API(", b"Fernet", b"SecretKey", b"SecurityKey", b"Wallet", b"Hmac", b"hmac.new"),
    *(b"jwt.sign", b"jwt.verify", b"jwt.encode", b"jwt.decode", b"ncrypt(", b"ecrypt(", b"AES.new"),
)
_MAX_CALL_ARGUMENTS = 6


def _call_reader(*, logs_in: bool) -> KeywordReader:
    """A credential follows the name or id that goes with it, so it is the last string that could be one."""

    def read(text: Text, _: int, end: int) -> None:
        data = text.data
        if text.already_read("call", end) or not (
            call := _CALLED.match(data, end - data.endswith(b"(", 0, end))
        ):
            return
        strings, position = [], call.end()
        for index in range(_MAX_CALL_ARGUMENTS):
            if not (argument := _CALL_ARGUMENT.match(data, position)):
                break
            strings += [(index, argument.span(2))] if argument[2] else []
            position = argument.end()
            if argument[3] == b")":
                break
        text.mark_read("call", call.end())
        for index, span in reversed(strings):
            value = data[slice(*span)]
            if logs_in and index:
                # Second in a call that connects, it is as likely the database.
                may_be_a_name = (
                    b"-" in value or b"." in value or (index == 1 and data.endswith(b"onnect", 0, end))
                )
                role = Role.TOKEN if may_be_a_name else Role.PASSWORD
            else:
                role = Role.UNKNOWN if b"-" in value else Role.KEY
            if not (b"-" in value and is_hash_or_uuid(value)) and take(
                text, span, role, Context.CODE, "command-password", rank=Rank.PLACE
            ):
                return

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


_VALUE = regex(rb"[\"']? ?(?:[:=]|\xef\xbc\x9a) ?[\"']?([!#-&(-~]{8,256}+)(?![^\s\"'])")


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


READERS: dict[bytes, KeywordReader] = {
    **dict.fromkeys(_POSTGRES_PORTS, _read_pgpass),
    b'value="': _read_attributes,
    **dict.fromkeys(_TAKES_A_LOGIN, _call_reader(logs_in=True)),
    **dict.fromkeys(_TAKES_A_KEY, _call_reader(logs_in=False)),
    **{name: _option_reader(option) for names, option in _PASSWORD_OPTIONS.items() for name in names},
    **{
        keyword: _reader(expression, kind, context)
        for table, kind, context in (
            (_IN_COMMANDS, "command-password", Context.DATA),
            (_IN_FILES, "credential-file", Context.SETTING),
        )
        for keywords, expression in table.items()
        for keyword in keywords
    },
    **dict.fromkeys(
        (b"kind: Secret", b'kind: "Secret', b'"kind": "Secret', b'"kind":"Secret', b"'kind': 'Secret"),
        _read_kubernetes_secret,
    ),
}
