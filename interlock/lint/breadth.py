"""Tell patterns that match nearly anything by trying them on ordinary text."""

from interlock.calls.hosts import host_matches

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
