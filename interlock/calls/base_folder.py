"""The folder against which a server resolves relative paths."""

from collections.abc import Sequence
from functools import lru_cache

from interlock.calls.paths import resolve_path

_FILESYSTEM_SERVER = "server-filesystem"


@lru_cache(256)
def base_folder(command: tuple[str, ...], cwd: str, user_home: str) -> str:
    """The reference filesystem server uses the first folder that it was given; others use their own."""
    folders = _after_filesystem_server(command)
    return resolve_path(folders[0], cwd, user_home) if folders else cwd


def _after_filesystem_server(command: Sequence[str]) -> list[str]:
    for index, word in enumerate(command):
        if _FILESYSTEM_SERVER in word:
            return [later for later in command[index + 1 :] if not later.startswith("-")]
    return []
