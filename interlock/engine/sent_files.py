"""Which secrets are learnt from a file that is being sent, and which files of a large upload matter at all.

A small file that is named by itself is searched as if it had been read. A folder, a push or an archive holds
other people's code, fixtures and manuals, so there it depends on the file's name.
"""

import codecs
import posixpath
import re
from fnmatch import translate
from functools import cache

from msgspec.structs import replace

from interlock.calls.references import Reference
from interlock.engine.state import SessionState
from interlock.matching.budget import Budget, may_unpack_to
from interlock.matching.containers import UnpackedFile, container_of, unpack
from interlock.matching.unwrap import MAX_PEELED
from interlock.model.catalog import Catalog
from interlock.model.events import Attachment
from interlock.model.secret import Secret
from interlock.taint.logins import logins_of
from interlock.taint.source import Author, Source

MAX_WHOLE_BYTES = 1024 * 1024
"""A larger file is no file of settings, whatever its name."""
MAX_SKIMMED_PACKAGES = 128 * 1024 * 1024
"""Past this much, installed packages are searched only for secrets as they are spelt."""
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")


class _Names:
    def __init__(self, catalog: Catalog) -> None:
        document = catalog.document("references")
        self._logins = logins_of(catalog)
        self._credential_files = re.compile("|".join(map(translate, document["credential_files"])))
        self._code_endings = tuple(document["code_endings"])
        self._example_words = frozenset(document["example_words"])
        self._package_folders = frozenset(document["package_folders"])
        self.published_kinds = frozenset(document["published_kinds"])

    def is_packaged(self, name: str) -> bool:
        return not self._package_folders.isdisjoint(name.split("/")[:-1])

    def shows_examples(self, name: str) -> bool:
        return self.is_packaged(name) or not self._example_words.isdisjoint(
            map(str.lower, _WORD.findall(name))
        )

    def holds_credentials(self, path: str) -> bool:
        name = posixpath.basename(path)
        if self._logins.login_at(path) or path.endswith(".git/config"):
            return True
        return bool(self._credential_files.match(name)) and not name.endswith(self._code_endings)


_names = cache(_Names)


def secrets_in(state: SessionState, reference: Reference, file: Attachment, real: str = "") -> list[Secret]:
    """`real` is where the file's path leads."""
    content, path = file.content or b"", real or file.path
    whole = bool(state.policy.sensitive_paths) and state.is_sensitive_path(file.path, path)
    is_named = reference.file is not None and file.path == reference.file.path
    name = "" if is_named else _within(reference, file)
    if name and not whole and _names(state.catalog).shows_examples(name):
        return []
    found: list[Secret] = []

    def search_part(part: UnpackedFile) -> None:
        found.extend(_search(state, part.content, part.name or path.rpartition(".")[0], part.name or name))

    if whole or not unpack(content, Budget(may_unpack_to(len(content))), search_part):
        found += _search(state, content, path, name, whole=whole)
    knows, made_up = state.store.knows, state.history.agent_wrote_first
    return [one for one in found if one.spans and (knows(one.value) or not made_up(one.value))]


def what_matters(
    state: SessionState, reference: Reference, file: Attachment, *, before: int
) -> Attachment | None:
    """The file if it holds a secret, the reason if it cannot be checked, and otherwise None."""
    content, name, names = file.content or b"", _within(reference, file), _names(state.catalog)
    if secrets_in(state, reference, file):
        return file
    # A large file is only skimmed in any case.
    is_packaged = names.is_packaged(name)
    skims = len(content) <= MAX_PEELED and (before > MAX_PEELED or is_packaged)
    decodes = not is_packaged or before < MAX_SKIMMED_PACKAGES or bool(container_of(content))
    is_worth_a_scan, caps = state.matcher.skim(content, decode=decodes) if skims else (True, ())
    if is_worth_a_scan:
        scan = state.matcher.scan(None, [content])
        if scan.touched:
            return file
        caps = scan.unchecked
    # The tests of an archiver or a codec spell out broken input.
    if not caps or (names.shows_examples(name) and _is_text(content)):
        return None
    return replace(file, content=None, unread=f"was not read whole, as {', and '.join(caps)}")


def _is_text(content: bytes) -> bool:
    """As git tells. Programs and libraries hold keys for their own self-tests."""
    return b"\0" not in content[:8000] or content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _search(
    state: SessionState, content: bytes, path: str, name: str, *, whole: bool = False
) -> list[Secret]:
    """`name` is its path among the files that go with it, or empty if it goes alone."""
    names = _names(state.catalog)
    if whole or (
        len(content) <= MAX_WHOLE_BYTES
        and (not name or (names.holds_credentials(path) and not names.shows_examples(name)))
    ):
        return list(state.extractor.extract_bytes(content, Source(path, whole=whole)).secrets)
    if names.shows_examples(name) or not _is_text(content):
        return []
    secrets = state.extractor.extract_bytes(content, Source(path, Author.MANUAL)).secrets
    return [secret for secret in secrets if secret.kind not in names.published_kinds]


def _within(reference: Reference, file: Attachment) -> str:
    """The folders above the one that is sent say nothing about its files."""
    root = reference.push.folder if reference.push else reference.file.path if reference.file else ""
    shared = posixpath.commonprefix([root + "/", file.path])
    start = shared.rfind("/")
    if shared.endswith("/node_modules/"):
        start = shared.rfind("/", 0, start)
    return file.path[start + 1 :] or posixpath.basename(file.path)
