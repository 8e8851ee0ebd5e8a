"""Facts about this machine that the engine cannot look up itself."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from interlock.engine.engine import Engine
from interlock.model.events import McpMessage
from interlock.model.policy import Policy
from interlock.policy.loader import LoadedPolicy
from interlock.system.accounts import account_of, default_user
from interlock.system.home import home, keys_folder
from interlock.trace.keys import KEY_VARIABLE

MAX_PATH_LENGTH = 4096
# Relative, so that they match under any project and under the user's home.
HOOK_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".copilot/hooks/interlock.json",
    ".cursor/hooks.json",
    ".gemini/settings.json",
)


def with_facts(engine: Engine, event: McpMessage) -> McpMessage:
    """A call, with where its paths lead and what it sends by reference."""
    paths = engine.paths_named(event)
    if paths and (resolved := real_paths(paths)):
        event = replace(event, real_paths=resolved)
    if engine.may_send_by_reference():
        from interlock.session.attachments import with_attachments

        return with_attachments(engine, event)
    return replace(event, variables={}) if event.variables else event


def real_paths(paths: Iterable[str]) -> dict[str, str]:
    """Where each absolute path leads, for those behind a symlink."""
    resolved = {}
    for path in dict.fromkeys(paths):
        if path.startswith("/") and len(path) <= MAX_PATH_LENGTH:
            try:
                real = _resolve(path)
            except (OSError, ValueError):
                continue
            if real != path:
                resolved[path] = real
    return resolved


def _resolve(path: str) -> str:
    if sys.platform == "linux":
        # The kernel resolves a path that exists several times faster than `realpath`, and opens nothing.
        try:
            handle = os.open(path, os.O_PATH | os.O_CLOEXEC)
            try:
                return os.readlink(f"/proc/self/fd/{handle}")
            finally:
                os.close(handle)
        except OSError:
            pass
    return os.path.realpath(path)


def user_home(policy: Policy) -> str:
    """What `~` is to the servers. Under sudo, that is not root's home."""
    user = default_user(policy)
    return account_of(user).pw_dir if user else os.path.expanduser("~")


def own_keys() -> tuple[str, ...]:
    return _spellings(filter(None, [keys_folder(), os.environ.get(KEY_VARIABLE)]))


def own_files(loaded: LoadedPolicy) -> tuple[str, ...]:
    audit_log = [loaded.policy.audit.path] if loaded.policy.audit.path else []
    return (*_spellings([home(), *loaded.files, *audit_log]), *HOOK_SETTINGS)


def _spellings(paths: Iterable[Path | str]) -> tuple[str, ...]:
    both = (spell(path) for path in paths for spell in (os.path.abspath, os.path.realpath))
    return tuple(dict.fromkeys(both))
