"""The addresses that a policy gives to listen on and to connect to, and the company proxy on the way."""

import contextlib
import ipaddress
import os
import ssl
import urllib.request
from collections.abc import Mapping
from functools import cache
from urllib.parse import urlsplit

CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "DENO_CERT",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "npm_config_cafile",
    "CONDA_SSL_VERIFY",
    "NIX_SSL_CERT_FILE",
    "HTTPLIB2_CA_CERTS",
)
"""Each names a file of roots that some client trusts."""
_NETWORK_VARIABLES = frozenset(
    name.upper()
    for name in (
        *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY"),
        *("SSL_CERT_DIR", "NODE_USE_SYSTEM_CA", "UV_NATIVE_TLS", *CA_VARIABLES),
    )
)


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
    proxies = {} if direct else urllib.request.getproxies()
    if not (proxy := proxies.get(parts.scheme)):
        proxy = proxies.get("all", "")
        if proxy.startswith("socks"):
            return None
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy or None


def network_variables(environ: Mapping[str, str], but: Mapping[str, str]) -> dict[str, str]:
    """Those that name the proxy and its authority. Programs read either case, so `but` removes both."""
    wanted = _NETWORK_VARIABLES - set(map(str.upper, but))
    return {name: value for name, value in environ.items() if name.upper() in wanted}


@cache
def client_tls() -> ssl.SSLContext:
    """Trusts what the user's other programs do, whichever variable tells them."""
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # many a company's authority fails it, and only here
    for path in set(filter(None, map(os.environ.get, CA_VARIABLES))):
        with contextlib.suppress(OSError):
            context.load_verify_locations(path)
    return context
