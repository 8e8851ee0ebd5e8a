"""Which rules a scope runs under, and who may join it.

The policy that started the scope leads: when it is edited, the scope follows. Any other policy must say the
same, apart from how things run and which servers it lists.
"""

import os
from collections.abc import Callable

from msgspec.structs import replace

from interlock.live import facts
from interlock.live.scope.dial import RefusedError
from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy, Server, policy_digest
from interlock.policy.discovery import find_policy
from interlock.policy.loader import LoadedPolicy, load_policy
from interlock.system.home import user_policy_path
from interlock.system.stamp import stamp

MAX_POLICIES = 256
NOT_RULES = ("servers", "transport", "block_response", "audit", "metrics", "alerts", "sensor", "scope")
_RULES = tuple(key for key in Policy.__struct_fields__ if key not in NOT_RULES)


def _server_rules(server: Server) -> Server:
    return Server(server.id, provides_tags=server.provides_tags, profile=server.profile, hosts=server.hosts)


class _Watched:
    """One --policy, as it was when last valid."""

    def __init__(self, source: str, loaded: LoadedPolicy) -> None:
        self.source = source
        self._stamps: list[tuple[int, ...]] = []
        self._take(loaded)

    def refresh(self) -> bool:
        """Whether it changed. Raises once for each edit that leaves it invalid."""
        stamps = list(map(stamp, self._paths))
        if stamps == self._stamps:
            return False
        self._stamps, before = stamps, self.loaded
        self._take(load_source(self.source))
        return (self.loaded.policy, self.loaded.files) != (before.policy, before.files)

    def _take(self, loaded: LoadedPolicy) -> None:
        self.loaded = loaded
        self.own_files = facts.own_files(loaded)
        self._paths = [self.source or str(user_policy_path()), *map(str, loaded.files)]


def load_source(source: str) -> LoadedPolicy:
    return load_policy(find_policy(source or None, use_cwd=False))


class Rulebook:
    def __init__(self, scope: str, source: str, loaded: LoadedPolicy, tell: Callable[[Notice], None]) -> None:
        self._scope = scope
        self._tell = tell
        self._leader = _Watched(source, loaded)
        self._followers: dict[str, _Watched] = {}
        self._admitted: dict[str, _Watched] = {}
        self._compose()

    @property
    def loaded(self) -> LoadedPolicy:
        return self._leader.loaded

    def admit(self, source: str | None) -> None:
        """Bring `policy` and `own_files` up to date, for a caller with this --policy if there is one."""
        if self._refresh(self._leader):
            digest = policy_digest(self.loaded.policy)[:19]
            self._tell(
                Notice("reload", f"The scope {self._scope!r} now follows the edited policy ({digest}).")
            )
            self._compose()
        if source is None or source == self._leader.source or self._leads(source):
            return
        follower = self._followers.get(source)
        if follower is None:
            if len(self._followers) >= MAX_POLICIES:
                raise RefusedError(f"The scope {self._scope!r} has met its limit of {MAX_POLICIES} policies.")
            follower = self._followers[source] = _Watched(source, load_source(source))
        changed = self._refresh(follower)
        self._check(follower)
        if changed or source not in self._admitted:
            self._admitted[source] = follower
            self._compose()

    def _leads(self, source: str) -> bool:
        ours, theirs = (name or str(user_policy_path()) for name in (self._leader.source, source))
        return os.path.isabs(theirs) and os.path.realpath(ours) == os.path.realpath(theirs)

    def _refresh(self, watched: _Watched) -> bool:
        try:
            return watched.refresh()
        except InterlockError as error:
            self._tell(Notice("reload-failed", f"The old policy stays in force. {error}"))
            return False

    def _check(self, follower: _Watched) -> None:
        policy = follower.loaded.policy
        keys = [key for key in _RULES if getattr(policy, key) != getattr(self.policy, key)]
        others = (self._leader, *(other for other in self._admitted.values() if other is not follower))
        known = {server.id: server for other in reversed(others) for server in other.loaded.policy.servers}
        keys += [
            f"the tags of the server {server.id}"
            for server in policy.servers
            if _server_rules(known.get(server.id, server)) != _server_rules(server)
        ]
        if keys:
            self._admitted.pop(follower.source, None)
            raise RefusedError(
                f"The scope {self._scope!r} runs under the policy {self.loaded.name}, and "
                f"{follower.loaded.name} has different rules ({', '.join(keys)}).",
                f"Use the same policy or another --scope, or run `interlock scope stop {self._scope}` first.",
            )

    def _compose(self) -> None:
        policy = self.loaded.policy
        servers = {server.id: server for server in policy.servers}
        for follower in self._admitted.values():
            for server in follower.loaded.policy.servers:
                servers.setdefault(server.id, _server_rules(server))
        self.policy = replace(policy, servers=tuple(servers.values()))
        everyone = (self._leader, *self._admitted.values())
        self.own_files = tuple(dict.fromkeys(path for watched in everyone for path in watched.own_files))
