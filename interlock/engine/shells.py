"""What earlier commands may have left in a server's shell: variables, a folder, and enciphered files.

The commands themselves are kept, and followed again before a later one that depends on them.
"""

from collections.abc import Sequence

from interlock.calls.reach import Command, Copy
from interlock.engine.capped import CappedMap

MAX_COMMANDS = 1024
_ALL = "*"


class Shell:
    def __init__(self) -> None:
        self.cwd = ""
        self._commands: CappedMap[tuple[str, str], Command] = CappedMap(MAX_COMMANDS)
        self._enciphered: CappedMap[str, None] = CappedMap(MAX_COMMANDS)

    def ran(self, command: Command, copies: Sequence[Copy]) -> None:
        use = command.shell
        self.cwd = use.ends_in or self.cwd
        made = [copy.target for copy in use.enciphers]
        made += [copy.target for copy in copies if self._is_enciphered(copy.source)]
        if use.sets or made or not use.replaces.isdisjoint(self._enciphered):
            self._commands.pop((command.line, use.cwd), None)
            self._commands.put((command.line, use.cwd), command)
        for path in made:
            self._enciphered.put(path, None)

    def before(self, variables: frozenset[str]) -> list[Command]:
        """In order, the commands that set these variables or had to do with an enciphered file."""
        needed, found = set(variables), []
        for command in reversed(self._commands.values()):
            use = command.shell
            sets_one = needed and use.sets and (_ALL in needed | use.sets or not needed.isdisjoint(use.sets))
            if sets_one or (self._enciphered and (use.enciphers or use.replaces or not use.sets)):
                found.append(command)
                needed |= use.reads
        return found[::-1]

    def _is_enciphered(self, path: str) -> bool:
        return any(one == path or one.startswith(path + "/") for one in self._enciphered)
