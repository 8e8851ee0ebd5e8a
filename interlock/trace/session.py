"""One session as every reader yields it, and what can go wrong on the way."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

from msgspec import Struct

from interlock.model.decision import Decision
from interlock.model.events import Event
from interlock.model.policy import Policy
from interlock.trace.keys import Keyring

Label: TypeAlias = Literal["benign", "malicious", "gap"]
LABELS: dict[str, Label] = {"benign": "benign", "malicious": "malicious", "gap": "gap", "gaps": "gap"}


class Problem(Struct, frozen=True):
    """Something wrong with an input. `message` gives the cause and the fix, and quotes nothing from it."""

    file: str
    line: int
    """0 for the file as a whole."""
    message: str
    incomplete: bool = True
    """Evidence was left out, so a gate cannot pass. False for a mere warning."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}:1" if self.line else self.file

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


Step: TypeAlias = tuple[Event, Decision | None]
"""An event, and in a recording the decision that it got."""


class UnreadableSessionError(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Replayable(Protocol):
    """A session that can be gone through any number of times, and need not be in memory."""

    @property
    def id(self) -> str: ...
    @property
    def label(self) -> Label | None: ...
    @property
    def file(self) -> str: ...
    @property
    def adapt_policy(self) -> Callable[[Policy], Policy] | None: ...
    @property
    def problems(self) -> Sequence[Problem]:
        """Whole only once it has been gone through."""

    def steps(self) -> Iterator[Step]:
        """May raise UnreadableSessionError."""


class RecordedSession(Struct, frozen=True):
    id: str
    label: Label | None
    file: str
    events: list[Event]
    """Event number N is `events[N - 1]`."""
    live: list[Decision] = []
    """For a recording, the decision that each event got."""
    problems: tuple[Problem, ...] = ()
    adapt_policy: Callable[[Policy], Policy] | None = None
    """For a session that brings settings of its own. It must be picklable."""
    size: int = 64 * 1024
    """Roughly how many bytes it holds, for sharing out work."""
    scripted: bool = False
    """A scenario, which is played as if on this machine."""

    def load(self, keyring: Keyring) -> "RecordedSession":
        return self

    def steps(self) -> Iterator[Step]:
        return zip_longest(self.events, self.live)

    def __repr__(self) -> str:
        return f"RecordedSession(file={self.file!r}, events={len(self.events)})"


class PendingSession(Protocol):
    """A session that is cheap to find and to pickle. Parsing and unsealing wait for the worker."""

    @property
    def size(self) -> int: ...

    def load(self, keyring: Keyring) -> RecordedSession | Problem: ...


def label_from_folder(path: Path) -> Label | None:
    """The label that the nearest folder named `benign`, `malicious` or `gaps` supplies."""
    for folder in path.absolute().parents:
        if folder.name == "..":
            return label_from_folder(path.resolve())
        if folder.name in ("benign", "malicious", "gaps"):
            return LABELS[folder.name]
    return None
