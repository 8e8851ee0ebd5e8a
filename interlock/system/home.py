"""The per-user folder: keys, the user's policy, the audit log and scopes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path

from interlock.model.errors import InterlockError


def home() -> Path:
    if override := os.environ.get("INTERLOCK_HOME"):
        return Path(override).expanduser().absolute()
    return default_home()


def default_home() -> Path:
    import platformdirs

    return platformdirs.user_data_path("interlock")


def keys_folder() -> Path:
    return home() / "keys"


def user_policy_path() -> Path:
    return home() / "interlock.yaml"


def amended_preset_path(name: str) -> Path:
    """Where `interlock allow` writes for those who run under a preset."""
    return home() / "presets" / f"{name}.yaml"


def allowed_mark() -> Path:
    """`interlock allow` writes it anew, and every running member then reads its policy again."""
    return home() / "allowed"


def make_private_folder(folder: Path) -> Path:
    """Create `folder` and any missing parents for this user alone."""
    try:
        for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
            missing.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise InterlockError(
            f"Cannot create the folder {folder}: {error.strerror}.", "Choose a folder that you can write to."
        ) from None
    if not folder.is_dir():
        raise InterlockError(f"{folder} is not a folder.", "Move it away, or choose another path.")
    return folder


def open_private(path: Path, flags: int) -> int:
    """Open for writing, creating the file with mode 0600."""
    return os.open(path, flags | os.O_CREAT | os.O_CLOEXEC, 0o600)


@contextmanager
def whole_file(path: Path, fix: str, *, replace: bool = True) -> Iterator[BufferedWriter]:
    """A 0600 file that appears at `path` only once it is whole. `fix` is the advice if that fails.

    Without `replace`, raises FileExistsError if another writer came first.
    """
    draft = make_private_folder(path.parent) / f".{path.name}.{os.urandom(6).hex()}"
    try:
        with open(open_private(draft, os.O_WRONLY | os.O_EXCL), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(draft, path)
    except FileExistsError:
        raise
    except OSError as error:
        raise InterlockError(f"Cannot write {path}: {error.strerror}.", fix) from None
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: Path, data: bytes, *, replace: bool = True) -> bool:
    """Without `replace`, return False if another writer came first."""
    try:
        with whole_file(path, "Free some space, or fix the folder's permissions.", replace=replace) as file:
            file.write(data)
    except FileExistsError:
        return False
    return True


def local_key(name: str) -> bytes:
    """This user's 32 random bytes for one purpose, made on first use."""
    path = keys_folder() / f"{name}.key"
    if not path.exists():
        write_private(path, os.urandom(32).hex().encode() + b"\n", replace=False)
    try:
        key = bytes.fromhex(path.read_text())
    except (OSError, ValueError):
        key = b""
    if len(key) != 32:
        raise InterlockError(
            f"The key {path} is damaged or unreadable.", "Restore it, or delete it to have a new one made."
        )
    return key
