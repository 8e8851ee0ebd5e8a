"""What makes a merged policy invalid that no schema of a single file can see."""

from collections.abc import Iterator

from interlock.policy.catalog import profile_names
from interlock.policy.environment import misspelt_variables
from interlock.policy.schema import schema_at
from interlock.policy.tree import Node, PolicyFault, dotted, invalid, listing, quoted, suggestion

MAX_QUANTITY = 2**53
MIN_KEY_LENGTH = 32
STORE_SCHEMES = ("redis://", "rediss://")
SHORT_KEY = (
    f"scope.key is shorter than {MIN_KEY_LENGTH} characters.",
    "Make one with `openssl rand -hex 32`.",
)
NOT_A_STORE = (
    "scope.store is not the URL of a Redis or Valkey server.",
    "Write redis://HOST:PORT, or rediss:// for TLS. Percent-encode any sign in a password.",
)
_ALERT_NEEDS = {"webhook": ["url"], "slack": ["url"], "pagerduty": ["routing_key"], "ocsf": ["url", "path"]}


def broken_constraints(tree: Node) -> Iterator[PolicyFault]:
    yield from _servers(tree)
    yield from _values(tree)
    yield from _scope(tree)
    for node, is_sure, message, fix in misspelt_variables(tree):
        if is_sure:
            yield invalid("variable-syntax", node.span, message, fix)
    for flow in tree.each("allow_flows"):
        yield from _needs_one(flow, "This flow", ["tool", "host"])
    for target in tree.each("alerts", "targets"):
        kind = target.value["type"].value
        yield from _needs_one(target, f"This {kind} target", _ALERT_NEEDS[kind])


def _needs_one(entry: Node, name: str, keys: list[str]) -> Iterator[PolicyFault]:
    if not entry.incomplete and not any(key in entry.value for key in keys):
        fix = "Add one of them." if len(keys) > 1 else "Add it."
        yield invalid("missing-key", entry.span, f"{name} needs {listing(keys)}.", fix)


def _servers(tree: Node) -> Iterator[PolicyFault]:
    seen: dict[str, Node] = {}
    for server in tree.each("servers"):
        identifier = server.value["id"]
        name = f"The server {quoted(identifier.value)}"
        if identifier.value in seen:
            message = f"{name} is a duplicate of the one on line {seen[identifier.value].span.line}."
            yield invalid("duplicate-server", identifier.span, message, "Give each server an id of its own.")
        seen.setdefault(identifier.value, identifier)
        yield from _needs_one(server, name, ["command", "url"])
        if "command" in server.value and "url" in server.value:
            message = f"{name} has both `command` and `url`."
            yield invalid("invalid-value", server.value["url"].label, message, "Keep one of them.")


def _scope(tree: Node) -> Iterator[PolicyFault]:
    """What a variable holds is checked when it is used."""
    store, key = tree.get("scope", "store"), tree.get("scope", "key")
    if store and not key:
        fix = 'Add `key: "${FLEET_KEY}"`, and give every replica the same long random value.'
        yield invalid("missing-key", store.label, "scope.store needs scope.key, to seal what is stored.", fix)
    if store and "$" not in store.value and not store.value.strip().lower().startswith(STORE_SCHEMES):
        yield invalid("invalid-value", store.span, *NOT_A_STORE)
    if key and "$" not in key.value and len(key.value.strip()) < MIN_KEY_LENGTH:
        yield invalid("invalid-value", key.span, *SHORT_KEY)


def _values(tree: Node) -> Iterator[PolicyFault]:
    for path, node in tree.walk():
        kind = None if node.span.source.preset else schema_at(path).get("x-kind")
        if kind == "regex":
            yield from _regex(node)
        elif kind == "profile" and node.value not in profile_names():
            message = f"There is no profile {quoted(node.value)}."
            yield invalid("invalid-value", node.span, message, suggestion(node.value, profile_names()))
        elif kind in ("duration", "size") and not 0 < node.value < MAX_QUANTITY:
            problem = "is too large" if node.value else "must be more than zero"
            message = f"{quoted(dotted(path))} {problem}."
            yield invalid("invalid-value", node.span, message, "Remove the key to get the default.")


def _regex(node: Node) -> Iterator[PolicyFault]:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(node.value, options)
    except re2.error as error:
        reason, _, part = error.args[0].decode(errors="replace").partition(": ")
        if part.startswith(("(?=", "(?!", "(?<")) or (part[:1] == "\\" and part[1:].isdigit()):
            fix = "Rewrite it without look-around or back-references, which RE2 lacks."
        elif node.value.startswith("*") or part.startswith(("**", "??")):
            fix = "This is a regular expression, not a glob: write `.*` for any text."
        else:
            fix = "Correct it, and put `\\` before a character that should stand for itself."
        yield invalid("invalid-pattern", node.span, f"Not a valid regular expression: {reason}.", fix)
