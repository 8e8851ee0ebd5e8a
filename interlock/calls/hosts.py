"""One spelling for each host, the patterns that a policy matches hosts with, and where a URL really leads.

Where clients would disagree about a URL, its host cannot be told, and is left empty.
"""

import ipaddress
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from interlock.calls.globs import name_matcher

MAX_HOST_LENGTH = 1024
"""Before decoding. A name that resolves has at most 253 characters."""
MAX_LABEL_LENGTH = 63
"""No longer label resolves, and Punycode takes time in the square of the length."""

_NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_LOOPBACK = re.compile(r"127(?:\.\d+){3}")
_NUMBER = re.compile(r"0x[0-9a-f]*|[0-9]+")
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


class Destination(Struct, frozen=True):
    kind: Literal["url", "host", "address"]
    raw: str
    host: str
    """Canonical and without a port; empty if it cannot be told."""
    argument: str
    port: int = 0
    """The port that is named, or else the scheme's; 0 if neither says."""
    tls: bool = False
    """It is reached over TLS, and its certificate is checked against the usual authorities."""

    @property
    def endpoint(self) -> str:
        """`HOST:PORT` as `host_matches` takes it."""
        return endpoint(self.host, self.port) if self.host and self.port else self.host


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def canonical_host(spelling: str) -> str:
    """Lower case, IDNA-encoded, no final dot, and numeric forms as plain addresses. Empty if invalid."""
    return _canonical_host(spelling) if len(spelling) <= MAX_HOST_LENGTH else ""


def split_port(endpoint: str) -> tuple[str, str]:
    """The host and the port's text, which is empty when there is none."""
    if endpoint.startswith("["):
        host, bracket, rest = endpoint.partition("]")
        return (host + bracket, rest[1:]) if rest[:1] in ("", ":") else (endpoint, "")
    if endpoint.count(":") == 1:
        host, _, port = endpoint.partition(":")
        return host, port
    return endpoint, ""


def is_loopback(host: str) -> bool:
    """`host` is canonical. A connection to the unspecified address stays on the machine too."""
    return (
        host in ("localhost", "::1", "0.0.0.0")
        or host.endswith(".localhost")
        or bool(_LOOPBACK.fullmatch(host))
    )


def parse_port(text: str) -> int | None:
    digits = text.lstrip("0") or "0"
    is_port = digits.isascii() and digits.isdigit() and len(digits) <= 5 and int(digits) <= 0xFFFF
    return int(digits) if is_port else None


def host_matches(pattern: str, host: str) -> bool:
    """`pattern` is a name, a glob, an address or a CIDR; `host` is a name or an address.

    Either may end in `:PORT`. A pattern without one matches every port; one with it, only that port.
    `*.example.com` matches names at any depth under example.com, but not example.com itself.
    """
    name, port = split_port(host)
    name = canonical_host(name)
    matches, wanted_port = _compile(pattern)
    return bool(name) and (wanted_port is None or wanted_port == parse_port(port)) and matches(name)


@lru_cache(4096)
def _canonical_host(spelling: str) -> str:
    if spelling.startswith("[") and spelling.endswith("]"):
        return _ipv6(spelling[1:-1])
    if ":" in spelling:
        return _ipv6(spelling)
    host = unquote(spelling)
    host = (host.lower() if host.isascii() else _to_ascii(host)).removesuffix(".")
    if not _NAME.fullmatch(host):
        return ""
    return _ipv4(host) if _NUMBER.fullmatch(host.rpartition(".")[2]) else host


def _to_ascii(host: str) -> str:
    import idna

    try:
        labels = idna.uts46_remap(host, std3_rules=False).split(".")
    except idna.IDNAError:
        return ""
    if any(len(label) > MAX_LABEL_LENGTH and not label.isascii() for label in labels):
        return ""
    return ".".join(
        label if label.isascii() else "xn--" + label.encode("punycode").decode() for label in labels
    )


def _ipv4(host: str) -> str:
    """As inet_aton reads it: one to four parts, each decimal, octal or hex, the last filling the rest."""
    parts = host.split(".")
    if len(parts) > 4 or not all(map(_NUMBER.fullmatch, parts)):
        return ""
    try:
        *leading, last = (
            int(part[2:] or "0", 16) if part.startswith("0x") else int(part, 8 if part[0] == "0" else 10)
            for part in parts
        )
        return ".".join(map(str, bytes(leading) + last.to_bytes(4 - len(leading), "big")))
    except (ValueError, OverflowError):
        return ""


def _ipv6(text: str) -> str:
    try:
        address = ipaddress.IPv6Address(text.partition("%")[0])
    except ValueError:
        return ""
    return str(address.ipv4_mapped or address)


@lru_cache(4096)
def _compile(pattern: str) -> tuple[Callable[[str], bool], int | None]:
    name, port_text = split_port(pattern.strip())
    port = parse_port(port_text) if port_text not in ("", "*") else None
    if port is None and port_text not in ("", "*"):
        return (lambda host: False), None
    if "/" in name:
        return _network_matcher(name.replace("[", "").replace("]", "")), port
    if "*" not in name and "?" not in name and "{" not in name:
        return canonical_host(name).__eq__, port
    glob = (name.lower() if name.isascii() else _to_ascii(name)).removesuffix(".")
    matches = name_matcher(glob)
    if re.fullmatch(r"[0-9][0-9.*?]*", glob):
        # `10.0.*` means addresses, and must not match the name 10.0.evil.example.
        return (lambda host: host.replace(".", "").isdigit() and matches(host)), port
    return matches, port


def _network_matcher(cidr: str) -> Callable[[str], bool]:
    def matches(host: str) -> bool:
        try:
            return ipaddress.ip_address(host) in ipaddress.ip_network(cidr, strict=False)
        except ValueError:
            return False

    return matches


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
