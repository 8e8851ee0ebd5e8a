"""What a proxy, hook or sensor needs from the engine."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, TypeAlias

from interlock.model.decision import Decision, Notice
from interlock.model.events import Event
from interlock.model.policy import Policy
from interlock.model.secret import Secret

TaintWatcher: TypeAlias = Callable[[Sequence[Secret]], Awaitable[None] | None]
"""Gives None if it has taken the secrets already, which spares a task and several turns of the loop."""


def not_handed_over(error: BaseException) -> Notice:
    return Notice("sensor", f"New secrets could not be handed to the sensor ({type(error).__name__}).")


class Gate(Protocol):
    """One engine with its trace, its audit log and its scope."""

    @property
    def id(self) -> str:
        """The session's id, which also names its trace."""

    @property
    def policy(self) -> Policy:
        """The policy in force, which a reload may replace."""

    async def decide(self, event: Event) -> Decision:
        """Stamp the time and outside facts on `event`, then judge, record and audit it.

        Events are judged in the order of the calls. A failure comes back as an UNCHECKED finding.
        """

    async def scrub(self, text: str) -> str:
        """`text` with every form and piece of a secret masked."""

    async def notify(self, notice: Notice) -> None:
        """Tell the operator and the audit log, after scrubbing."""

    async def watch_taint(self, watcher: TaintWatcher) -> None:
        """Await `watcher` on the secrets held now, and on new ones before their decision returns."""

    async def close(self) -> None: ...
