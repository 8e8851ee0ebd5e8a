"""Whether the C loops were built. pip hides a failed build of an optional extension."""

from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import interlock
from interlock.doctor.checks import Check


def check_speed() -> Check:
    stubs = list(Path(interlock.__file__).parent.rglob("_*.pyi"))
    built = [stub for stub in stubs if any(stub.with_suffix(end).exists() for end in EXTENSION_SUFFIXES)]
    if len(built) == len(stubs):
        return Check("speed", "ok", "The C loops are built.")
    return Check(
        "speed",
        "warn",
        "The C loops are not built. Verdicts are the same, and large messages take much longer.",
        "Install gcc or clang and Python's headers, then install Interlock again with --no-cache-dir.",
    )
