"""Read what a call sends by reference, and put it on the call's event.

Nothing is run, and only regular files are opened. A small upload travels whole. Of a large one, only the
files that hold a secret or could not be checked do, which gives the same decision and keeps recordings small.
"""

import glob
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice

from msgspec.structs import replace

from interlock.calls.reach import PathUse
from interlock.calls.references import Reference
from interlock.engine.engine import Engine
from interlock.engine.sent_files import MAX_WHOLE_BYTES
from interlock.matching.containers import container_of
from interlock.model.events import Attachment, McpMessage
from interlock.system.accounts import default_user
from interlock.system.user_files import MIB, UserFiles

MAX_SECONDS = 35
"""For one call. A hook is given up after 45."""
MAX_FILES = 1_000_000
MAX_ARCHIVE_BYTES = 512 * MIB
"""A compressed file is checked in one piece. Any other is checked in pieces, whatever its size."""
MAX_ATTACHED_BYTES = 256 * MIB
MAX_UNSIFTED_BYTES = 256 * 1024
MAX_UNSIFTED_FILES = 64
MAX_FILES_THAT_MATTER = 256
"""Past this many, the rest of a folder is not looked at."""
PIECE_BYTES = 16 * MIB
OVERLAP_BYTES = 64 * 1024
_SERVERS_INHERIT = ("TMPDIR", "USER", "LOGNAME")


class _PastCapError(Exception):
    pass


class _Environment(Mapping[str, str]):
    """Remembers what was asked of it, since only that may travel."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.asked: dict[str, str] = {}
        self._variables = variables

    def __getitem__(self, name: str) -> str:
        return self.asked.setdefault(name, self._variables[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)


def with_attachments(engine: Engine, event: McpMessage) -> McpMessage:
    """A hook's event comes with its whole environment, and leaves with the variables that the call uses."""
    try:
        return _Collector(engine, event).collect()
    except Exception as error:
        # Only the type: an exception's text may quote a file.
        failure = Attachment("", None, f"reading what the call names raised {type(error).__name__}")
        return replace(event, variables={}, attachments=(failure,))


class _Collector:
    def __init__(self, engine: Engine, event: McpMessage) -> None:
        self._engine, self._event = engine, event
        own = next((server.user for server in engine.policy.servers if server.id == event.server), "")
        self._reader = UserFiles(own or default_user(engine.policy))
        self._is_local = engine.shares_files_with(event.server)
        self._deadline = time.monotonic() + MAX_SECONDS
        self._files: dict[str, list[Attachment]] = {}
        self._pushed: list[Attachment] = []
        self._present: set[str] = set()
        self._done: set[Reference] = set()
        self._count = self._size = self._attached = self._mattering = 0

    def collect(self) -> McpMessage:
        inherited = {name: os.environ[name] for name in _SERVERS_INHERIT if name in os.environ}
        environment = _Environment(self._event.variables or inherited)
        named = self._engine.sends_of(self._event, environment, self._read_small)
        for send in named.sends if self._is_local else ():
            for reference in (*send.typed, *send.attached):
                self._take(reference)
        present = map(Attachment, sorted(self._present.difference(self._files)))
        attachments = (*(one for same in self._files.values() for one in same), *present, *self._pushed)
        return replace(self._event, variables=environment.asked, attachments=attachments)

    def _read_small(self, use: PathUse) -> list[Attachment]:
        if use.path not in self._files and self._is_local and len(self._files) < MAX_FILES:
            with self._reader.open(use.unfolded or use.path) as file:
                content = file.read(MAX_WHOLE_BYTES + 1) if file else None
            if content is not None:
                fits = len(content) <= MAX_WHOLE_BYTES and self._attached < MAX_ATTACHED_BYTES
                self._attached += len(content) if fits else 0
                self._files[use.path] = [Attachment(use.path, content if fits else None)]
        return self._files.get(use.path, [])

    def _take(self, reference: Reference) -> None:
        if reference in self._done:
            return
        self._done.add(reference)
        use, push = reference.file, reference.push
        try:
            if push and push.folder.startswith("/"):
                self._take_push(reference)
            elif use and use.path.startswith("/"):
                self._take_files(reference, use)
        except _PastCapError as cap:
            if push:
                reason = f"{cap}. Push less at a time, or first fetch what that remote already has"
                self._pushed.append(Attachment(push.folder, None, reason, push.folder))
            elif use:
                self._files.setdefault(use.path, []).append(
                    Attachment(use.path, None, f"{cap}. Send it in smaller parts")
                )

    def _take_push(self, reference: Reference) -> None:
        from interlock.session.pushes import unpushed

        assert reference.push
        written = dict(reference.push.written)
        home = self._event.variables.get("HOME") or self._reader.home
        for file in unpushed(reference.push, self._reader, home, self._deadline):
            kept = self._sifted(reference, file) if file.content else file
            self._pushed += [kept] if kept else []
            for source in written.get(file.path, ()):
                self._take(source)

    def _take_files(self, reference: Reference, use: PathUse) -> None:
        for path, real in self._paths(reference, use):
            if any(one.content is not None for one in self._files.get(path, ())):
                continue
            kept = [one for piece in self._pieces(path, real) if (one := self._sifted(reference, piece))]
            if kept:
                self._files.setdefault(path, []).extend(kept)

    def _paths(self, reference: Reference, use: PathUse) -> Iterator[tuple[str, str]]:
        """Each file as the engine will know it, and as it is opened."""
        roots: Iterable[tuple[str, str]] = [(use.path, use.unfolded or use.path)]
        if use.pattern and not os.path.lexists(use.path):
            roots = ((path, path) for path in self._matches(use.path))
        for path, real in roots:
            if not self._reader.may_see(real):
                continue
            # It is there, even if none of it turns out to matter.
            self._present.add(use.path)
            if not os.path.isdir(real):
                yield from [(path, real)] * (path == use.path or reference.covers(path))
            elif use.recursive:
                ignored = _LeftOutByNpm(real, self._reader) if reference.packed_by else None
                for inside in self._walk(real, ignored, reference, path):
                    yield f"{path.rstrip('/')}/{inside}", f"{real}/{inside}"

    def _matches(self, pattern: str) -> Iterator[str]:
        root, search, _ = pattern.partition("/**")
        if not search:
            yield from islice(glob.iglob(pattern), MAX_FILES)
            return
        for folder in glob.glob(root or "/"):  # as `find` does
            yield folder
            yield from (f"{folder}/{inside}" for inside in self._walk(folder, None, None, folder))

    def _walk(
        self, root: str, ignored: "_LeftOutByNpm | None", reference: Reference | None, known_as: str
    ) -> Iterator[str]:
        """The files in a folder, the shallow ones first."""
        pending, seen = [""], {os.path.realpath(root)}
        follows_links = reference is not None and reference.follows_links
        for folder in pending:
            for entry in self._reader.entries(f"{root}/{folder}"):
                self._check_caps()
                inside, is_link = folder + entry.name, entry.is_symlink()
                is_folder = os.path.isdir(entry.path) if is_link else entry.is_dir()
                if ignored and ignored(inside + "/" * is_folder):
                    continue
                is_wanted = reference is None or not reference.leaves_out(f"{known_as.rstrip('/')}/{inside}")
                if not is_folder:
                    if is_wanted and (not is_link or reference is None or follows_links):
                        yield inside
                elif is_link:
                    if follows_links and is_wanted and (real := os.path.realpath(entry.path)) not in seen:
                        seen.add(real)
                        pending.append(inside + "/")
                elif is_wanted or (reference and reference.included):
                    pending.append(inside + "/")

    def _pieces(self, path: str, real: str) -> Iterator[Attachment]:
        if os.path.islink(real) and fnmatchcase(os.path.realpath(real), "/proc/*/environ"):
            yield Attachment(path, None, "leads to a process's environment")
        with self._reader.open(real) as file:
            content = file.read(PIECE_BYTES) if file else b""
            if file and len(content) == PIECE_BYTES and container_of(content):
                if os.fstat(file.fileno()).st_size > MAX_ARCHIVE_BYTES:
                    yield Attachment(path, None, f"is an archive of more than {MAX_ARCHIVE_BYTES // MIB} MiB")
                    return
                content += file.read(MAX_ARCHIVE_BYTES)
            while file and content:
                yield Attachment(path, content)
                more = file.read(PIECE_BYTES)
                content = more and content[-OVERLAP_BYTES:] + more

    def _sifted(self, reference: Reference, file: Attachment) -> Attachment | None:
        self._check_caps()
        size = len(file.content or b"")
        self._size += size
        self._count += 1
        if not size or (self._size <= MAX_UNSIFTED_BYTES and self._count <= MAX_UNSIFTED_FILES):
            return file
        kept = self._engine.what_matters(reference, file, before=self._size - size)
        if kept:
            self._mattering += 1
            self._attached += len(kept.content or b"")
            if self._attached > MAX_ATTACHED_BYTES:
                raise _PastCapError(
                    f"has signs of a secret in more than {MAX_ATTACHED_BYTES // MIB} MiB of files"
                )
        return kept

    def _check_caps(self) -> None:
        if time.monotonic() > self._deadline:
            raise _PastCapError(f"takes more than {MAX_SECONDS} seconds to read")
        if self._count > MAX_FILES:
            raise _PastCapError(f"has more than {MAX_FILES:,} files")
        if self._mattering > MAX_FILES_THAT_MATTER:
            raise _PastCapError(f"has signs of a secret in more than {MAX_FILES_THAT_MATTER} files")


class _LeftOutByNpm:
    """npm's rules: `files` in package.json, or else the nearest .npmignore or .gitignore."""

    _NEVER = (b".git", b".npmrc", b"/node_modules", b".npmignore", b".gitignore")

    def __init__(self, root: str, reader: UserFiles) -> None:
        from interlock.session.pushes import IgnoreRules

        try:
            listed = json.loads(reader.read(f"{root}/package.json"))["files"]
            self._listed = [one.removeprefix("./").encode() for one in listed]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self._listed = []

        def rules_in(folder: str) -> bytes:
            if self._listed and not folder:
                return b""
            own = f"{root}/{folder}.npmignore"
            return reader.read(own if os.path.exists(own) else f"{root}/{folder}.gitignore")

        self._never = IgnoreRules(lambda folder: b"", b"\n".join(self._NEVER))
        self._rules = IgnoreRules(rules_in)
        self._wanted = IgnoreRules(lambda folder: b"", b"\n".join(self._listed))

    def __call__(self, path: str) -> bool:
        is_listed = (
            not self._listed or path.endswith("/") or path == "package.json" or self._wanted.ignores(path)
        )
        return self._never.ignores(path) or self._rules.ignores(path) or not is_listed
