"""The host that a connection's first bytes say it is for. The sender chooses them, so they prove nothing."""

from interlock.calls.hosts import canonical_host, split_port
from interlock.wire.http import opening_request
from interlock.wire.tls import server_name, starts_tls

MAX_OPENING_BYTES = 8192
_MAX_HOST_LENGTH = 300


def claimed_host(opening: bytes) -> str:
    """From a TLS server name or an HTTP Host header."""
    if starts_tls(opening):
        name = server_name(opening).decode("ascii", "replace")
    elif request := opening_request(opening):
        name = request.headers.get("host", "").partition(", ")[0]
    else:
        return ""
    return canonical_host(split_port(name)[0]) if len(name) <= _MAX_HOST_LENGTH else ""


def tunnel_target(opening: bytes) -> str:
    """The `HOST:PORT` that an HTTP proxy is asked to connect to."""
    request = opening_request(opening)
    return request.target if request and request.method == "CONNECT" else ""
