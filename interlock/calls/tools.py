"""Patterns that name tools."""

from interlock.calls.globs import glob_escape, name_matcher


def tool_matches(pattern: str, server: str, tool: str) -> bool:
    """`pattern` is TOOL or SERVER/TOOL, each a glob.

    A server cannot pass for another by putting a slash in a tool's name: the first part is always the server.
    """
    server_glob, slash, tool_glob = pattern.partition("/")
    if not slash:
        return name_matcher(pattern)(tool)
    return name_matcher(server_glob)(server) and name_matcher(tool_glob)(tool)


def tool_pattern(server: str, tool: str) -> str:
    """The pattern that matches this tool alone."""
    return f"{glob_escape(server).replace('/', '?')}/{glob_escape(tool)}"
