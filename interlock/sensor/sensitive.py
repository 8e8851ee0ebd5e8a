"""`sensitive_paths`, for a kernel that cannot match globs and sees only real paths."""

import os
import re
from collections.abc import Sequence

from interlock.calls.paths import is_within, path_matches, resolve_path
from interlock.sensor.loader import layout

MAX_HINTS = 512
_EDGE = 3
_WILDCARD = re.compile(r"\{.*\}|\[.*\]|[*?\\]")


def _hint(kind: int, text: bytes) -> bytes:
    return layout.HINT_KEY.pack(bytes(byte | 0x20 for byte in text.ljust(8, b"\0")), kind)


def hint_for(pattern: str) -> bytes | None:
    """Something that a name in every matching path has: its first 8 bytes, or the 3 at one end."""
    for name in reversed(_WILDCARD.sub("*", pattern).split("/")):
        start, *rest = os.fsencode(name).split(b"*")
        if name in ("", ".", "..") or name.startswith("~") or not name.isascii():
            continue
        if not rest or len(start) >= 8:
            return _hint(layout.HINT_NAME, start[:8])
        if len(rest[-1]) >= _EDGE:
            return _hint(layout.HINT_END, rest[-1][-_EDGE:])
        if len(start) >= _EDGE:
            return _hint(layout.HINT_START, start[:_EDGE])
    return None


class SensitivePaths:
    def __init__(self, patterns: Sequence[str], homes: Sequence[str] = ()) -> None:
        """`~` stands for each of `homes`: under sudo, a server's is not Interlock's."""
        self._patterns = patterns
        self._home = os.path.expanduser("~")
        self._aliases: list[tuple[str, str]] = []
        """Where a pattern's fixed start really leads, and how the pattern spells it."""
        patterns = [resolve_path(pattern) if pattern.startswith("$") else pattern for pattern in patterns]
        real_patterns = list(patterns)
        for pattern in patterns:
            wildcard = _WILDCARD.search(pattern)
            fixed = pattern[: wildcard.start()].rpartition("/")[0] if wildcard else pattern.rstrip("/")
            for home in homes or (self._home,):
                place = resolve_path(fixed, user_home=home)
                # The engine knows only Interlock's own home, and takes `~` for any other.
                spelt = place if home == self._home else fixed
                if place.startswith("/") and (real := os.path.realpath(place)) != spelt:
                    self._aliases.append((real, spelt))
                    real_patterns.append(real + pattern[len(fixed) :])
        hints = set(map(hint_for, real_patterns))
        self.any_path = None in hints or len(hints) > MAX_HINTS
        self.hints = b"" if self.any_path else b"".join(filter(None, hints))

    def spelling(self, path: str) -> str | None:
        """The name under which this real path is sensitive, if it is."""
        aliases = (fixed + path[len(real) :] for real, fixed in self._aliases if is_within(path, real))
        for name in (path, *aliases):
            if any(path_matches(pattern, name, self._home) for pattern in self._patterns):
                return name
        return None
