"""What every worker is told."""

from msgspec import Struct

from interlock.model.policy import Policy
from interlock.trace.keys import Keyring


class Seed(Struct, frozen=True):
    """A file that every session starts out having read."""

    path: str
    content: bytes

    def __repr__(self) -> str:
        return f"Seed({self.path!r})"


class Job(Struct, frozen=True):
    policy: Policy
    keyring: Keyring
    fingerprint_key: bytes
    """For plain traces. A recording brings its own."""
    swept: tuple[Policy, ...] = ()
    against: Policy | None = None
    seeds: tuple[Seed, ...] = ()
    as_recorded: bool = False
    """A recording's own policy and reloads replace `policy`."""

    def __repr__(self) -> str:
        # Dask logs a task's arguments, and a policy may hold credentials.
        return "Job()"
