"""HTTP credentials: authorization schemes and session cookies."""

from interlock.taint.encodings import from_base64, is_text
from interlock.taint.lazy import regex
from interlock.taint.names import Role
from interlock.taint.places.take import take, take_encoded
from interlock.taint.text import Rank, Reader, Text
from interlock.taint.values import Context

_TOKEN = rb"([\w.~+/|:%-]{7,}[\w/+~-]={0,2})"
_CREDENTIAL = regex(rb" {0,4}" + _TOKEN)
_ANY_SCHEME = regex(
    rb"[\"']?\]? ?[:=,] ?[\"']?(?![Bb]asic|[Bb]earer|AWS4|Digest)[A-Za-z][\w-]{1,20} (?:token=)?" + _TOKEN
)
_COOKIES = regex(rb"[\"']?: ?[\"']?([^\r\n\"']{8,})")
_COOKIE = regex(rb"(?:\A|; ?)([\w.-]{1,64})=([^;\s\\]{16,})")
_COOKIE_NAME = regex(rb"(?:; |\")([\w.-]++)=\Z")
_COOKIE_VALUE = regex(rb"[\w%.+/=:|-]{16,}+(?=[;\"])")
SESSION_COOKIE = regex(rb"(?i)sess|sid\Z|auth|jwt|login|remember")


def _read_bearer(text: Text, _: int, end: int) -> None:
    if token := _CREDENTIAL.match(text.data, end):
        take(text, token.span(1), Role.TOKEN, Context.DATA, "bearer-token", rank=Rank.PLACE)


def _read_basic(text: Text, _: int, end: int) -> None:
    if token := _CREDENTIAL.match(text.data, end):
        login = from_base64(token[1])
        if b":" in login and is_text(login):
            # Some APIs take their key as the user's name, with no password.
            take_encoded(
                text,
                token.span(1),
                login.rstrip(b":"),
                Context.SETTING,
                "basic-auth",
                name="",
                rank=Rank.PLACE,
            )


def _read_other_scheme(text: Text, _: int, end: int) -> None:
    if token := _ANY_SCHEME.match(text.data, end):
        take(text, token.span(1), Role.TOKEN, Context.DATA, "bearer-token", rank=Rank.PLACE)


def _read_cookies(text: Text, start: int, end: int) -> None:
    if text.already_read("cookies", start) or not (header := _COOKIES.match(text.data, end)):
        return
    text.mark_read("cookies", header.end())
    for cookie in _COOKIE.finditer(header[1]):
        if SESSION_COOKIE.search(cookie[1]):
            span = (header.start(1) + cookie.start(2), header.start(1) + cookie.end(2))
            take(text, span, Role.KEY, Context.DATA, "session-cookie", name=cookie[1].decode())


def _read_session(text: Text, start: int, end: int) -> None:
    """With no header, as a script gets them from `document.cookie`."""
    name = _COOKIE_NAME.search(text.data, max(0, start - 64), end)
    if name and (value := _COOKIE_VALUE.match(text.data, end)):
        take(text, value.span(), Role.KEY, Context.DATA, "session-cookie", name=name[1].decode())


READERS: dict[bytes, Reader] = {
    **dict.fromkeys((b"Bearer ", b"bearer ", b"BEARER "), _read_bearer),
    **dict.fromkeys((b"Basic ", b"basic "), _read_basic),
    **dict.fromkeys((b"uthorization", b"UTHORIZATION"), _read_other_scheme),
    **dict.fromkeys((b"Cookie", b"cookie"), _read_cookies),
    **dict.fromkeys((b"session=", b"sessionid=", b"SESSID=", b"SESSIONID=", b".sid="), _read_session),
}
