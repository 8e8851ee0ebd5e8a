"""Credentials of HTTP and in URLs: authorization schemes, session cookies, logins and signatures."""

import re

from interlock.matching.escapes import from_base64
from interlock.taint.encodings import is_text
from interlock.taint.text import Candidate, KeywordReader, Rank, Syntax, Text, regex
from interlock.taint.values import Context, take, take_encoded
from interlock.taint.vocabulary import Role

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


def _token_reader(pattern: re.Pattern[bytes]) -> KeywordReader:
    def read(text: Text, _: int, end: int) -> None:
        if token := pattern.match(text.data, end):
            take(text, token.span(1), Role.TOKEN, Context.DATA, "bearer-token", rank=Rank.PLACE)

    return read


def _read_basic(text: Text, _: int, end: int) -> None:
    if token := _CREDENTIAL.match(text.data, end):
        login = from_base64(token[1])
        if b":" in login and is_text(login):
            # Some APIs take their key as the user's name, with no password.
            login = login.rstrip(b":")
            take_encoded(text, token.span(1), login, Context.SETTING, "basic-auth", name="", rank=Rank.PLACE)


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


MAX_URL = 16 * 1024
"""Web servers take no longer one. Its signature is still a secret, but the address is not kept with it."""
_USUAL_LOGIN = 768

_USER_INFO = regex(rb"([^\s:/\"'<>]{0,256}+)(?::([^\s/\"'<>]+))?(?<!@)@([\w.-]{1,255}|\[)")
_USER_ONLY = regex(rb"([\w.~%+-]{16,}+)(?::(?:x-oauth-basic)?)?@([\w.-]{1,255})")
# Passwords are often pasted in unescaped, slashes and all.
_SLASHED = regex(rb"([\w.-]{0,64}+):((?!\d+/)[^\s@\"'<>]{8,128}+)@([\w.-]{1,255})")
_PORT = regex(rb":\d{1,5}\b")
_GO_DSN = regex(rb"\w:([^\s:\"']{8,128})\Z")
_URL = regex(rb"https?://(?:[^\s\"'<>`\\)\]]|\\u0026){1,%d}" % MAX_URL)
_URL_RUN = regex(rb"(?:[^\s\"'<>`\\)\]]|\\u0026)*+")
_PATH_STEP = regex(rb"(?<=[^/]/)[\w=-]{20,}+(?![^/?#])")
_WEBHOOK = regex(rb"\w{0,40}+[\"']? ?[:=] ?[\"']?(https://[\w./@=-]{1,512}+)(?!\?)")
_KEY = regex(rb"(?!(?:[0-9a-f]{24}|[0-9A-F]{40})\b)[\w-]{20,512}+(?!\.\w)")
"""Not a database's object id, nor a PGP key's fingerprint."""
_BEFORE_A_KEY = (
    *("api", "apikey", "api_key", "key", "token", "secret", "hook", "hooks", "webhook", "IncomingWebhook"),
    *("v1", "v2", "v3", "v4", "v5", "v6"),
)
_ADDRESS_BEFORE = regex(rb"(?:http|ws)s?://([\w.-]++)(?::\d++)?(?:[/?][^\s\"'<>]*+)?\Z")
_SIGNATURE = regex(rb"[\w%+/=~.-]{16,}")
_SHARED_BY_SIGNED_URLS = regex(
    rb"(?i)(?:[?&;]|\\u0026)(?:X-(?:Amz|Goog)-(?:Credential|Security-Token)|AWSAccessKeyId)=([^&\\]+)"
)


def url_around(text: Text, start: int) -> re.Match[bytes] | None:
    """The web address that has `start` in its query."""
    window = start - MAX_URL if start > MAX_URL else 0
    window = text.data.rfind(b"\n", window, start) + 1 or window
    if (question := text.data.rfind(b"?", window, start)) < 0:
        return None
    scheme = text.data.rfind(b"://", window, question)
    url = _URL.search(text.data, max(0, scheme - 5), scheme + MAX_URL) if scheme >= 0 else None
    return url if url and url.start() < start < url.end() else None


def read_path_steps(text: Text) -> None:
    for step in _PATH_STEP.finditer(text.data):
        take(text, step.span(), Role.UNKNOWN, Context.SETTING, "url-password")


def _read_webhook(text: Text, _: int, end: int) -> None:
    """The random steps of its path are a webhook's only credential."""
    if not (url := _WEBHOOK.match(text.data, end)):
        return
    known = len(text.finds)
    for step in _PATH_STEP.finditer(text.data, *url.span(1)):
        role = Role.KEY if step[0].isalnum() else Role.UNKNOWN
        take(text, step.span(), role, Context.DATA, "url-signature", rank=Rank.PLACE)
    for find in text.finds[known:]:
        find.signed_url = url[1].decode()


def _read_key_in_address(text: Text, start: int, end: int) -> None:
    """`?key=...`, or a step behind `/apikey/` or `/v2/`. An id would follow its collection's name.

    The address may still be fetched as it is.
    """
    if not (key := _KEY.match(text.data, end)) or not (url := _ADDRESS_BEFORE.search(text.lead(start))):
        return
    known = len(text.finds)
    # A UUID is an object's id, except where it is all that a webhook asks for.
    role = Role.KEY if key[0].isalnum() or b"hook" in url[0] + text.data[start:end] else Role.UNKNOWN
    hosts = (url[1].decode().lower(),)
    take(text, key.span(), role, Context.CODE, "url-signature", hosts=hosts)
    if len(text.finds) > known and (whole := _URL.match(text.data, start - len(url[0]))):
        text.finds[-1].signed_url = whole[0].decode(errors="replace")


def _read_user_info(text: Text, _: int, end: int) -> None:
    data = text.data
    if data.find(b"@", end, end + _USUAL_LOGIN) < 0 <= data.find(b"/", end, end + _USUAL_LOGIN):
        return
    if token := _USER_ONLY.match(data, end):
        hosts: tuple[str, ...] = (_with_port(data, end, token.span(2)),)
        # Sentry's public keys stand here too, and are shorter than a forge's hex tokens.
        role = Role.KEY if len(token[1]) >= 40 and token[1].isalnum() else Role.UNKNOWN
        take(text, token.span(1), role, Context.SETTING, "url-password", hosts=hosts, rank=Rank.PLACE)
    elif (login := _USER_INFO.match(data, end) or _SLASHED.match(data, end)) and login[2] not in (
        None,
        login[1],
    ):
        hosts = () if login[3] == b"[" else (_with_port(data, end, login.span(3)),)
        context = Context.CODE if text.syntax is Syntax.CODE else Context.SETTING
        take(text, login.span(2), Role.PASSWORD, context, "url-password", hosts=hosts, rank=Rank.PLACE)


def _with_port(data: bytes, after_scheme: int, host: tuple[int, int]) -> str:
    """As `Secret.hosts` spells it: a bare host would mean TLS on the usual port."""
    port = _PORT.match(data, host[1])
    is_plain = data.endswith((b"http://", b"ws://"), 0, after_scheme)
    return (data[host[0] : host[1]].lower() + (port[0] if port else b":80" * is_plain)).decode()


def _read_go_dsn(text: Text, start: int, _: int) -> None:
    if login := _GO_DSN.search(text.data, max(0, start - 130), start):
        take(text, login.span(1), Role.PASSWORD, Context.DATA, "url-password", rank=Rank.PLACE)


def _is_far_into_a_query(text: Text, start: int) -> bool:
    earlier = start - MAX_URL // 2
    if earlier >= 0 and not text.already_read("query", earlier):
        run = _URL_RUN.match(text.data, earlier)
        text.mark_read("query", run.end() if run else earlier)
    return text.already_read("query", start)


def _read_signature(text: Text, start: int, end: int) -> None:
    if text.already_read("signature", start) or not (signature := _SIGNATURE.match(text.data, end)):
        return
    text.mark_read("signature", signature.end())
    url = url_around(text, start)
    if not url and _is_far_into_a_query(text, start):
        take(text, signature.span(), Role.KEY, Context.DATA, "url-signature", rank=Rank.PLACE)
    elif url and take(text, signature.span(), Role.KEY, Context.DATA, "url-signature", rank=Rank.PLACE):
        text.mark_read("signature", url.end())
        for shared in _SHARED_BY_SIGNED_URLS.finditer(text.data, *url.span()):
            text.finds.append(Candidate(*shared.span(1), "url-signature", Rank.FORMAT, []))


READERS: dict[bytes, KeywordReader] = {
    **dict.fromkeys((b"Bearer ", b"bearer ", b"BEARER "), _token_reader(_CREDENTIAL)),
    **dict.fromkeys((b"Basic ", b"basic "), _read_basic),
    **dict.fromkeys((b"uthorization", b"UTHORIZATION"), _token_reader(_ANY_SCHEME)),
    **dict.fromkeys((b"Cookie", b"cookie"), _read_cookies),
    **dict.fromkeys((b"session=", b"sessionid=", b"SESSID=", b"SESSIONID=", b".sid="), _read_session),
    b"://": _read_user_info,
    **dict.fromkeys((b"WEBHOOK", b"webhook_url", b"webhookUrl"), _read_webhook),
    **dict.fromkeys((b"?key=", b"&key=", b"appid=", b"APPID=", b"?ak=", b"&ak="), _read_key_in_address),
    **dict.fromkeys((f"/{step}/".encode() for step in _BEFORE_A_KEY), _read_key_in_address),
    b"@tcp(": _read_go_dsn,
    **dict.fromkeys((b"Signature=", b"signature=", b"?sig=", b"&sig=", b";sig=", b"hmac="), _read_signature),
}
