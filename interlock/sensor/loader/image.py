"""How to start the loader, and its compiled programs: built once for each kernel and set of sources."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import json
import os
import stat
from pathlib import Path
from typing import Any

from interlock.model.errors import InterlockError
from interlock.sensor.loader.compiler import KERNEL_TYPES
from interlock.sensor.loader.machine import kernel_advice
from interlock.system.bundled import bundled

SYSTEM_PYTHON = "/usr/bin/python3"
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}
INSTALL_BCC = "Install your distribution's bcc (Debian and Ubuntu: apt install python3-bpfcc)."
CACHE = Path("/var/cache/interlock-sensor")
MAX_CACHED_IMAGES = 8
_BUILDERS = ("compiler.py", "linker.py", "machine.py")


def loader_command(*arguments: str) -> list[str]:
    if not os.access(SYSTEM_PYTHON, os.X_OK):
        raise InterlockError(f"There is no {SYSTEM_PYTHON} to run the sensor.", INSTALL_BCC)
    return [SYSTEM_PYTHON, "-I", os.path.join(os.path.dirname(__file__), "__main__.py"), *arguments]


def load_image() -> dict[str, Any]:
    if not KERNEL_TYPES.exists():
        raise InterlockError(
            "This kernel does not describe its own types.", "Use a kernel with CONFIG_DEBUG_INFO_BTF."
        )
    path = CACHE / f"{_digest()}.json"
    with contextlib.suppress(OSError, ValueError):
        if _only_root_writes(CACHE) and _only_root_writes(path):
            return dict(json.loads(path.read_bytes()))
    text = _compile()
    with contextlib.suppress(OSError):
        _keep(path, text)
    return dict(json.loads(text))


def _digest() -> str:
    digest = hashlib.sha256(repr((os.uname()[2:], KERNEL_TYPES.stat().st_size)).encode())
    for source in (*sorted(bundled("bpf").glob("*.[ch]")), *map(Path(__file__).with_name, _BUILDERS)):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _only_root_writes(path: Path) -> bool:
    status = path.lstat()
    return status.st_uid == 0 and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _compile() -> bytes:
    import subprocess

    if importlib.util.find_spec("bcc") is None:
        raise InterlockError("bcc is not installed.", INSTALL_BCC)
    built = subprocess.run(
        loader_command("compile"), stdin=subprocess.DEVNULL, capture_output=True, env=ENVIRONMENT
    )
    if built.returncode:
        lines = built.stderr.decode(errors="replace").splitlines() or ["it crashed"]
        reason = next((line for line in lines if "error" in line), lines[-1])
        raise InterlockError(
            f"bcc could not build the sensor ({reason.strip()}).",
            f"It needs bcc 0.26 or later. {kernel_advice()}",
        )
    return built.stdout


def _keep(path: Path, text: bytes) -> None:
    CACHE.mkdir(mode=0o700, exist_ok=True)
    if not _only_root_writes(CACHE):
        return
    draft = path.with_suffix(f".{os.getpid()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(text)
    draft.replace(path)
    for old in sorted(CACHE.glob("*.json"), key=lambda image: image.stat().st_mtime)[:-MAX_CACHED_IMAGES]:
        old.unlink()
