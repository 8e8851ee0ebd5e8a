"""Lay one resolved document over another."""

from msgspec.structs import replace

from interlock.policy.tree import KeyPath, Node


def merge(base: Node, over: Node, path: KeyPath = ()) -> Node:
    """Maps merge, lists append unless they say `replace`, and anything else is replaced."""
    incomplete = base.incomplete or over.incomplete
    if isinstance(base.value, dict) and isinstance(over.value, dict):
        members = dict(base.value)
        for key, child in over.value.items():
            members[key] = merge(members[key], child, (*path, key)) if key in members else child
        return replace(over, value=members, incomplete=incomplete)
    if isinstance(base.value, list) and isinstance(over.value, list) and not over.replaces:
        items = _merge_servers(base.value, over.value) if path == ("servers",) else base.value + over.value
        return replace(over, value=items, incomplete=incomplete)
    return over


def _merge_servers(inherited: list[Node], added: list[Node]) -> list[Node]:
    """An inherited id is amended in place. Given a new `command` or `url` it is replaced whole instead,
    so that credentials meant for one program never go to another."""
    servers = list(inherited)
    positions = {server.value["id"].value: position for position, server in enumerate(inherited)}
    for server in added:
        position = positions.pop(server.value["id"].value, None)
        if position is None:
            servers.append(server)
        elif "command" in server.value or "url" in server.value:
            servers[position] = server
        else:
            servers[position] = merge(servers[position], server, ("servers", position))
    return servers


def with_value(tree: Node | None, path: KeyPath, value: Node) -> Node:
    """A copy of `tree` with `value` at `path`. Raises IndexError for a list item that is not there."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    parent = tree or Node([] if isinstance(step, int) else {}, value.span)
    members = parent.value.copy()
    members[step] = with_value(parent.get(step), rest, value)
    return replace(parent, value=members)
