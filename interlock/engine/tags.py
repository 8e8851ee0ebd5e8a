"""Which tags a tool has.

The first of these that speaks of the tool decides: the most specific `tool_tags` entry, the server's profile,
the server's `provides_tags`. They are not added up, so that a narrow entry can take back a broad `local`.
"""

from collections.abc import Iterable, Mapping

from interlock.calls.globs import tool_matches
from interlock.model.capped import CappedMap
from interlock.model.catalog import Catalog
from interlock.model.policy import Policy, Tag

MAX_CACHED_TOOLS = 4096
SENSITIVE_TAGS = frozenset({Tag.SENSITIVE_SOURCE, Tag.CONFIDENTIAL})


def _specificity(pattern: str) -> tuple[bool, int]:
    tool = pattern.rpartition("/")[2]
    return not set(tool) & set("*?["), len(pattern) - pattern.count("*")


def _most_specific(entries: Mapping[str, Iterable[str]], server: str, tool: str) -> frozenset[Tag] | None:
    matching = [pattern for pattern in reversed(list(entries)) if tool_matches(pattern, server, tool)]
    return frozenset(map(Tag, entries[max(matching, key=_specificity)])) if matching else None


class Tags:
    def __init__(self, policy: Policy, catalog: Catalog, built_in_profiles: Mapping[str, str]) -> None:
        self._entries = policy.tool_tags
        self._catalog = catalog
        self._provided = {server.id: frozenset(server.provides_tags) for server in policy.servers}
        self._profiles = {
            **built_in_profiles,
            **policy.profiles,
            **{server.id: server.profile for server in policy.servers if server.profile},
        }
        self._cache: CappedMap[tuple[str, str], frozenset[Tag]] = CappedMap(MAX_CACHED_TOOLS)

    def of(self, server: str, tool: str) -> frozenset[Tag]:
        tags = self._cache.get((server, tool))
        if tags is None:
            tags = self._resolve(server, tool)
            self._cache.put((server, tool), tags)
        return tags

    def is_declared_untrusted(self, server: str, tool: str) -> bool:
        """Whether the policy itself says so, and not just a profile."""
        if Tag.UNTRUSTED not in self.of(server, tool):
            return False
        return server not in self._profiles or _most_specific(self._entries, server, tool) is not None

    def _resolve(self, server: str, tool: str) -> frozenset[Tag]:
        tags = _most_specific(self._entries, server, tool)
        if tags is None and server in self._profiles:
            profile = self._catalog.document(f"profiles/{self._profiles[server]}")
            tags = _most_specific(profile["tool_tags"], server, tool)
        return self._provided.get(server, frozenset()) if tags is None else tags


def is_untrusted(tags: frozenset[Tag], policy: Policy) -> bool:
    return Tag.UNTRUSTED in tags or (
        policy.untrusted_origins.tool_results and tags.isdisjoint(SENSITIVE_TAGS)
    )
