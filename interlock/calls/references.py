"""Bytes that a call names and does not hold: files, variables, and what a command prints or pushes."""

import posixpath
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal, Protocol, TypeAlias

from msgspec import Struct

from interlock.calls.filters import Filter
from interlock.calls.globs import whole_matcher
from interlock.calls.paths import touches
from interlock.calls.reach import PathUse

OUTPUT_KIND = "printed-credential"
"""The kind of secret that stands for what a command such as `gh auth token` would print."""


class MachineView(Protocol):
    """What a command would find when it runs. Whatever is asked of it travels on the event."""

    @property
    def environment(self) -> Mapping[str, str]: ...

    def read(self, use: PathUse) -> bytes | None:
        """One small file, or None."""


class Push(Struct, frozen=True):
    """What git would hand over, after the earlier parts of the same command have run."""

    folder: str
    remote: str = ""
    """A name or a URL. Empty for the branch's own."""
    revisions: tuple[str, ...] = ()
    """They may hold `*`, and an empty one stands for whatever a bare `git push` sends."""
    from_scratch: bool = False
    """The receiver is not known to have anything."""
    snapshot: bool = False
    """Only the revisions' files go, and not their history."""
    commits: bool = False
    """The index goes too, with the files in `added`."""
    added: tuple[tuple[str, Literal["tracked", "unignored", "all"]], ...] = ()
    """Paths or wildcards that are staged first, and which of the files there. After `!`, one is left out."""
    replaced: frozenset[str] = frozenset()
    """The files that it has emptied or removed."""
    ignore_lines: tuple[tuple[str, str], ...] = ()
    """The `.gitignore` files that the command writes, with the text."""
    written: tuple[tuple[str, "Sources"], ...] = ()
    """The other files that it writes, with what it fills them from."""


class Reference(Struct, frozen=True):
    kind: Literal["file", "variable", "environment", "output", "push"]
    name: str
    """As a finding says it."""
    use: PathUse | None = None
    """The file, or the one that a variable was sourced from."""
    value: str | None = None
    """Of a variable or the environment, once it is known."""
    filters: tuple[Filter, ...] = ()
    """Only what passes these goes."""
    excluded: tuple[str, ...] = ()
    included: tuple[str, ...] = ()
    """Regexes for whole paths. A file that is included goes even if it is excluded."""
    packed_by: Literal["", "npm"] = ""
    """A program that chooses among a folder's files by rules that it keeps there."""
    follows_links: bool = True
    """Those inside a folder. The path that is named is always followed."""
    copied: bool = False
    """It was last written by a program such as cp, which keeps a folder's layout."""
    enciphered: bool = False
    hosts: tuple[str, ...] = ()
    """Whose credential a command's output is."""
    push: Push | None = None

    def __repr__(self) -> str:
        return f"Reference({self.kind!r})"

    @property
    def file(self) -> PathUse | None:
        return self.use if self.kind == "file" else None

    def covers(self, path: str) -> bool:
        """Whether the file at `path` is among those that it stands for."""
        return self.file is not None and touches(self.file, path) and not self.leaves_out(path)

    def leaves_out(self, path: str) -> bool:
        return _any_of(self.excluded)(path) and not _any_of(self.included)(path)


Sources: TypeAlias = tuple[Reference, ...]


class Send(Struct, frozen=True):
    """One run of a network program, or one call of a sending tool, that is given something by reference."""

    line: str
    """The command as it would stand with each value typed in its place. It must never be shown."""
    typed: Sources = ()
    """The references whose values are in `line`."""
    attached: Sources = ()
    """Those that go as data."""

    def __repr__(self) -> str:
        return "Send(...)"


def file_reference(use: PathUse) -> Reference:
    return Reference("file", use.raw if use.pattern else posixpath.normpath(use.raw), use)


@lru_cache(256)
def _any_of(regexes: tuple[str, ...]) -> Callable[[str], bool]:
    return whole_matcher("|".join(f"(?:{regex})" for regex in regexes)) if regexes else lambda path: False
