"""Passwords known by position alone: .netrc, .pgpass, files of one line, command lines and SQL."""

from functools import lru_cache

from interlock.taint.lazy import regex
from interlock.taint.names import Role, role_of
from interlock.taint.places.take import take
from interlock.taint.text import GUTTER, Rank, Reader, Syntax, Text
from interlock.taint.values import MAX_VALUE, Context

_ARGUMENT = rb"(?:\"([^\"\n]{8,256})\"|'([^'\n]{8,256})'|([^\s\"'\\]{8,256}+)(?!\\))"
_SPACE = rb"(?:[ \t]{0,20}+\r?\n" + GUTTER + rb")?[ \t]{0,20}+"
_NETRC = (
    rb"(?:\S{1,255}+"
    + _SPACE
    + rb")?(?:(?:login|account|port) \S{1,128}+"
    + _SPACE
    + rb"){0,3}password[ \t]+"
)
_AFTER = {
    (b"machine ", b"default login ", b"machine\t"): _NETRC + _ARGUMENT,
    (b"curl ",): rb"(?:[^\n]{0,300}? )??(?:-u|--user) ?[\"']?[^\s:\"']{0,128}:([^\s\"'\\]{8,256})",
    (b"mysql ", b"mysqldump ", b"mariadb "): rb"(?:[^\n]{0,300}? )??-p" + _ARGUMENT,
    (b"sshpass ", b"docker login "): rb"(?:[^\n]{0,300}? )??-p ?" + _ARGUMENT,
    (b"redis-cli ",): rb"(?:[^\n]{0,300}? )??-a " + _ARGUMENT,
    (b"IDENTIFIED BY ", b"identified by "): _ARGUMENT,
}
_PGPASS = regex(GUTTER + rb"[\w.*/-]{1,255}:(?:\d{2,5}|\*):[\w*.-]{1,64}:[\w*.@-]{1,64}:(\S{8,256})")
_POSTGRES_PORTS = (b":5432:", b":5433:", b":5439:", b":6432:", b":6543:", b":*:")
_ONE_LINE = regex(rb"\s{0,9}" + GUTTER + rb"(\S{8,%d})\s{0,9}" % MAX_VALUE)


def read_by_file_name(text: Text, path: str) -> None:
    """Files whose name is all that says what they hold."""
    if text.file_name in (".pgpass", "pgpass", "pgpass.conf"):
        for offset, _ in text.lines(0, gutter=False):
            _read_pgpass(text, offset, offset)
        return
    role = _role_of_file(path, text.file_name)
    if role and text.syntax is Syntax.UNKNOWN and (line := _ONE_LINE.fullmatch(text.data)):
        take(text, line.span(1), role, Context.DATA, "credential-file", name=text.file_name)


@lru_cache(maxsize=256)
def _role_of_file(path: str, name: str) -> Role:
    return max(role_of(name.removesuffix(".txt"), True), Role.UNKNOWN if "/secrets/" in path else Role.NONE)


def _read_pgpass(text: Text, start: int, _: int) -> None:
    if entry := _PGPASS.match(text.data, start - len(text.lead(start))):
        take(text, entry.span(1), Role.PASSWORD, Context.SETTING, "credential-file", rank=Rank.PLACE)


def _reader(expression: bytes, kind: str, context: Context) -> Reader:
    pattern = regex(expression)

    def read(text: Text, _: int, end: int) -> None:
        if found := pattern.match(text.data, end):
            take(text, found.span(found.lastindex or 0), Role.PASSWORD, context, kind, rank=Rank.PLACE)

    return read


READERS: dict[bytes, Reader] = {
    **dict.fromkeys(_POSTGRES_PORTS, _read_pgpass),
    **{
        keyword: _reader(expression, "credential-file", Context.SETTING)
        if expression.startswith(_NETRC)
        else _reader(expression, "command-password", Context.DATA)
        for keywords, expression in _AFTER.items()
        for keyword in keywords
    },
}
