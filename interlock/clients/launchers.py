"""Make each command-line client start inside the enclosure, without touching the client's own files.

A launcher has the client's name. Each time, it finds the real one on PATH and runs it under `interlock exec`,
so an update changes nothing. One line in each shell's start-up files reads a script that puts the launchers
first on PATH. The script also gives each a function, since version managers reorder PATH later.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from interlock.clients.change import Change, rewind
from interlock.clients.document import read_file
from interlock.clients.entries import WrapTarget
from interlock.clients.known import START_SCRIPT, Client, folder_in
from interlock.system.home import home

SHELL = "shell"
"""In a backup, what stands for the client."""
_FISH_SCRIPT = "interlock-start.fish"
_MARK = "  # Added by interlock init"
_OUR_LINE = re.compile(rb"^.*" + _MARK.encode() + rb"[ \t\r]*(?:\n|\Z)", re.MULTILINE)
_HEADING = "# Written by `interlock init`. `interlock unwrap` removes it."

_LAUNCHER = """#!/bin/sh
{heading}
set -f
_old=$IFS IFS=: _real= _rest=
for _folder in $PATH; do
  [ -e "$_folder/{start}" ] && continue
  _rest=${{_rest:+$_rest:}}$_folder
  [ -z "$_real" ] && [ -f "$_folder/{name}" ] && [ -x "$_folder/{name}" ] && _real=$_folder/{name}
done
IFS=$_old PATH=$_rest
if [ -z "$_real" ]; then
  echo "interlock: {name} is not on PATH." >&2
  exit 127
fi
if [ ! -x {program} ]; then
  printf 'interlock: %s is gone. Run interlock init again. Unguarded, it is %s.\\n' {program} "$_real" >&2
  exit 127
fi
{own}{variables}exec {command} -- "$_real" "$@"
"""
# Codex runs its tools in a background server that its terminals share, and hangs when that is out of reach.
# Only a version that has made this folder knows the option.
_OWN_STEPS = {
    "codex": """case " $* " in
  " queue "* | " agents "* | " remote-control "* | *" --remote"* | *" --no-daemon "*) ;;
  *) [ -d "${CODEX_HOME:-$HOME/.codex}/app-server-control" ] && set -- --no-daemon "$@" ;;
esac
"""
}
_POSIX = """{heading}
case $PATH in {folder}:*) ;; *) export PATH={folder}":$PATH" ;; esac
if [ -n "${{BASH_VERSION-}}${{ZSH_VERSION-}}" ]; then
{functions}fi
"""
_FISH = """{heading}
test "$PATH[1]" = {folder}; or set -gx PATH {folder} $PATH
{functions}"""


def launchers_folder() -> Path:
    return home() / "launchers"


def _fish_quoted(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def _launcher(client: Client, target: WrapTarget) -> str:
    return _LAUNCHER.format(
        heading=_HEADING,
        start=START_SCRIPT,
        name=client.program,
        own=_OWN_STEPS.get(client.id, ""),
        program=shlex.quote(target.program[0]),
        variables="" if target.home_is_default else f"export INTERLOCK_HOME={shlex.quote(target.home)}\n",
        command=shlex.join([*target.program, "exec", "--scope", target.scope, "--policy", target.policy]),
    )


def _start_scripts(names: Sequence[str]) -> dict[str, str]:
    """A function of the user's own is left alone. After `unwrap`, ours finds the real client."""
    posix, fish = shlex.quote(str(launchers_folder())), _fish_quoted(str(launchers_folder()))
    for_posix = for_fish = ""
    for name in names:
        # Quoted for `eval`, or a plain sh would stumble over it.
        function = shlex.quote(f'function {name} {{ PATH={posix}":$PATH" command {name} "$@"; }}')
        for_posix += f"  typeset -f {name} >/dev/null || eval {function}\n"
        for_fish += (
            f"functions -q {name}; or function {name}; set -lx PATH {fish} $PATH; command {name} $argv; end\n"
        )
    return {
        START_SCRIPT: _POSIX.format(heading=_HEADING, folder=posix, functions=for_posix),
        _FISH_SCRIPT: _FISH.format(heading=_HEADING, folder=fish, functions=for_fish),
    }


def startup_files() -> dict[str, list[Path]]:
    """Of each shell that is installed. The first is the one that a terminal's shell reads."""
    user = Path.home()
    profiles = (user / name for name in (".bash_profile", ".bash_login"))
    zsh = folder_in("ZDOTDIR", user)
    files = {
        "bash": [user / ".bashrc", next(filter(os.path.exists, profiles), user / ".profile")],
        "zsh": [zsh / ".zshrc", zsh / ".zshenv"],
        "fish": [folder_in("XDG_CONFIG_HOME", user / ".config") / "fish" / "config.fish"],
    }
    return {shell: paths for shell, paths in files.items() if shutil.which(shell) or shell == login_shell()}


def login_shell() -> str:
    return os.path.basename(os.environ.get("SHELL", ""))


def _line_for(shell: str) -> bytes:
    if shell == "fish":
        script = _fish_quoted(str(launchers_folder() / _FISH_SCRIPT))
        return os.fsencode(f"if test -r {script}; source {script}; end{_MARK}\n")
    script = shlex.quote(str(launchers_folder() / START_SCRIPT))
    return os.fsencode(f"if [ -r {script} ]; then . {script}; fi{_MARK}\n")


def reads_start_script(shell: str, path: Path) -> bool:
    return _line_for(shell).rstrip() in map(bytes.strip, (read_file(path) or b"").splitlines())


def launcher_changes(clients: Sequence[Client], target: WrapTarget) -> Iterator[Change]:
    """For the files that are Interlock's own."""
    for name, text in _start_scripts([client.program for client in clients]).items():
        yield from _rewritten(launchers_folder() / name, text, "(puts this folder first on PATH)")
    for client in clients:
        text = _launcher(client, target)
        yield from _rewritten(launchers_folder() / client.program, text, text.splitlines()[-1])


def _rewritten(path: Path, text: str, shown: str) -> Iterator[Change]:
    if (before := read_file(path)) != os.fsencode(text):
        yield Change(path, before, os.fsencode(text), lines=(f"+{shown}",), mode=0o700)


def startup_change(shell: str, path: Path) -> Change | None:
    if reads_start_script(shell, path):
        return None
    before, line = read_file(path), _line_for(shell)
    kept = _OUR_LINE.sub(b"", before or b"")
    after = kept + b"\n" * (kept[-1:] not in (b"", b"\n")) + line
    return Change(path, before, after, lines=(*_removed(before), f"+{os.fsdecode(line).rstrip()}"))


def startup_restoration(path: Path) -> Change | None:
    current = read_file(path)
    content, pristine = rewind(path, current)
    if content is not None and not pristine:
        content = _OUR_LINE.sub(b"", content)
    return None if content == current else Change(path, current, content, lines=_removed(current))


def _removed(content: bytes | None) -> tuple[str, ...]:
    return tuple(f"-{os.fsdecode(line).rstrip()}" for line in _OUR_LINE.findall(content or b""))


def launcher_removals() -> Iterator[Change]:
    for path in sorted(launchers_folder().glob("*")):
        if path.is_file() and _HEADING.encode() in (content := read_file(path) or b""):
            yield Change(path, content, None, made_folders=1)


def launched_by(client: Client) -> list[str]:
    """The command that its launcher runs. Empty if it has none."""
    path = launchers_folder() / client.program
    if not (os.access(path, os.X_OK) and (launchers_folder() / START_SCRIPT).exists()):
        return []
    return shlex.split(os.fsdecode(read_file(path) or b"").rpartition("\nexec ")[2])


def alias_round(client: Client) -> Path | None:
    """A start-up file that makes the client's name an alias for a path, and so passes the launcher by."""
    alias = re.compile(rf"""^\s*alias\s+{client.program}[= ]['"]?[^\s'"]*/""".encode(), re.MULTILINE)
    files = [*(path for paths in startup_files().values() for path in paths), Path.home() / ".bash_aliases"]
    return next((path for path in files if alias.search(read_file(path) or b"")), None)
