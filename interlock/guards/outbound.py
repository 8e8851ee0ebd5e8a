"""The operator's rules for calls that are about to run."""

from collections.abc import Mapping, Sequence

from interlock.calls.tools import tool_matches
from interlock.guards.call import Call
from interlock.guards.objection import Objection
from interlock.model.catalog import Catalog
from interlock.model.policy import Policy
from interlock.model.secret import Origin


class OutboundGuards:
    def __init__(self, policy: Policy, catalog: Catalog) -> None:
        self.configure(policy)

    def configure(self, policy: Policy) -> None:
        self._policy = policy

    def protect(self, user_home: str, own_keys: Sequence[str], own_files: Sequence[str]) -> None:
        self._own = (user_home, own_keys, own_files)

    def check(self, call: Call) -> list[Objection]:
        return []

    def passed(self, call: Call) -> None:
        pass

    def saw_result(self, texts: Sequence[str], origin: Origin, *, untrusted: bool) -> None:
        pass

    def argument_kinds(self, server: str, tool: str) -> Mapping[str, str]:
        return {
            name: kind
            for pattern, rules in self._policy.rules.tools.items()
            if tool_matches(pattern, server, tool)
            for name, kind in rules.arguments.items()
        }
