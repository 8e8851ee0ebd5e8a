"""Find and read policy files and presets."""

import os
from pathlib import Path

from interlock.model.errors import InterlockError
from interlock.policy.faults import closest, listing, quoted, unreadable
from interlock.policy.source import Source
from interlock.system.bundled import bundled
from interlock.system.text import detect_encoding

MAX_FILE_BYTES = 2 * 1024 * 1024


def preset_names() -> list[str]:
    return sorted(path.stem for path in bundled("policies").glob("*.yaml"))


def read_policy(reference: Path | str, folder: Path | None = None) -> Source:
    """A preset's name means the preset, so that no file in a cloned repository can stand in for it."""
    if isinstance(reference, str) and reference in preset_names():
        path = bundled("policies", f"{reference}.yaml")
        return Source(str(path), path.read_text(encoding="utf-8"), path, preset=True)
    path = Path(os.path.expanduser(reference))
    if folder is not None:
        path = Path(os.path.normpath(folder / path))
    return _decode(_read_bytes(path, str(reference)), path)


def _read_bytes(path: Path, reference: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except IsADirectoryError:
        raise InterlockError(
            f"{path} is a folder, not a policy.", f"Name a file, such as {path / 'interlock.yaml'}."
        ) from None
    except FileNotFoundError:
        raise _not_found(path, reference) from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InterlockError(
            f"Cannot read {path}: {reason}.", "Check the path and its permissions."
        ) from None


def _not_found(path: Path, reference: str) -> InterlockError:
    presets = preset_names()
    neighbours = [reference.removesuffix(path.name) + file.name for file in path.parent.glob("*.y*ml")]
    if match := closest(path.stem, presets, 0.75) or closest(reference, neighbours, 0.85):
        fix = f"Did you mean `{match}`?"
    else:
        fix = f"Check the path, or name a preset: {listing(presets)}."
    missing = f"preset or file {quoted(reference)}" if reference == path.stem else f"policy file {path}"
    return InterlockError(f"There is no {missing}.", fix)


def _decode(content: bytes, path: Path) -> Source:
    if len(content) > MAX_FILE_BYTES:
        raise unreadable(
            str(path),
            "",
            f"The file is larger than {MAX_FILE_BYTES >> 20} MiB, the most that a policy may be.",
            "Check that it is the right file, or split it and join the parts with `extends`.",
        )
    encoding = detect_encoding(content[:4])
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        readable = content.decode(encoding, "replace").partition("\ufffd")[0]
        raise unreadable(
            str(path),
            readable,
            "The file is not UTF-8 or UTF-16 text.",
            "Check that it is a policy, and save it as UTF-8.",
        ) from None
    return Source(str(path), text.lstrip("\ufeff"), path.absolute())
