"""How much a pattern matches: nearly anything, or all that another entry does. In doubt, it does not.

Breadth is told by trying the pattern on ordinary text.
"""

import ipaddress

from interlock.calls.globs import name_matcher, tool_matches
from interlock.calls.hosts import host_matches, split_port
from interlock.calls.paths import path_matches
from interlock.model.values import JsonObject

_HOSTS = (("one.example", "two.test"), ("9.9.9.9", "200.1.2.3"), ("2001:db8::1", "fd00::1"))


def covers_every_host(pattern: str) -> bool:
    return any(all(host_matches(pattern, host) for host in family) for family in _HOSTS)


def covers_every_name(glob: str) -> bool:
    return not glob.strip("*/@.") and "*" in glob


def covers_every_path(glob: str) -> bool:
    return not glob.strip("*/")


def share_matched(regex: str, samples: tuple[str, ...]) -> float:
    """0 for a pattern that does not compile, which is reported elsewhere."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(regex, options)
    except re2.error:
        return 0
    return sum(compiled.search(sample) is not None for sample in samples) / len(samples)


def covers_every_command(regex: str) -> bool:
    return share_matched(regex, ("ls", "git status", "curl -T notes.txt x.example", "make -j4")) == 1


_BOUNDS = ("max", "calls", "bytes")


def covers_name(wide: str, narrow: str) -> bool:
    # Two characters stand in for `*`, so that a `?` does not seem to cover it.
    return wide == narrow or name_matcher(wide)(narrow.replace("*", "**"))


def covers_host(wide: str, narrow: str) -> bool:
    (wide, wide_port), (narrow, narrow_port) = split_port(wide), split_port(narrow)
    if wide_port not in ("", "*", narrow_port):
        return False
    try:
        outer, inner = (ipaddress.ip_network(name, strict=False) for name in (wide, narrow))
    except ValueError:
        return covers_name(wide, narrow) or host_matches(wide, narrow)
    return inner[0] in outer and inner[-1] in outer


def covers_path(wide: str, narrow: str) -> bool:
    # Two names stand in for `**`, so that a single `*` does not seem to cover it.
    return path_matches(wide, narrow.replace("**", "*/*"))


def covers_command(wide: str, narrow: str) -> bool:
    rest = narrow.removeprefix(wide)
    only_adds = rest != narrow and "|" not in narrow and not rest.startswith(("*", "?", "{"))
    return only_adds or covers_every_command(wide)


def covers_flow(wide: JsonObject, narrow: JsonObject) -> bool:
    server, _, tool = narrow.get("tool", "").rpartition("/")
    return (
        covers_name(wide["secret"], narrow["secret"])
        and wide.get("slot", "any") in ("any", narrow.get("slot"))
        and (
            wide.keys() <= {"secret", "tool", "host", "slot"}
            or wide | {"secret": ""} == narrow | {"secret": ""}
        )
        and ("tool" not in wide or (bool(tool) and tool_matches(wide["tool"], server or "*", tool)))
        and ("host" not in wide or ("host" in narrow and covers_host(wide["host"], narrow["host"])))
    )


def covers_limit(strict: JsonObject, loose: JsonObject) -> bool:
    def scope(limit: JsonObject) -> JsonObject:
        return {key: key in _BOUNDS or value for key, value in limit.items() if value is not None}

    return scope(strict) == scope(loose) and all(
        strict[bound] <= loose[bound] for bound in _BOUNDS if bound in scope(strict)
    )
