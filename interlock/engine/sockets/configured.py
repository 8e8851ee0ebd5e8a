"""The hosts that a server's own configuration names."""

import re
from functools import lru_cache
from itertools import pairwise
from urllib.parse import urlsplit

from msgspec import Struct

from interlock.calls.hosts import canonical_host, endpoint, split_port
from interlock.model.events import ServerStart

MAX_SETTING_LENGTH = 2048
_NAMES_A_HOST = re.compile(r"(?:HOST|HOSTNAME|ADDR|ADDRESS|SERVER|ENDPOINT|DOMAIN|SITE)$", re.IGNORECASE)
_THIS_MACHINE = "HOSTNAME"


class Configured(Struct, frozen=True):
    hosts: tuple[str, ...] = ()
    proxies: tuple[str, ...] = ()


def configured_hosts(start: ServerStart | None) -> Configured:
    return _read(tuple(start.env.items()), start.command, start.url) if start else Configured()


@lru_cache(64)
def _read(env: tuple[tuple[str, str], ...], command: tuple[str, ...], url: str) -> Configured:
    settings = [*env, ("url", url)]
    for previous, word in pairwise(command):
        name, equals, value = word.partition("=")
        settings.append((name, value) if equals and name.startswith("-") else (previous, word))
    hosts, proxies = [], []
    for name, value in settings:
        if name.lower().endswith("proxy"):
            proxies += [] if name.lower() == "no_proxy" else [_pattern(value)]
        elif "://" in value or (_NAMES_A_HOST.search(name) and name != _THIS_MACHINE):
            hosts.append(_pattern(value))
    return Configured(tuple(filter(None, hosts)), tuple(filter(None, proxies)))


def _pattern(setting: str) -> str:
    """With the port, if the setting gives one."""
    if len(setting) > MAX_SETTING_LENGTH:
        return ""
    try:
        authority = urlsplit("//" + setting.split("://", 1)[-1]).netloc
    except ValueError:
        return ""
    host, port = split_port(authority.rpartition("@")[2])
    host = canonical_host(host)
    return endpoint(host, int(port)) if host and port.isdecimal() else host
