"""Where a URL or a bare host really leads. Where clients would disagree, the host cannot be told."""

import re

from interlock.calls.hosts import canonical_host, parse_port, split_port
from interlock.calls.reach import Destination

_DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "ssh": 22, "sftp": 22}
TLS_SCHEMES = frozenset({"https", "wss", "ftps", "smtps", "imaps", "amqps", "rediss", "mongodb+srv"})
# Browsers take any run of slashes and backslashes, or none, after these schemes.
_START = re.compile(r"(?i:(https?|wss?|ftp):[/\\]*|([a-z][a-z0-9+.:-]{0,31})://)")
_AUTHORITY = re.compile(r"[^/?#]*")
_IGNORED_INSIDE = str.maketrans("", "", "\t\r\n")
_IGNORED_AROUND = "".join(map(chr, range(0x21)))
_WRAPPERS = re.compile(r"(?i:view-source:|blob:|jar:)+")
_BARE_HOST = re.compile(
    r"(?i:www\.[\w.-]+|localhost|\d{1,3}(?:\.\d{1,3}){3}|(?:[\w-]++\.)+(?:com|net|org|edu|gov|io|co|ai|app|dev"
    r"|info|biz|xyz|site|online|cloud|me|us|uk|eu|de|fr|ch|ru|cn|jp|internal|invalid|test|(?<!env\.)example))"
    r"(?::\d{1,5})?(?:[/?]\S*)?"
)
_HOSTLESS = ("data:", "about:", "urn:", "file:", "#", "?", "./", "../")


def has_scheme(text: str) -> bool:
    return _START.match(text) is not None


def is_url(text: str) -> bool:
    """Whether a value is a URL and nothing else."""
    return _START.match(text) is not None and " " not in text and "\n" not in text


def looks_like_host(text: str) -> bool:
    """Whether a value without a scheme is more likely a host than a file name."""
    return _BARE_HOST.fullmatch(text) is not None


def user_info(url: str) -> str:
    return split_url(url)[1].rpartition("@")[0] if has_scheme(url) else ""


def clean_url(raw: str) -> str:
    """Without what URL parsers skip."""
    url = raw.strip(_IGNORED_AROUND)
    if "\t" in url or "\n" in url or "\r" in url:
        url = url.translate(_IGNORED_INSIDE)
    return url[wrapper.end() :] if (wrapper := _WRAPPERS.match(url)) else url


def split_url(url: str) -> tuple[str, str, str]:
    """The scheme, the authority and the rest. A missing scheme is empty."""
    if start := _START.match(url):
        scheme, position = (start[1] or start[2]).lower(), start.end()
    else:
        scheme, position = "", 2 * url.startswith("//")
    authority = _AUTHORITY.match(url, position)
    assert authority is not None
    return scheme, authority[0], url[authority.end() :]


def url_destination(raw: str, argument: str) -> Destination | None:
    """None for a reference that names no host: a relative one, or a `data:` or `file:` URL."""
    url = clean_url(raw)
    if not url or url[:6].lower().startswith(_HOSTLESS) or (url[0] == "/" and url[1:2] not in ("/", "\\")):
        return None
    scheme, authority, rest = split_url(url)
    if scheme and not authority and scheme not in _DEFAULT_PORTS:
        return None
    name, port_text = split_port(authority.rpartition("@")[2])
    port = parse_port(port_text) if port_text else _DEFAULT_PORTS.get(scheme, 0)
    if port is None and not scheme and "@" in authority:
        port = 22  # user@host:path
    ambiguous = "\\" in authority or " " in authority or port is None
    host = "" if ambiguous else canonical_host(name)
    return Destination(
        "url" if scheme or rest else "host", raw, host, argument, port or 0, scheme in TLS_SCHEMES
    )
