"""What the inside sees in place of some files. Everything else is the host's own, read and written as usual.

A cover is a file in memory, mounted over a path in the enclosure's mount namespace alone. The covers are kept
in a folder that is itself covered, so the inside reaches each only at the path that it covers.
"""

import contextlib
import glob
import itertools
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from interlock.enclosure.namespaces import Namespaces
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import LoadedPolicy
from interlock.session import facts
from interlock.system.home import default_home, home, make_private_folder

_PRIVATE_PARTS = ("keys", "scopes", "backups", "alerts")
_TOOL_ENVIRONMENTS = ("pipx_metadata.json", "uv-receipt.toml")
"""Each marks a virtual environment that was made for one program."""
_SHOWN = "shown"
_NO_PRIVILEGES = """#!/bin/sh
echo "interlock: ${0##*/} cannot work inside an enclosure. Run this command in a terminal outside it," \\
  "or start the agent with \\`interlock exec --confine none\\`." >&2
exit 1
"""


def catalog() -> dict[str, Any]:
    document: dict[str, Any] = load_catalog().document("enclosure")
    return document


class Covers:
    """Its methods raise OSError. A path that leads nowhere is left alone."""

    def __init__(self, namespaces: Namespaces, owner: tuple[int, int], loaded: LoadedPolicy) -> None:
        """Interlock's own files are covered at once. `owner` is the user and group of the programs."""
        self.namespaces, self._owner = namespaces, owner
        self._names = map(str, itertools.count())
        self._read_only: list[Path] = []
        self.shown = make_private_folder(home() / "enclosure").resolve()
        """Where the inside sees what `show` was given."""
        self._keep_own_files(loaded)
        namespaces.mount_memory(self.shown, 0o755)
        namespaces.work_in(self.shown)
        self._hide_keys()

    def new(self) -> tuple[str, Path]:
        """A name for a cover, and the path at which to make it."""
        name = next(self._names)
        return name, self.namespaces.seen_inside(name)

    def show(self, name: str, content: bytes) -> Path:
        _write(self.namespaces.seen_inside(f"{_SHOWN}/{name}"), content, 0o644)
        return self.shown / name

    def file(self, paths: Iterable[str | Path], content: bytes, mode: int = 0o644) -> None:
        """One read-only file over each of the paths."""
        name, place = self.new()
        _write(place, content, mode)
        for path in self._reachable(paths):
            self.namespaces.bind(name, path)

    def folder(self, path: str | Path, files: Mapping[str, bytes], *, writable: bool) -> None:
        """The user's own, with only these files in it. What is written there ends with the enclosure."""
        name, place = self.new()
        place.mkdir(0o700)
        for each, content in files.items():
            _write(place / each, content, 0o600)
        for made in (place, *place.iterdir()):
            os.chown(made, *self._owner)
        for real in self._reachable([path]):
            self.namespaces.bind(name, real, writable=writable)

    def make_folder(self, path: Path) -> None:
        """A real one of the user's, to put a cover on."""
        with contextlib.suppress(OSError):
            for missing in reversed([each for each in (path, *path.parents) if not each.exists()]):
                missing.mkdir(0o700)
                os.chown(missing, *self._owner, follow_symlinks=False)

    def _keep_own_files(self, loaded: LoadedPolicy) -> None:
        """Its policy and logs, and its code, some of which it has yet to import."""
        self._homes = list(self._reachable([home(), default_home()]))
        if not loaded.policy.protect_self:
            return
        is_its_own = any(Path(sys.prefix, name).exists() for name in _TOOL_ENVIRONMENTS)
        code = sys.prefix if is_its_own else Path(__file__).parents[1]
        own = set(self._reachable([*self._homes, code, *filter(os.path.isabs, facts.own_files(loaded))]))
        # A folder that holds the work itself must stay writable.
        work = [Path(os.path.realpath(each)) for each in ("/proc/self/cwd", facts.user_home(loaded.policy))]
        own = {path for path in own if not any(each.is_relative_to(path) for each in work)}
        self._read_only = [path for path in own if own.isdisjoint(path.parents)]
        self.follow()

    def _hide_keys(self) -> None:
        hidden = [folder / part for folder in self._homes for part in _PRIVATE_PARTS]
        for folder in hidden:
            with contextlib.suppress(OSError):
                folder.mkdir(0o700)
        hidden = list(self._reachable([*hidden, *facts.own_keys()]))
        self._pin_parents([*hidden, *self._read_only])
        for path in hidden:
            if path.is_dir():
                self.folder(path, {}, writable=False)
            else:
                self.file([path], b"")
        self.namespaces.seen_inside(_SHOWN).mkdir()
        self.namespaces.seen_inside(_SHOWN).chmod(0o755)
        self.namespaces.bind(_SHOWN, self.shown)

    def follow(self) -> None:
        """An editor outside saves by renaming, which takes a file's cover away."""
        for path in self._read_only:
            with contextlib.suppress(FileNotFoundError):
                if not os.statvfs(self.namespaces.seen_inside(path)).f_flag & os.ST_RDONLY:
                    self.namespaces.bind(path, path)

    def explain_privileges(self, search_path: str) -> None:
        """In a user's namespace, root's files are nobody's, and a setuid program gains nothing."""
        if os.geteuid() == 0:
            return
        found = (shutil.which(name, path=search_path) for name in catalog()["privileged"])
        self.file(
            [path for path in found if path and os.stat(path).st_mode & 0o4000],
            _NO_PRIVILEGES.encode(),
            0o755,
        )
        for pattern in catalog()["ssh_includes"]:
            for path in self._reachable(glob.glob(pattern)):
                with contextlib.suppress(PermissionError):
                    self.file([path], path.read_bytes())

    def _pin_parents(self, paths: Iterable[Path]) -> None:
        """Or a folder above could be moved aside, and another put in its place.

        A folder cannot be renamed while something is mounted on it anywhere in the namespace. So that is done
        in a hidden copy of the tree, and links and renames across these folders go on working.
        """
        movable = {
            parent
            for path in paths
            for parent in path.parents[:-1]
            if os.access(parent.parent, os.W_OK) and not any(map(parent.is_relative_to, paths))
        }
        self.namespaces.set_bindable(self.shown, False)
        for top in {each.parent for each in movable if movable.isdisjoint(each.parents)}:
            below = sorted((each for each in movable if each.is_relative_to(top)), reverse=True)
            copy, place = self.new()
            place.mkdir()
            self.namespaces.bind(top, copy, writable=True)
            for folder in below:
                self.namespaces.mount_memory(copy / folder.relative_to(top), 0)
        self.namespaces.set_bindable(self.shown, True)

    def _reachable(self, paths: Iterable[str | Path]) -> Iterator[Path]:
        for real in dict.fromkeys(map(os.path.realpath, paths)):
            if os.path.exists(self.namespaces.seen_inside(real)):
                yield Path(real)


def _write(path: Path, content: bytes, mode: int) -> None:
    path.write_bytes(content)
    path.chmod(mode)
