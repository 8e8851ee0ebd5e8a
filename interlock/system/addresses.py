"""The addresses that a policy gives to listen on and to connect to."""

import ipaddress
import urllib.request
from urllib.parse import urlsplit


def host_and_port(listen: str) -> tuple[str, int]:
    """`listen` is HOST:PORT, as the policy's schema demands."""
    host, _, port = listen.rpartition(":")
    return host.strip("[]").lower(), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(url: str) -> str | None:
    """The environment's HTTP proxy, unless `url` is on this machine, which no proxy could reach."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    direct = is_loopback(host) or urllib.request.proxy_bypass(host)
    return None if direct else urllib.request.getproxies().get(parts.scheme)
