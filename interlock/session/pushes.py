"""What a `git push` would give its remote that the remote does not have yet.

The repository is read with dulwich, which runs none of its hooks, filters or helpers. The remote is taken to
have what its remote-tracking branches do. Of a changed file only the new lines count.
"""

import os
import queue
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property
from io import BytesIO

from dulwich.config import ConfigFile
from dulwich.diff_tree import tree_changes
from dulwich.errors import NotGitRepository
from dulwich.ignore import IgnoreFilter, read_ignore_patterns
from dulwich.index import IndexEntry
from dulwich.object_store import iter_tree_contents
from dulwich.objects import Blob, Commit, ObjectID, Tag
from dulwich.objectspec import parse_object
from dulwich.refs import Ref
from dulwich.repo import Repo
from dulwich.walk import Walker

from interlock.calls.paths import is_within
from interlock.calls.references import Push
from interlock.model.events import Attachment
from interlock.system.user_files import MIB, UserFiles

MAX_BLOB_BYTES = 512 * MIB
_READ_AHEAD = 64


class IgnoreRules:
    """The rules of .gitignore, from whatever files `rules_in` gives for each folder."""

    def __init__(self, rules_in: Callable[[str], bytes], general: bytes = b"") -> None:
        self._general = _filter(general)
        self._filter_in = cache(lambda folder: _filter(rules_in(folder)))

    def ignores(self, path: str) -> bool:
        """`path` is relative, and a folder's ends in a slash. Nothing comes back out of an ignored folder."""
        ends = [at + 1 for at, character in enumerate(path) if character == "/"]
        return any(self._matches(path[:end]) for end in dict.fromkeys([*ends, len(path)]))

    def _matches(self, path: str) -> bool:
        starts = [0, *(at + 1 for at, character in enumerate(path[:-1]) if character == "/")]
        for start in reversed(starts):
            if (said := self._filter_in(path[:start]).is_ignored(os.fsencode(path[start:]))) is not None:
                return said
        return bool(self._general.is_ignored(os.fsencode(path)))


def _filter(rules: bytes) -> IgnoreFilter:
    return IgnoreFilter(read_ignore_patterns(BytesIO(rules.removeprefix(b"\xef\xbb\xbf"))))


def unpushed(push: Push, reader: UserFiles, home: str, deadline: float) -> Iterator[Attachment]:
    """dulwich would open a FIFO that the repository names, so it runs in a thread that can be left."""
    found: queue.Queue[Attachment | None] = queue.Queue(_READ_AHEAD)
    abandoned = threading.Event()

    def hand_over(file: Attachment | None) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                found.put(file, timeout=0.1)
                return True
        return False

    def read() -> None:
        try:
            all(map(hand_over, _Repository(push, reader, home).files()))
        except Exception as error:
            hand_over(_unread(push, f"comes from a repository that cannot be read ({type(error).__name__})"))
        hand_over(None)

    threading.Thread(target=read, name="push", daemon=True).start()
    try:
        while file := found.get(timeout=max(0, deadline - time.monotonic())):
            yield file
    except queue.Empty:
        yield _unread(push, "comes from a repository that takes too long to read")
    finally:
        abandoned.set()


def _unread(push: Push, reason: str) -> Attachment:
    return Attachment(push.folder, None, reason, push.folder)


class _Repository:
    def __init__(self, push: Push, reader: UserFiles, home: str) -> None:
        self._push, self._reader, self._home = push, reader, home
        self._repo: Repo | None = None
        with suppress(NotGitRepository):  # `git init` may be part of the command
            self._repo = Repo.discover(push.folder) if reader.may_see(push.folder) else None
        self._root = os.path.abspath(self._repo.path) if self._repo else push.folder
        self._seen: set[ObjectID] = set()

    def files(self) -> Iterator[Attachment]:
        repo = self._repo
        if repo is None:
            yield from self._staged(None)
            return
        with repo:
            if all(map(self._reader.may_see, (repo.controldir(), f"{repo.commondir()}/objects"))):
                yield from self._staged(repo)
                yield from self._committed(repo)

    def _file(self, name: str, content: bytes | None, where: str, unread: str = "") -> Attachment:
        return Attachment(f"{self._root}/{name}", content, unread, self._push.folder, f"{name} ({where})")

    @cached_property
    def _settings(self) -> list[ConfigFile]:
        """The repository's own first."""
        names = (".gitconfig", ".config/git/config")
        users = [ConfigFile.from_file(BytesIO(self._reader.read(f"{self._home}/{name}"))) for name in names]
        return [self._repo.get_config(), *users] if self._repo else users

    def _all_settings(self, *key: str) -> list[str]:
        section = tuple(map(os.fsencode, key[:-1]))
        found: list[str] = []
        for file in self._settings:
            with suppress(KeyError):
                found += map(os.fsdecode, reversed(list(file.get_multivar(section, key[-1].encode()))))
        return found

    def _setting(self, *key: str) -> str:
        return next(iter(self._all_settings(*key)), "")

    def _committed(self, repo: Repo) -> Iterator[Attachment]:
        refs = {os.fsdecode(name): sha for name, sha in repo.get_refs().items()}
        remote = self._remote(repo)
        theirs = [sha for name, sha in refs.items() if remote and name.startswith(f"refs/remotes/{remote}/")]
        tips: list[ObjectID] = []
        for sha in dict.fromkeys(self._revisions(repo, refs, remote)):
            while isinstance(found := repo[sha], Tag):
                yield self._file(os.fsdecode(found.name), found.message, "a tag's message")
                sha = found.object[1]
            if isinstance(found, Commit):
                tips.append(sha)
            elif isinstance(found, Blob):
                yield self._file(sha.decode()[:7], found.data, "a tagged file")
        if not tips:
            return
        store, shallow = repo.object_store, repo.get_shallow()

        def parents(commit: Commit) -> list[ObjectID]:
            return [] if commit.id in shallow or self._push.snapshot else commit.parents

        commits = [entry.commit for entry in Walker(store, tips, theirs, get_parents=parents)]
        own = {commit.id for commit in commits}
        for sha in {parent for commit in commits for parent in parents(commit)} - own:
            self._seen.update(entry.sha for entry in iter_tree_contents(store, _tree(repo, sha)))
        # Oldest first, so that a line is laid to the commit that brought it.
        for commit in reversed(commits):
            where = f"commit {commit.id.decode()[:7]}"
            yield self._file(
                "the message", b"%s\n%s\n%s" % (commit.author, commit.committer, commit.message), where
            )
            trees: list[ObjectID | None] = [_tree(repo, parent) for parent in parents(commit)]
            changes = [list(tree_changes(store, tree, commit.tree)) for tree in trees or [None]]
            olds = (change.old for same in changes for change in same)
            news = (change.new for change in changes[0])
            replaced = [old.sha for old in olds if old and _is_file(old.mode)]
            added = [(new.path, new.sha) for new in news if new and _is_file(new.mode)]
            yield from self._changed(repo, added, replaced, where)

    def _changed(
        self, repo: Repo, added: Iterable[tuple[bytes, ObjectID]], replaced: list[ObjectID], where: str
    ) -> Iterator[Attachment]:
        """Lines are compared across all the files of a change, so that moving one makes nothing new."""
        known: set[bytes] | None = None
        for path, sha in added:
            if sha not in self._seen:
                self._seen.add(sha)
                if known is None:
                    known = {line for old in replaced for line in _content(repo, old).splitlines()}
                if content := _new_lines(_content(repo, sha), known):
                    yield self._file(os.fsdecode(path), content, where)

    def _remote(self, repo: Repo) -> str:
        """Its name, or nothing if it is not one whose branches are tracked here."""
        branch = self._branch(repo)
        given = (
            self._push.remote
            or self._setting("branch", branch, "pushRemote")
            or self._setting("remote", "pushDefault")
            or self._setting("branch", branch, "remote")
            or "origin"
        )
        sections = repo.get_config().sections()
        names = [os.fsdecode(one[1]) for one in sections if one[0] == b"remote" and len(one) > 1]
        known = (name for name in names if given in (name, self._setting("remote", name, "url")))
        return "" if self._push.from_scratch else next(known, "")

    @staticmethod
    def _branch(repo: Repo) -> str:
        return os.fsdecode(repo.refs.follow(Ref(b"HEAD"))[0][-1]).removeprefix("refs/heads/")

    def _revisions(self, repo: Repo, refs: dict[str, ObjectID], remote: str) -> Iterator[ObjectID]:
        for revision in self._push.revisions:
            for name in [revision] if revision else self._default_revisions(remote):
                if name == "--follow-tags" or "*" in name:
                    pattern = "refs/tags/*" if name == "--follow-tags" else name
                    for ref, sha in refs.items():
                        matches = fnmatchcase(ref, pattern) or fnmatchcase(ref, f"refs/*/{pattern}")
                        if matches and ("*" in name or isinstance(repo[sha], Tag)):
                            yield sha
                    continue
                spellings = (name, f"refs/tags/{name}", f"refs/heads/{name}", f"refs/remotes/{name}")
                named = [refs[ref] for ref in spellings if ref in refs]
                if not named:
                    expression = name.replace("@", "HEAD") if name[:2] in ("@", "@~", "@^") else name
                    with suppress(KeyError, ValueError, AssertionError):
                        named = [parse_object(repo, expression).id]
                # A name that does not exist yet is made by the same command, from what is checked out.
                yield from named or ([refs["HEAD"]] if "HEAD" in refs else [])

    def _default_revisions(self, remote: str) -> list[str]:
        if self._setting("remote", remote, "mirror") == "true":
            return ["refs/*"]
        specs = [
            spec.lstrip("+").partition(":")[0] or "refs/heads/*"
            for spec in self._all_settings("remote", remote, "push")
        ]
        return specs or ["refs/heads/*" if self._setting("push", "default") == "matching" else "HEAD"]

    def _staged(self, repo: Repo | None) -> Iterator[Attachment]:
        """What a commit in the same command would add: the index, and the files that are staged first."""
        if not self._push.commits or (repo and repo.bare):
            return
        index: dict[str, IndexEntry] = {}
        head: dict[str, ObjectID] = {}
        if repo:
            if os.path.isfile(repo.index_path()):
                listed = repo.open_index().items()
                index = {os.fsdecode(path): one for path, one in listed if isinstance(one, IndexEntry)}
            with suppress(KeyError):
                entries = iter_tree_contents(repo.object_store, _tree(repo, repo.head()))
                head = {os.fsdecode(entry.path): entry.sha for entry in entries if _is_file(entry.mode)}
        names = self._added(index)
        gone = [
            sha
            for name, sha in head.items()
            if name not in index or (name in names and not os.path.lexists(f"{self._root}/{name}"))
        ]
        moved = {line for sha in gone for line in _content(repo, sha).splitlines()}
        committed = set(head.values())
        if repo:
            staged = {
                name: one.sha
                for name, one in index.items()
                if name not in names and one.sha not in committed and _is_file(one.mode)
            }
            replaced = gone + [head[name] for name in staged if name in head]
            yield from self._changed(
                repo, ((os.fsencode(name), sha) for name, sha in staged.items()), replaced, "staged"
            )
        written = dict(self._push.written)
        for name in names:
            path, where = f"{self._root}/{name}", "about to be committed"
            if path in written:
                yield self._file(name, None, where)
            if (
                path in self._push.replaced
                or os.path.islink(path)
                or (name in head and _is_unchanged(path, index.get(name), head[name]))
            ):
                continue
            with self._reader.open(path) as file:
                content = file.read(MAX_BLOB_BYTES + 1) if file else b""
            if len(content) > MAX_BLOB_BYTES:
                yield self._file(name, None, where, f"is larger than {MAX_BLOB_BYTES // MIB} MiB")
            elif Blob.from_string(content).id not in committed:
                known = moved.union(_content(repo, head[name]).splitlines()) if name in head else moved
                if content := _new_lines(content, known):
                    yield self._file(name, content, where)

    def _added(self, index: dict[str, IndexEntry]) -> dict[str, None]:
        """The paths that `git add` and `git commit -a` take from the work tree."""
        root, pending = self._root, dict(self._push.ignore_lines)
        general = (
            self._setting("core", "excludesFile").replace("~", self._home, 1)
            or f"{self._home}/.config/git/ignore"
        )
        private = f"{self._repo.commondir()}/info/exclude" if self._repo else ""

        def rules_in(folder: str) -> bytes:
            path = f"{root}/{folder}.gitignore"
            kept = b"" if path in self._push.replaced else self._reader.read(path)
            return b"%s\n%s" % (kept, pending.get(path, "").encode())

        rules = IgnoreRules(rules_in, b"\n".join([*map(self._reader.read, (general, private)), b".git/"]))
        left_out = [place[1:] for place, _ in self._push.added if place.startswith("!")]
        written = [path.removeprefix(f"{root}/") for path, _ in self._push.written if is_within(path, root)]
        names: dict[str, None] = {}
        for place, which in self._push.added:
            found = list(index)
            if which != "tracked" and not place.startswith("!"):
                ignores = rules.ignores if which == "unignored" else lambda path: False
                found += [
                    *self._walk(place or root, ignores),
                    *(name for name in written if not ignores(name)),
                ]
            for name in found:
                if _is_in(f"{root}/{name}", place or root) and not any(
                    _is_in(f"{root}/{name}", one) for one in left_out
                ):
                    names[name] = None
        return names

    def _walk(self, place: str, ignores: Callable[[str], bool]) -> Iterator[str]:
        fixed = place.partition("*")[0].partition("?")[0].partition("[")[0]
        pending = [""]
        for folder in pending:
            for entry in self._reader.entries(f"{self._root}/{folder}"):
                name, is_folder = folder + entry.name, entry.is_dir(follow_symlinks=False)
                path = f"{self._root}/{name}"
                is_on_the_way = path.startswith(fixed) or fixed.startswith(path)
                if entry.name == ".git" or not is_on_the_way or ignores(name + "/" * is_folder):
                    continue
                if not is_folder:
                    yield name
                # Of a repository inside, only its commit's id is added.
                elif not os.path.lexists(f"{path}/.git"):
                    pending.append(name + "/")


def _is_in(path: str, place: str) -> bool:
    return is_within(path, place) or fnmatchcase(path, place) or fnmatchcase(path, f"{place}/*")


def _is_file(mode: int | None) -> bool:
    return mode is not None and (stat.S_ISREG(mode) or stat.S_ISLNK(mode))


def _is_unchanged(path: str, entry: IndexEntry | None, committed: ObjectID) -> bool:
    """By size and time, as git itself tells."""
    try:
        status = os.lstat(path)
    except OSError:
        return True
    now = committed, status.st_size, divmod(status.st_mtime_ns, 10**9)
    return entry is not None and (entry.sha, entry.size, entry.mtime) == now


def _tree(repo: Repo, sha: ObjectID) -> ObjectID:
    commit = repo[sha]
    assert isinstance(commit, Commit)
    return ObjectID(commit.tree)


def _content(repo: Repo | None, sha: ObjectID) -> bytes:
    """Nothing for an object that a partial clone has left at its remote."""
    try:
        return repo.object_store.get_raw(sha)[1] if repo else b""
    except KeyError:
        return b""


def _new_lines(content: bytes, known: set[bytes]) -> bytes:
    if not known or b"\0" in content[:8000]:
        return content
    return b"".join(line + b"\n" for line in content.splitlines() if line not in known)
