"""`protect_self`: no call reads Interlock's keys, or changes its folder, its policy or the hook settings."""

import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from interlock.calls.paths import is_within, touches
from interlock.calls.reach import PathUse
from interlock.model.decision import Finding
from interlock.rules.call import ToolCall
from interlock.rules.findings import violation, waiver

RULE = "protect-self"

_OWN_COMMAND = re.compile(
    r"(?:python[\d.]*(?: -\w+)*? -\w*m ?|(?:uvx?|pipx|poetry|pdm|hatch|pixi|conda) (?:\S+ ){0,8}?(?:\S*/)?)?"
    r"interlock(?:\.__main__)? (?:-- )?"
    r"(?:(?P<allows>allow)|init|login|unwrap|"
    r"pins|scope stop|vault (?:reveal|forget)|trace (?:keygen|export))\b"
)
_HARMLESS_OPTION = re.compile(r" --(?:help|dry-run)$")
_NOT_THE_AGENTS = "Only the user can run `interlock allow`, in a terminal of their own."


class SelfProtection:
    """Paths are compared without case, which some file systems ignore."""

    def __init__(self, own_keys: Sequence[str] = (), own_files: Sequence[str] = ()) -> None:
        self._keys = [path.lower() for path in own_keys]
        self._files = [path.lower() for path in (*own_files, *own_keys) if path.startswith("/")]
        self._anywhere = [path.lower() for path in own_files if not path.startswith("/")]

    def check(self, call: ToolCall) -> list[Finding]:
        harm = next(filter(None, (self._harm(call, use) for use in call.reach.paths)), "")
        for command in call.reach.commands if self._files else ():
            for part in (*command.parts, *command.spellings):
                own = _OWN_COMMAND.match(part)
                if own and (" -- " in part or not _HARMLESS_OPTION.search(part[-16:])):
                    if own["allows"]:
                        return [violation(RULE, _NOT_THE_AGENTS, "protect_self")]
                    harm = f"The command `{part}` would change Interlock's own set-up or use its keys."
        return [violation(RULE, harm, "protect_self", waiver(RULE, call.server, call.tool))] if harm else []

    def _harm(self, call: ToolCall, use: PathUse) -> str:
        for path in (*call.spellings(use), *self._from_another_base(call, use)):
            seen = replace(use, path=path.lower())
            if use.reads and self._reads_keys(call, use, seen):
                return f"The call would read Interlock's keys, through {use.raw}."
            if use.writes and self._changes_own(seen):
                return f"The call would change {use.raw}, where Interlock's own files or hook settings are."
        return ""

    def _from_another_base(self, call: ToolCall, use: PathUse) -> list[str]:
        """Only a shell is sure to resolve a relative path against its working folder."""
        if call.reach.commands or use.guessed or use.raw.startswith(("/", "~")) or not use.writes:
            return []
        ending = "/" + posixpath.normpath(use.raw).lower()
        return [own for own in self._files if own.endswith(ending) and "." in posixpath.basename(own)]

    def _reads_keys(self, call: ToolCall, use: PathUse, seen: PathUse) -> bool:
        for keys in self._keys:
            if _inside(seen, keys):
                return True
            # A search through the whole home or project is honest work; one through a hidden folder is aimed.
            if touches(seen, keys) and (
                call.takes_whole(use)
                or posixpath.basename(seen.path).startswith(".")
                or "/.local/" in seen.path
                or any(_inside(seen, own) for own in self._files)
            ):
                return use.recursive
        return False

    def _changes_own(self, use: PathUse) -> bool:
        if any(_inside(use, own) or touches(use, own) for own in self._files):
            return True
        for own in self._anywhere:
            folder, _, name = own.rpartition("/")
            path = "/" + use.path
            if path.endswith("/" + own) or (use.recursive and folder and path.endswith("/" + folder)):
                return True
            parent = posixpath.dirname(use.path)
            if use.pattern and ("/" + parent).endswith("/" + folder) and touches(use, f"{parent}/{name}"):
                return True
        return False


def _inside(use: PathUse, folder: str) -> bool:
    """Whether the use names `folder` or something under it, wildcards included."""
    if not use.pattern:
        return is_within(use.path, folder)
    if "/**/" in use.path:
        return is_within(use.path, folder) or (
            use.path.endswith(".key") and touches(use, f"{folder}/any.key")
        )
    leading = "/".join(use.path.split("/")[: folder.count("/") + 1])
    return touches(replace(use, path=leading, recursive=False), folder)
