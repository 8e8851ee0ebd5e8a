"""Whether a call stays inside the trust boundary."""

from interlock.calls.reach import Reach
from interlock.model.policy import Tag


def stays_on_the_machine(reach: Reach) -> bool:
    return not reach.destinations and not reach.unchecked and all(command.local for command in reach.commands)


def is_local(tags: frozenset[Tag], reach: Reach) -> bool:
    if Tag.SHELL in tags:
        return bool(reach.commands) and stays_on_the_machine(reach)
    return Tag.LOCAL in tags and Tag.EXTERNAL_SINK not in tags
