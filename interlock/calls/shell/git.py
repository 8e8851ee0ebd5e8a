"""What the git commands of one line stage, commit and hand over. The repository is read elsewhere."""

import posixpath
from typing import Literal

from msgspec.structs import replace

from interlock.calls.paths import resolve_path
from interlock.calls.references import Push, Reference, Sources
from interlock.calls.shell.effects import Effects
from interlock.calls.shell.words import Word, merged, sources_of

_VALUED = frozenset({"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"})
_MESSAGES = frozenset({"--message", "--file", "--author", "--date", "--trailer", "--fixup", "--squash"})
_PUSH_VALUED = frozenset({"-o", "--push-option", "--repo", "--receive-pack", "--exec"})
_TRACKED: Literal["tracked"] = "tracked"
_EVERYTHING = {
    "--all": ("refs/heads/*",),
    "--branches": ("refs/heads/*",),
    "--mirror": ("refs/*",),
    "--tags": ("refs/tags/*",),
}


class Git:
    def __init__(self, effects: Effects) -> None:
        self._effects = effects
        self._state = effects.git

    def run(self, words: list[Word], stdin: Word) -> Sources:
        """Note one command, and return what it would push or print of the repository."""
        folder, words = self._folder(words)
        if not words:
            return ()
        action, texts = words[0].text, [word.text for word in words[1:]]
        operands = [text for text in texts if not text.startswith("-")]
        match action:
            case "add" | "stage" if not _has(texts, "n", "--dry-run"):
                self._add(folder, operands or [""], texts)
            case "reset" | "rm" | "restore" if operands and (
                action != "restore" or _has(texts, "S", "--staged")
            ):
                self._add(folder, [f":!{path}" for path in operands], [])
            case "commit" | "tag" | "notes":
                self._commit(action, folder, words[1:], stdin)
            case "checkout" | "switch" if operands and "--" not in texts:
                creates = _has(texts, "bBcC", "--create", "--orphan")
                self._state.branch = operands[-1] if len(operands) > creates else self._state.branch
            case "merge" | "cherry-pick" | "rebase":
                self._state.merged += operands
            case "remote" if operands[:1] in (["add"], ["set-url"]):
                self._state.next_push = replace(self._state.next_push, from_scratch=True)
            case "push" if not _has(texts, "nd", "--dry-run", "--delete"):
                return self._push(folder, texts)
            case "bundle" | "archive":
                everything = ("refs/*", "HEAD") if action == "bundle" else ("HEAD",)
                push = Push(folder, "", everything, from_scratch=True, snapshot=action == "archive")
                return (Reference("push", f"git {action}", push=push),)
            case "diff" if not _is_summary(texts):
                paths = operands if "--" in texts else []
                added = tuple((self._path(folder, path), _TRACKED) for path in paths or [""])
                since = ("HEAD",) if operands and not paths and _names_commit(operands[0]) else ()
                push = Push(folder, revisions=since, commits=True, added=added)
                return (Reference("push", "git diff", push=push),)
            case "format-patch" | "send-email" | "show" | "log" if _shows_patch(action, texts):
                # What the remote has is out already, so the commits that it lacks stand for those shown.
                return (Reference("push", f"git {action}", push=Push(folder, revisions=("HEAD",))),)
            case "show" | "cat-file":
                named = (text.partition(":")[2] for text in operands)
                return merged(*(self._effects.touch(Word(self._path(folder, one))) for one in named if one))
        return ()

    def publish(self, folder: str) -> Sources:
        """`gh repo create --push`."""
        self._state.next_push = replace(self._state.next_push, from_scratch=True)
        return self._push(folder, [])

    def _folder(self, words: list[Word]) -> tuple[str, list[Word]]:
        effects, at = self._effects, 0
        given = effects.variables.get("GIT_DIR")
        folder, git_folder = effects.cwd, given.text if given else ""
        while at < len(words) and words[at].text.startswith("-"):
            name, equals, value = words[at].text.partition("=")
            at += 1
            if name in _VALUED and not equals and at < len(words):
                value, at = words[at].text, at + 1
            if name == "-C":
                folder = self._path(folder, value)
            elif name == "--git-dir":
                git_folder = value
            elif name == "-c" and value.lower().startswith(("remote.", "url.")):
                self._state.next_push = replace(self._state.next_push, from_scratch=True)
        return self._path(folder, git_folder).removesuffix("/.git") if git_folder else folder, words[at:]

    def _path(self, folder: str, path: str) -> str:
        """Empty for the whole work tree."""
        return "" if path in ("", ":/", ":") else resolve_path(path, folder, self._effects.user_home)

    def _add(self, folder: str, paths: list[str], texts: list[str]) -> None:
        which: Literal["tracked", "unignored", "all"] = "unignored"
        if _has(texts, "u", "--update"):
            which = "tracked"
        elif _has(texts, "f", "--force"):
            which = "all"
        # `:!x` leaves x out. It travels as `!` and the path.
        places = [
            "!" + self._path(folder, path.removeprefix(":(exclude)").lstrip(":!^"))
            if path.startswith((":!", ":^", ":(exclude)"))
            else self._path(folder, "" if path.startswith("$") else path)
            for path in paths
        ]
        adds = which != "tracked" and not all(place.startswith("!") for place in places)
        earlier = [one for one in self._state.next_push.added if not (adds and one[0].startswith("!"))]
        self._state.next_push = replace(
            self._state.next_push, added=(*earlier, *((place, which) for place in places))
        )

    def _commit(self, action: str, folder: str, words: list[Word], stdin: Word) -> None:
        effects, flags, paths = self._effects, [], []
        self._state.messages = merged(self._state.messages, sources_of(words))
        rest = iter(words)
        for word in rest:
            name, _, attached = word.text.partition("=")
            is_short = name.startswith("-") and not name.startswith("--")
            letter = next((one for one in word.text[1:] if one in "mFCc"), "") if is_short else ""
            if letter:
                name, _, attached = word.text.partition(letter)
            flags.append(name)
            if letter or name in _MESSAGES:
                value = word.part(attached) if attached else next(rest, word)
                if letter == "F" or name == "--file":
                    self._state.messages = merged(self._state.messages, effects.touch(value), stdin.sources)
            elif not name.startswith("-"):
                paths.append(word.text)
        if action == "commit":
            self._state.next_push = replace(self._state.next_push, commits=True)
            self._add(folder, [""] if _has(flags, "a", "--all") else paths, ["-u"])

    def _push(self, folder: str, texts: list[str]) -> Sources:
        effects = self._effects
        operands = [
            text
            for before, text in zip(["", *texts], texts, strict=False)
            if not text.startswith("-") and before not in _PUSH_VALUED
        ]
        named = [spec.lstrip("+").partition(":")[0] for spec in operands[1:] if spec != "tag"]
        revisions = [*filter(None, named), *(one for text in texts for one in _EVERYTHING.get(text, ()))]
        if named and not revisions:
            return ()  # `:branch` only deletes
        revisions = [self._state.branch or one if one in ("", "HEAD") else one for one in revisions or [""]]
        ignores = {
            path: text for path, text in effects.texts.items() if posixpath.basename(path) == ".gitignore"
        }
        push = replace(
            self._state.next_push,
            folder=folder,
            remote=operands[0] if operands else "",
            revisions=(*revisions, *self._state.merged, *["--follow-tags"] * ("--follow-tags" in texts)),
            replaced=effects.replaced,
            ignore_lines=tuple(ignores.items()),
            written=tuple(effects.written.items()),
        )
        return (Reference("push", "git push", push=push), *self._state.messages)


def _is_summary(texts: list[str]) -> bool:
    return any(text.startswith(("--stat", "--name", "--numstat", "--short")) for text in texts)


def _names_commit(operand: str) -> bool:
    return operand in ("main", "master") or any(mark in operand for mark in ("..", "~", "^", "origin/"))


def _shows_patch(action: str, texts: list[str]) -> bool:
    if action == "show":
        names_file = "--" in texts or any(":" in text and not text.startswith("-") for text in texts)
        return not (names_file or _is_summary(texts) or _has(texts, "sq", "--no-patch", "--quiet"))
    return action != "log" or (_has(texts, "pu", "--patch") and "--" not in texts)


def _has(texts: list[str], letters: str, *names: str) -> bool:
    """Whether one of these switches is given, alone or in a bundle."""
    return any(
        text in names or (text[:1] == "-" and text[1:].isalpha() and not set(letters).isdisjoint(text))
        for text in texts
    )
