"""The files that a patch names, in the format of Codex's apply_patch or as a unified diff."""

import re

_HEADER = re.compile(
    r"\n[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\n]+)|\n\+\+\+ (?:b/)?([^\t\n]+)"
)


def is_patch(text: str) -> bool:
    return text[:64].lstrip().startswith("*** Begin Patch")


def patched_files(patch: str) -> list[str]:
    names = ((header[1] or header[2]).strip() for header in _HEADER.finditer("\n" + patch))
    return [name for name in dict.fromkeys(names) if name != "/dev/null"]
