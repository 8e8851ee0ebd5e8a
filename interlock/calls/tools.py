"""Patterns that name tools."""

from interlock.calls.globs import glob_escape, name_matcher


def tool_matches(pattern: str, server: str, tool: str) -> bool:
    """`pattern` is TOOL or SERVER/TOOL, each a glob.

    A server cannot pass for another by putting a slash in a tool's name: the first part is always the server,
    or the first two where its id has a slash, as a pod's NAMESPACE/NAME does.
    """
    *server_globs, tool_glob = pattern.split("/", server.count("/") + 1)
    if not server_globs:
        return name_matcher(pattern)(tool)
    return name_matcher("/".join(server_globs))(server) and name_matcher(tool_glob)(tool)


def tool_pattern(server: str, tool: str) -> str:
    """The pattern that matches this tool alone."""
    return f"{glob_escape(server)}/{glob_escape(tool)}"
